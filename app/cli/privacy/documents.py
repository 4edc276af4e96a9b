"""The commands that write what a person is sent: a package, a letter and a list of disclosures."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from attestmem.audit.wording import counted
from attestmem.cli.declare import Output, Shared, command
from attestmem.cli.options import TimeOption, Until, argument, option
from attestmem.cli.output import one_line, warn
from attestmem.cli.privacy.requests import RequestId, reasons_by_record, unreviewed_text
from attestmem.ledger.errors import InvalidInput

if TYPE_CHECKING:
    from collections.abc import Sequence

    from attestmem.memory import Memory
    from attestmem.privacy.decisions import Decision

LanguageOption = Annotated[str, option("en, de, fr, es, it, nl or pl.")]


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
    from attestmem.privacy.package import CONCERNS

    choices: dict[str, Any] = {"reasons": reasons_by_record(reason, "--reason"), "language": language.lower()}
    with shared.open() as memory:
        made = memory.privacy.export(id, out, withhold=withhold or (), release=release or (), **choices)
    for warning in made.warnings:
        warn(warning)
    count = len(made.package.records)
    lines = [
        f"Wrote {counted(count, 'record')} to {out / 'package.html'} and {out / 'package.json'}.",
        *(f"  {item.record}: {CONCERNS[item.concern]}" for item in made.review),
        *([f"To check each mask: attestmem request draft {id}"] if made.review else []),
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


def _decision_lines(decisions: "Sequence[Decision]") -> list[str]:
    return [
        f"Decision {each.id}: {each.action} {one_line(each.passage or each.records[0] or '')}"
        + (f" ({one_line(each.reason)})" if each.reason else "")
        for each in decisions
    ] or ["No decision stands."]


@command("request draft")
def draft(memory: "Memory", id: RequestId) -> Output:
    """Show the package's text as it would go, with what each mask hides between ⟦ and ⟧."""
    from attestmem.privacy.package import CONCERNS

    made = memory.privacy.draft(id)
    for warning in made.warnings:
        warn(warning)
    lines = [
        f"{each.record or 'Elsewhere'}  {each.field}: "
        + one_line("".join(f"⟦{piece}⟧" if masked else piece for piece, masked in each.pieces()))
        for each in made.texts
        if each.masks or each.field == "text"
    ]
    lines += [f"{item.record}: {CONCERNS[item.concern]}" for item in made.review if not item.included]
    return made, "\n".join([*lines, *_decision_lines(made.decisions)])


@command("request decide")
def decide(
    memory: "Memory",
    id: RequestId,
    action: Annotated[str, argument("withhold, release, mask or unmask.")],
    record: Annotated[str | None, option("The record. For a passage, the default is all.", "ID")] = None,
    passage: Annotated[str | None, option("The words to mask or unmask, as they are written.")] = None,
    reason: Annotated[str | None, option("What the person is told of why the record is withheld.")] = None,
) -> Output:
    """Withhold or release a record, or mask or unmask a passage, in every package of the request."""
    code: Any = action.lower()
    standing = memory.privacy.decide(id, code, record=record, passage=passage, reason=reason)
    return standing, "\n".join(_decision_lines(standing))


@command("request undo")
def undo(
    memory: "Memory", id: RequestId, decision: Annotated[str, argument("The decision's id.", "DECISION")]
) -> Output:
    """Take back a decision about the request's package."""
    standing = memory.privacy.undo(id, decision)
    return standing, "\n".join(_decision_lines(standing))


@command("readers")
def readers(memory: "Memory", subject: Annotated[str, option("Whose records.")]) -> Output:
    """List who, besides the owners, can read a person's records now, and for which purposes."""
    found = memory.privacy.readers(subject)
    lines = [
        f"{each.principal}, {each.scope or 'all scopes'}: {each.purpose or 'no purpose stated'}"
        if each.grant
        else f"{each.principal}, as counsel: the records under a hold"
        for each in found
    ]
    return found, "\n".join(map(one_line, lines)) or "Only an owner can read their records."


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
    until: Until = None,
    out: Annotated[Path | None, option("Write the CSV here.", "FILE")] = None,
) -> None:
    """List who received a person's records, when and why, as CSV."""
    from attestmem.audit.spreadsheet import csv_text
    from attestmem.ledger.files import durable
    from attestmem.privacy.disclosures import as_rows

    _check_out(out)
    period: dict[str, Any] = {"since": since, "until": until}
    with shared.open() as memory:
        first = memory.privacy.disclosures_page(subject, **period)
        found = memory.privacy.disclosures(subject, **period) if first.next_cursor else list(first.items)
    if first.expired_before:
        warn(f"the record of reads before {first.expired_before:%Y-%m-%d} has expired, and is not listed.")
    text = "".join(csv_text(*as_rows(found)))
    if out is not None:
        # Without a byte-order mark, Excel does not read the file as UTF-8.
        durable.replace(out, text.encode("utf-8-sig"))
    if shared.as_json or out is not None:
        shared.emit(found, f"Wrote {counted(len(found), 'disclosure')} to {out}.")
    else:
        sys.stdout.write(text)
