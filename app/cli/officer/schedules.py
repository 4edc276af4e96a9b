"""The commands for retention schedules: dated events, review before destruction, and the register."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from attestmem.audit.spreadsheet import csv_text
from attestmem.audit.wording import counted, moment
from attestmem.cli.common import AsOption, JsonOption, StoreOption, check, emit, one_line, opened, stderr
from attestmem.cli.prompts import confirm
from attestmem.ledger.errors import Denied, InvalidInput

if TYPE_CHECKING:
    from pydantic import BaseModel

    from attestmem.memory import Memory

schedules = typer.Typer(
    help="Mark events, review what falls due, and see what was destroyed.", no_args_is_help=True
)

DUE = ("record", "subject", "scope", "on", "state", "rule", "authority")

Subject = Annotated[str, typer.Argument(metavar="SUBJECT")]
UntilOption = Annotated[
    str | None, typer.Option(metavar="DATE", help="What falls due by this day. Default: now.")
]
CsvOption = Annotated[bool, typer.Option("--csv", help="Print CSV.")]


def _values(rows: Sequence["BaseModel"], columns: Sequence[str]) -> list[list[Any]]:
    return [[getattr(row, column) for column in columns] for row in rows]


def table_text(rows: Sequence["BaseModel"], columns: Sequence[str]) -> str:
    def text(value: object) -> str:
        if isinstance(value, datetime):
            return moment(value)
        return one_line("; ".join(value) if isinstance(value, tuple) else str(value or ""))

    cells = [
        [column.upper() for column in columns],
        *(list(map(text, row)) for row in _values(rows, columns)),
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def show(
    rows: Sequence["BaseModel"], columns: Sequence[str], as_json: bool, as_csv: bool, empty: str
) -> None:
    if as_csv and as_json:
        raise InvalidInput("give either --csv or --json")
    if as_csv:
        sys.stdout.writelines(csv_text(columns, _values(rows, columns)))
    else:
        emit(rows, as_json, table_text(rows, columns) if rows else empty)


def _warn_of_unused(memory: "Memory", events: set[str]) -> None:
    """A misspelt event would leave records waiting for ever."""
    with suppress(Denied):  # A registrar may not read the policy.
        for event in sorted(events - memory.retention.policy().policy.events()):
            stderr.print(f'Warning: no rule of the policy counts from the event "{event}".')


@schedules.command()
def mark(
    subject: Subject,
    event: Annotated[str, typer.Argument(metavar="EVENT", help="Such as born or closed.")],
    on: Annotated[str | None, typer.Option(metavar="DATE", help="Its day. Default: today.")] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Take the mark back.")] = False,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Record or correct the day of an event that a schedule counts from."""
    if clear and on:
        raise InvalidInput("give either --on or --clear")
    day: Any = on
    check("retention.mark", subject, event, day)
    with opened(store, principal) as memory:
        if clear:
            memory.retention.unmark(subject, event)
        else:
            memory.retention.mark(subject, event, day)
            _warn_of_unused(memory, {event})
    emit({"subject": subject, "event": event}, as_json, "Taken back." if clear else "Marked.")


@schedules.command()
def marks(
    subject: Subject, store: StoreOption = None, principal: AsOption = None, as_json: JsonOption = False
) -> None:
    """Show a subject's events."""
    with opened(store, principal) as memory:
        found = memory.retention.marks(subject)
    emit(found, as_json, "\n".join(f"{on}  {event}" for event, on in found.items()) or "No event is marked.")


