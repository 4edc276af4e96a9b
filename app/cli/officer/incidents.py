"""The commands for a breach: what a token touched, and keeping what it wrote out of reads."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from attestmem.audit.wording import counted, moment
from attestmem.cli.common import AsOption, JsonOption, StoreOption, emit, one_line, opened
from attestmem.cli.officer.period import Since, UntilOption
from attestmem.ledger.errors import InvalidInput

if TYPE_CHECKING:
    from attestmem.audit.trail.exposure import Exposure
    from attestmem.memory import Memory
    from attestmem.records.quarantine import VersionId

TokenOption = Annotated[str | None, typer.Option(metavar="ID", help="The calls made with this token.")]
PrincipalOption = Annotated[
    str | None, typer.Option("--principal", metavar="NAME", help="The calls of this principal.")
]
Versions = Annotated[
    list[str] | None, typer.Argument(metavar="[ID:VERSION]...", help="Single versions of records.")
]


def _table(*rows: tuple[object, ...]) -> list[str]:
    """Nothing, if there is only the row of headings."""
    cells = [[one_line(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["", *("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)] if rows[1:] else []


def _exposure_text(found: "Exposure") -> str:
    people = counted(len(found.subjects) + found.erased_subjects, "person", "people")
    written = counted(len(found.written) + found.erased_written, "version")
    notes = {
        "People since erased": found.erased_subjects,
        "Versions since erased": found.erased_written,
        "Others mentioned in what was read": one_line(", ".join(found.mentioned)),
        "Other events": ", ".join(f"{kind} {count:,}" for kind, count in found.other_events.items()),
        "Tries after revocation": found.tries_after_revocation,
        "Events of its principal that name no token, which --principal covers": found.events_without_token,
        "Events of the period that have expired, and could not be examined": found.expired_events,
    }
    touched = [
        (
            e.subject,
            e.scope or "-",
            e.reads,
            e.records_read,
            e.versions_written,
            moment(e.first),
            moment(e.last),
        )
        for e in found.people
    ]
    return "\n".join(
        [
            f"It touched {people}, made {counted(found.reads, 'read')} and wrote {written}.",
            *(f"{note}: {value}." for note, value in notes.items() if value),
            *_table(("Person", "Scope", "Reads", "Records", "Written", "First (UTC)", "Last"), *touched),
            *_table(
                ("Version written", "Person", "Scope", "Time (UTC)"),
                *((f"{e.id}:{e.version}", e.subject, e.scope, moment(e.time)) for e in found.written),
            ),
        ]
    )


def exposure(
    token: TokenOption = None,
    by: PrincipalOption = None,
    since: Since = None,
    until: UntilOption = None,
    csv: Annotated[bool, typer.Option("--csv", help="Print the table of people as CSV.")] = False,
    written_csv: Annotated[
        bool, typer.Option("--written-csv", help="Print the table of versions written as CSV.")
    ] = False,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show whose data a token or a principal read, and what it wrote or changed."""
    if csv + written_csv + as_json > 1:
        raise InvalidInput("give only one of --csv, --written-csv and --json")
    with opened(store, principal) as memory:
        found = memory.audit.exposure(token=token, principal=by, since=since, until=until)  # type: ignore[arg-type]
    if csv or written_csv:
        sys.stdout.write(found.people_csv() if csv else found.written_csv())
    else:
        emit(found, as_json, _exposure_text(found))


def _chosen(memory: "Memory", versions: list[str] | None, **calls: str | None) -> list["VersionId"]:
    from attestmem.records.quarantine import VersionId

    if bool(versions) == any(calls.values()):
        raise InvalidInput("give either versions as ID:VERSION, or --token or --principal")
    if not versions:
        return list(memory.audit.exposure(**calls).written)  # type: ignore[arg-type]
    try:
        return [
            VersionId(id=id, version=int(number)) for id, number in (each.split(":") for each in versions)
        ]
    except ValueError:
        raise InvalidInput("a version must have the form ID:VERSION, with a number from 1") from None


def quarantine(
    versions: Versions = None,
    token: TokenOption = None,
    by: PrincipalOption = None,
    since: Since = None,
    until: UntilOption = None,
    reason: Annotated[str | None, typer.Option(help="Why, such as an incident's number.")] = None,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Keep versions out of every read, such as all that a token wrote. With nothing given, list them."""
    with opened(store, principal) as memory:
        if any((versions, token, by, since, until, reason)):
            chosen = _chosen(memory, versions, token=token, principal=by, since=since, until=until)
            count = memory.quarantine(chosen, reason=reason)
            emit({"quarantined": count}, as_json, f"Put {counted(count, 'version')} in quarantine.")
        else:
            listed = memory.quarantined()
            rows = [f"{e.id}:{e.version}  {moment(e.since)}  {one_line(e.reason or '')}" for e in listed]
            emit(listed, as_json, "\n".join(rows) or "Nothing is in quarantine.")


def unquarantine(
    versions: Versions = None,
    token: TokenOption = None,
    by: PrincipalOption = None,
    since: Since = None,
    until: UntilOption = None,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Let versions in quarantine be read again."""
    with opened(store, principal) as memory:
        chosen = _chosen(memory, versions, token=token, principal=by, since=since, until=until)
        count = memory.unquarantine(chosen)
    emit({"unquarantined": count}, as_json, f"Let {counted(count, 'version')} out of quarantine.")
