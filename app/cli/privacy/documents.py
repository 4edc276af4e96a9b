"""The commands that write what a person is sent: a package, a letter and a list of disclosures."""

import sys
from pathlib import Path
from typing import Annotated, Any

from attestmem.audit.wording import counted
from attestmem.cli.declare import Output, Shared, command
from attestmem.cli.options import TimeOption, option
from attestmem.cli.output import warn
from attestmem.cli.privacy.requests import RequestId, reasons_by_record, unreviewed_text
from attestmem.ledger.errors import InvalidInput

LanguageOption = Annotated[str, option("en, de, fr, es, it, nl or pl.")]

_COLUMNS = ("time", "recipient", "description", "purpose", "emergency", "records", "receipt", "user")

_CONCERNS = {
    "names_masked": "included with other people's names masked; read it, and --withhold it if need be",
    "derived_from_others": "withheld, as it derives from someone else's records; --release includes it",
    "about_someone_else": "withheld, as it is about someone else",
    "erasure_held": "withheld, as only the owner can read it while its erasure is held",
    "by_officer": "withheld, as you asked",
}


def _check_out(out: Path | None) -> None:
    if out is not None and (out.is_dir() or not out.parent.is_dir()):
        raise InvalidInput("--out must name a file in a folder that exists")


@command("request export")
def export(
    shared: Shared,
    id: RequestId,
    out: Annotated[Path, option("The folder for package.html and package.json.", "DIR")],
    withhold: Annotated[list[str] | None, option("Leave this record out. Repeatable.", "RECORD")] = None,
    release: Annotated[
        list[str] | None, option("Include this record, though it derives from others'. Repeatable.", "RECORD")
    ] = None,
    reason: Annotated[
        list[str] | None,
        option("Leave this record out, and tell the person why. Repeatable.", "RECORD=REASON"),
    ] = None,
    language: LanguageOption = "en",
) -> Output:
    """Write the person's data as a page to read and as JSON. The request stays open."""
    choices: dict[str, Any] = {"reasons": reasons_by_record(reason, "--reason"), "language": language.lower()}
    with shared.open() as memory:
        made = memory.privacy.export(id, out, withhold=withhold or (), release=release or (), **choices)
    count = len(made.package.records)
    lines = [
        f"Wrote {counted(count, 'record')} to {out / 'package.html'} and {out / 'package.json'}.",
        *(f"  {item.record}: {_CONCERNS[item.concern]}" for item in made.review),
        *([unreviewed_text(id, made.package.unreviewed)] if made.package.unreviewed else []),
        f"Once it is sent: attestmem request fulfil {id}",
    ]
    shown = {
        "folder": str(out),
        "records": count,
        "review": made.review,
        "unreviewed": made.package.unreviewed,
    }
    return shown, "\n".join(lines)


@command("request letter")
def letter(
    shared: Shared,
    id: RequestId,
    language: LanguageOption = "en",
    to: Annotated[str | None, option("Whom it greets. Default: the registered name.", "NAME")] = None,
    out: Annotated[
        Path | None, option("Write it here: a page if this ends in .html, else text.", "FILE")
    ] = None,
) -> Output:
    """Write the letter that tells the person where their request stands."""
    from attestmem.ledger.files import durable

    _check_out(out)
    code: Any = language.lower()
    with shared.open() as memory:
        made = memory.privacy.letter(id, language=code, addressee=to)
    if made.warning:
        warn(made.warning)
    if out is not None:
        durable.replace(out, (made.html if out.suffix.lower() in (".html", ".htm") else made.text).encode())
    return made, made.text.rstrip() if out is None else f"Wrote the letter to {out}."


@command("disclosures")
def disclosures(
    shared: Shared,
    subject: Annotated[str, option("Whose records.")],
    since: TimeOption = None,
    out: Annotated[Path | None, option("Write the CSV here.", "FILE")] = None,
) -> None:
    """List who received a person's records, when and why, as CSV."""
    from attestmem.audit.spreadsheet import csv_text
    from attestmem.ledger.files import durable

    _check_out(out)
    start: Any = since
    with shared.open() as memory:
        first = memory.privacy.disclosures_page(subject, since=start)
        found = memory.privacy.disclosures(subject, since=since) if first.next_cursor else list(first.items)
    if first.expired_before:
        warn(f"the record of reads before {first.expired_before:%Y-%m-%d} has expired, and is not listed.")
    rows = ([getattr(each, column) for column in _COLUMNS] for each in found)
    text = "".join(csv_text(("date", *_COLUMNS[1:]), rows))
    if out is not None:
        # Without a byte-order mark, Excel does not read the file as UTF-8.
        durable.replace(out, text.encode("utf-8-sig"))
    if shared.as_json or out is not None:
        shared.emit(found, f"Wrote {counted(len(found), 'disclosure')} to {out}.")
    else:
        sys.stdout.write(text)
