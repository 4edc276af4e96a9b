"""The commands for privacy requests and a person's list of disclosures."""

import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from attestmem.audit.wording import counted
from attestmem.cli.common import AsOption, JsonOption, StoreOption, emit, one_line, opened
from attestmem.cli.officer.notices import delivery_text
from attestmem.cli.officer.retention import preview_text, reason_for, warn_if_unexplained
from attestmem.cli.prompts import confirm
from attestmem.ledger.errors import InvalidInput

if TYPE_CHECKING:
    from attestmem.access.lineage import Record
    from attestmem.privacy.coverage import ReachingGrant
    from attestmem.privacy.mentions import Mention
    from attestmem.privacy.requests import PrivacyRequest

request = typer.Typer(help="Take privacy requests from intake to answer.", no_args_is_help=True)

RequestId = Annotated[str, typer.Argument(metavar="ID", help="The request's id.")]
RecordIds = Annotated[list[str], typer.Argument(metavar="RECORD...", help="The ids of records under review.")]
Reason = Annotated[str, typer.Option(help="Why, as the person is to be told.")]
NoteOption = Annotated[str | None, typer.Option(help="A note for the request's history.")]
LanguageOption = Annotated[str, typer.Option(help="en, de, fr, es, it, nl or pl.")]

_COLUMNS = ("time", "recipient", "description", "purpose", "emergency", "records", "receipt", "user")
_NO_MENTION = "No other record that seems to name the person is left to review."
_DONE = {
    "rectification": "Corrected",
    "restriction": "Restricted",
    "erasure": "Erased",
    "objection": "The objection covers",
}
_CONCERNS = {
    "names_masked": "included with other people's names masked; read it, and --withhold it if need be",
    "derived_from_others": "withheld, as it derives from someone else's records; --release includes it",
    "about_someone_else": "withheld, as it is about someone else",
    "erasure_held": "withheld, as only the owner can read it while its erasure is held",
    "by_officer": "withheld, as you asked",
}


def _row(found: "PrivacyRequest") -> str:
    who = "(name erased)" if found.subject is None else one_line(found.subject)
    state = "OVERDUE" if found.overdue else found.state
    return f"{found.id}  {found.kind:13}  {state:9}  received {found.received_on}  due {found.due_on}  {who}"


def _reasons(pairs: list[str] | None, option: str) -> dict[str, str]:
    split = [pair.partition("=") for pair in pairs or ()]
    if not all(equals for _, equals, _ in split):
        raise InvalidInput(f"{option} takes RECORD=REASON")
    return {record.strip(): reason for record, _, reason in split}


def _check_out(out: Path | None) -> None:
    if out is not None and (out.is_dir() or not out.parent.is_dir()):
        raise InvalidInput("--out must name a file in a folder that exists")


def _grant_text(grant: "ReachingGrant") -> str:
    scope = "all scopes" if grant.scope is None else f"scope {one_line(grant.scope)}"
    purpose = "no purpose" if grant.purpose is None else f"purpose: {one_line(grant.purpose)}"
    return f"{one_line(grant.principal)}, {'all subjects, ' if grant.all_subjects else ''}{scope}, {purpose}"