@schedules.command("import")
def import_events(
    file: Annotated[Path, typer.Argument(help="A table with the columns subject, event and on.")],
    event: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=COLUMN", help="This column has an event's date. Repeatable."),
    ] = None,
    subject_column: Annotated[
        str, typer.Option(metavar="COLUMN", help="The column of subjects.")
    ] = "subject",
    date_order: Annotated[
        str | None, typer.Option(help="dmy, mdy or ymd, if the dates leave it open.")
    ] = None,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Mark the events in a file."""
    from attestmem.importing import ImportOptions
    from attestmem.importing.events import mark_all, read_events

    columns = {
        name.strip(): (column or name).strip()
        for name, _, column in (each.partition("=") for each in event or ())
    }
    found = read_events(
        file, ImportOptions(columns={"subject": subject_column}, date_order=date_order), columns
    )
    with opened(store, principal) as memory:
        counts = mark_all(memory, found)
        _warn_of_unused(memory, {each.event for each in found})
    left_out = f" Left out {counts.erased:,} of erased people." if counts.erased else ""
    emit(counts, as_json, f"Marked {counted(counts.marked, 'event')}.{left_out}")


@schedules.command()
def appoint(
    registrar: Annotated[str, typer.Argument(metavar="PRINCIPAL")],
    end: Annotated[bool, typer.Option("--end", help="End the appointment.")] = False,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Name a registrar, who may mark events, and whose dates need no approval."""
    with opened(store, principal) as memory:
        (memory.retention.dismiss if end else memory.retention.appoint)(registrar)
    emit({"principal": registrar}, as_json, "The appointment has ended." if end else "Appointed.")


@schedules.command()
def due(
    until: UntilOption = None,
    subject: Annotated[str | None, typer.Option(help="Only this person's records.")] = None,
    as_csv: CsvOption = False,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the records that fall due."""
    with opened(store, principal) as memory:
        found = memory.retention.due(until, subject=subject)
    show(found, DUE, as_json, as_csv, "Nothing is due.")


def _listed(file: Path) -> list[str]:
    from attestmem.importing import ImportOptions
    from attestmem.importing.formats.rows import RowFile
    from attestmem.importing.formats.source import open_source

    with open_source(file) as source:
        ids = [str(row.get("record") or "").strip() for _, row in RowFile(source, DUE, ImportOptions())]
    if not ids or not all(ids):
        raise InvalidInput(
            "the list needs rows, each with the column `record`, as `retention due --csv` writes it"
        )
    return ids


@schedules.command()
def approve(
    records: Annotated[list[str] | None, typer.Argument(metavar="[ID]...")] = None,
    listed: Annotated[
        Path | None, typer.Option("--list", metavar="FILE", help="The rows of `due --csv` that you approve.")
    ] = None,
    until: UntilOption = None,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Consent to the destruction of records. Without IDs or a list, it shows those under review and asks."""
    day: Any = until
    ids = [*(records or ()), *(_listed(listed) if listed else ())]
    if not ids:
        with opened(store, principal) as memory:
            found = memory.retention.due(until)
        if not (ids := [each.record for each in found if each.state == "review"]):
            emit({"approved": 0}, as_json, "Nothing waits for approval.")
            return
        emit(found, as_json, table_text([each for each in found if each.state == "review"], DUE))
        confirm("Approve these?", needs_yes="nothing was approved. Give the ids, or --list FILE")
    with opened(store, principal) as memory:
        count = memory.retention.approve(ids, until=day)
    emit({"approved": count}, as_json, f"Approved {counted(count, 'record')}, for the first sweep once due.")


@schedules.command()
def awaiting(
    as_csv: CsvOption = False,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the records that are kept because their event is not marked."""
    with opened(store, principal) as memory:
        found = memory.retention.awaiting()
    show(found, ("record", "subject", "scope", "event"), as_json, as_csv, "No record waits for an event.")


@schedules.command()
def destructions(
    as_csv: CsvOption = False,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print the destruction register."""
    with opened(store, principal) as memory:
        found = memory.retention.destructions()
    columns = (
        "destroyed_at",
        "scope",
        "first_month",
        "last_month",
        "records",
        "authority",
        "approvers",
        "certificate",
    )
    show(found, columns, as_json, as_csv, "Retention has destroyed nothing.")