def _summary(found: "PrivacyRequest") -> str:
    lines, records = [_row(found)], counted(found.records or 0, "record")
    terms = {"Scope": found.scope, "Purpose": found.purpose, "Records": ", ".join(found.named_records)}
    lines += [f"{label}: {one_line(value)}" for label, value in terms.items() if value]
    if found.subject is not None and not found.known:
        lines.append("The store has nothing under this name. Names are compared exactly.")
        lines.append("To look for the person: attestmem people find NAME")
    if found.answered_at and found.answered_at.date() > found.due_on:
        lines.append(f"Answered late, on {found.answered_at.date()}.")
    if found.state == "held":
        lines.append("A legal hold keeps records. They are restricted, and erased when it is released.")
        lines += [
            f"  Hold {each.hold} keeps {counted(len(each.records), 'record')}, on the ground {each.ground}."
            for each in found.kept
        ]
    elif found.state == "completed":
        lines.append(f"{_DONE.get(found.kind, 'Exported')} {records}.")
    elif found.refusal:
        lines.append(f"Ground: {found.refusal}.")
    if found.unreviewed:
        lines.append(f"Not reviewed: {counted(found.unreviewed, 'record')} that may name the person.")
    if found.kind in ("restriction", "objection") and found.records and not found.restricted:
        lines.append(f"The {found.kind} has ended.")
    lines += [f"  Matched: {_grant_text(grant)}" for grant in found.matched_grants]
    lines += [f"  Not matched: {_grant_text(grant)}" for grant in found.unmatched_grants]
    if found.warning:
        lines.append(f"Warning: {found.warning}")
    lines += [f"Certificate {each}." for each in found.certificates]
    if found.notify:
        lines.append(f"Recipients to notify: {', '.join(map(one_line, found.notify))}.")
    lines += [f"  Notice {delivery_text(each)}" for each in found.notices]
    return "\n".join(lines)


@request.command()
def receive(
    kind: Annotated[
        str, typer.Argument(help="access, portability, rectification, restriction, objection or erasure.")
    ],
    subject: Annotated[str, typer.Option(help="Whom the request is about.")],
    received_on: Annotated[
        str | None, typer.Option(metavar="YYYY-MM-DD", help="The day it arrived. Default: today in UTC.")
    ] = None,
    scope: Annotated[str | None, typer.Option(help="It is about this scope only.")] = None,
    purpose: Annotated[str | None, typer.Option(help="It is to stop the grants with this purpose.")] = None,
    record: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="It is about this record. Repeatable.")
    ] = None,
    note: NoteOption = None,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Log a request. It is due in one calendar month."""
    terms: dict[str, Any] = {"kind": kind.lower(), "received_on": received_on}
    with opened(store, principal) as memory:
        found = memory.privacy.receive(
            subject=subject, note=note, scope=scope, purpose=purpose, records=record or None, **terms
        )
    emit(found, as_json, _summary(found))


@request.command("list")
def list_requests(
    subject: Annotated[str | None, typer.Option(help="Only this person's.")] = None,
    overdue: Annotated[bool, typer.Option("--overdue", help="Only those past their deadline.")] = False,
    closed: Annotated[bool, typer.Option("--all", help="Closed ones too.")] = False,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the pending requests, earliest deadline first."""
    with opened(store, principal) as memory:
        found = memory.privacy.requests(subject=subject, closed=closed, overdue=overdue)
    none = f"No request is {'overdue' if overdue else 'on record' if closed else 'pending'}."
    emit(found, as_json, "\n".join(map(_row, found)) or none)


@request.command()
def show(
    id: RequestId, store: StoreOption = None, principal: AsOption = None, as_json: JsonOption = False
) -> None:
    """Show a request and its history."""
    with opened(store, principal) as memory:
        found = memory.privacy.request(id)
    steps = [
        f"  {step.time:%Y-%m-%d %H:%M} UTC  {step.action} by {one_line(step.by)}"
        + (f": {one_line(step.note)}" if step.note else "")
        for step in found.steps
    ]
    emit(found, as_json, "\n".join([_summary(found), *steps]))


@request.command()
def extend(
    id: RequestId,
    reason: Reason,
    months: Annotated[int, typer.Option(help="1 or 2.")] = 2,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Put the deadline back, within the first month."""
    with opened(store, principal) as memory:
        found = memory.privacy.extend(id, reason=reason, months=months)
    emit(found, as_json, _summary(found))


@request.command()
def refuse(
    id: RequestId,
    ground: Annotated[
        str, typer.Option(help="identity_not_shown, unfounded, excessive, legal_exception or withdrawn.")
    ],
    reason: Reason,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Close a request without doing what it asks."""
    code: Any = ground.replace("-", "_")
    with opened(store, principal) as memory:
        found = memory.privacy.refuse(id, ground=code, reason=reason)
    emit(found, as_json, _summary(found))


def _unreviewed_text(request: str, count: int) -> str:
    return f"{counted(count, 'other record')} may name the person: attestmem request review {request}"


def _mention_text(mention: "Mention") -> str:
    return (
        f"{mention.record}  {mention.why.replace('_', ' ')} in {mention.field}: {one_line(mention.matched)}"
    )


def _version_text(record: "Record") -> str:
    where = f"{one_line(record.subject)}/{one_line(record.scope)}"
    return f"  {record.id} v{record.version}  {record.recorded_at:%Y-%m-%d}  {where}: {one_line(record.text)}"


@request.command()
def search(
    subject: Annotated[str, typer.Option(help="The person to look for.")],
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """List other people's records that seem to name the person, and were not reviewed. It shows no text."""
    with opened(store, principal) as memory:
        found = memory.privacy.search(subject)
    emit(found, as_json, "\n".join(map(_mention_text, found)) or _NO_MENTION)


@request.command()
def review(
    id: RequestId, store: StoreOption = None, principal: AsOption = None, as_json: JsonOption = False
) -> None:
    """Read the person's records, and the others that seem to name them. Each read is logged."""
    with opened(store, principal) as memory:
        found = memory.privacy.review(id)
    versions = sorted((*found.records, *found.earlier_versions), key=lambda each: each.recorded_at)
    lines = [f"The person has {counted(len(found.records), 'record')}.", *map(_version_text, versions)]
    for mention in found.mentions:
        lines += [f"To review: {_mention_text(mention)}", *map(_version_text, mention.history)]
    decide = f"For each: attestmem request confirm {id} RECORD, or dismiss in place of confirm."
    emit(found, as_json, "\n".join([*lines, decide if found.mentions else _NO_MENTION]))


@request.command("confirm")
def confirm_mentions(
    id: RequestId,
    records: RecordIds,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say that these records do name the person, so that erasures and holds reach them."""
    with opened(store, principal) as memory:
        memory.privacy.confirm(id, records)
    emit({"confirmed": records}, as_json, f"Confirmed {counted(len(records), 'record')}.")


@request.command()
def dismiss(
    id: RequestId,
    records: RecordIds,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say that these records are not about the person."""
    with opened(store, principal) as memory:
        memory.privacy.dismiss(id, records)
    emit({"dismissed": records}, as_json, f"Dismissed {counted(len(records), 'record')}.")


@request.command()
def export(
    id: RequestId,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for package.html and package.json.")],
    withhold: Annotated[
        list[str] | None, typer.Option(metavar="RECORD", help="Leave this record out. Repeatable.")
    ] = None,
    release: Annotated[
        list[str] | None,
        typer.Option(
            metavar="RECORD", help="Include this record, though it derives from others'. Repeatable."
        ),
    ] = None,
    reason: Annotated[
        list[str] | None,
        typer.Option(
            metavar="RECORD=REASON", help="Leave this record out, and tell the person why. Repeatable."
        ),
    ] = None,
    language: LanguageOption = "en",
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write the person's data as a page to read and as JSON. The request stays open."""
    choices: dict[str, Any] = {"reasons": _reasons(reason, "--reason"), "language": language.lower()}
    with opened(store, principal) as memory:
        made = memory.privacy.export(id, out, withhold=withhold or (), release=release or (), **choices)
    count = len(made.package.records)
    lines = [
        f"Wrote {counted(count, 'record')} to {out / 'package.html'} and {out / 'package.json'}.",
        *(f"  {item.record}: {_CONCERNS[item.concern]}" for item in made.review),
        *([_unreviewed_text(id, made.package.unreviewed)] if made.package.unreviewed else []),
        f"Once it is sent: attestmem request fulfil {id}",
    ]
    shown = {
        "folder": str(out),
        "records": count,
        "review": made.review,
        "unreviewed": made.package.unreviewed,
    }
    emit(shown, as_json, "\n".join(lines))


@request.command()
def letter(
    id: RequestId,
    language: LanguageOption = "en",
    to: Annotated[
        str | None, typer.Option(metavar="NAME", help="Whom it greets. Default: the registered name.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write it here: a page if this ends in .html, else text."),
    ] = None,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write the letter that tells the person where their request stands."""
    from attestmem.ledger.files import durable

    _check_out(out)
    code: Any = language.lower()
    with opened(store, principal) as memory:
        made = memory.privacy.letter(id, language=code, addressee=to)
    if made.warning:
        print(f"Warning: {made.warning}", file=sys.stderr)
    if out is not None:
        durable.replace(out, (made.html if out.suffix.lower() in (".html", ".htm") else made.text).encode())
    emit(made, as_json, made.text.rstrip() if out is None else f"Wrote the letter to {out}.")


def fulfil(
    id: RequestId,
    note: NoteOption = None,
    refuse: Annotated[
        list[str] | None,
        typer.Option(
            metavar="RECORD=REASON", help="Why a record of a rectification stays as it is. Repeatable."
        ),
    ] = None,
    reason: Annotated[
        str | None, typer.Option(help="Why an erasure takes records inside their minimum keep time.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask before an erasure.")] = False,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Stop a use or erase; or close a request whose package or corrections have been made."""
    with opened(store, principal) as memory:
        found = memory.privacy.request(id)
        if found.kind == "erasure" and found.answered_at is None and found.subject is not None and not yes:
            extent: dict[str, Any] = {"subject": found.subject, "scope": found.scope}
            preview = memory.retention.preview(
                **({"records": found.named_records} if found.named_records else extent)
            )
            open_mentions = len(memory.privacy.search(found.subject))
            warning = [_unreviewed_text(id, open_mentions)] if open_mentions else []
            emit(preview, as_json, "\n".join([preview_text(preview), *warning]))
            reason = reason_for(preview, reason)
            confirm("Erase?", needs_yes="nothing was erased. An erasure cannot be undone, so it needs --yes")
        found = memory.privacy.fulfil(id, note=note, refused=_reasons(refuse, "--refuse"), reason=reason)
        for certificate in found.certificates:
            warn_if_unexplained(memory, certificate)
    emit(found, as_json, _summary(found))


request.command()(fulfil)


@request.command()
def lift(
    id: RequestId, store: StoreOption = None, principal: AsOption = None, as_json: JsonOption = False
) -> None:
    """End the restriction or the objection that a request brought about."""
    with opened(store, principal) as memory:
        found = memory.privacy.lift(id)
    emit(found, as_json, _summary(found))


def disclosures(
    subject: Annotated[str, typer.Option(help="Whose records.")],
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="ISO 8601; UTC if it has no zone.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the CSV here.")] = None,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """List who received a person's records, when and why, as CSV."""
    from attestmem.audit.spreadsheet import row_writer
    from attestmem.ledger.files import durable

    _check_out(out)
    with opened(store, principal) as memory:
        found = memory.privacy.disclosures(subject, since=since)
    table = io.StringIO(newline="")
    write = row_writer(table)
    write(("date", *_COLUMNS[1:]))
    for each in found:
        write(getattr(each, column) for column in _COLUMNS)
    if out is not None:
        # Without a byte-order mark, Excel does not read the file as UTF-8.
        durable.replace(out, table.getvalue().encode("utf-8-sig"))
    if as_json or out is not None:
        emit(found, as_json, f"Wrote {counted(len(found), 'disclosure')} to {out}.")
    else:
        sys.stdout.write(table.getvalue())
