"""The commands for retention schedules: dated events, review before destruction, and the register."""

import sys
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from attestmem.audit.spreadsheet import csv_text
from attestmem.audit.wording import counted, moment
from attestmem.cli.declare import Output, Shared, check, command
from attestmem.cli.effects import DryRun, Expect, digest_line, effect_lines, warn_of
from attestmem.cli.options import Subject, argument, flag, option
from attestmem.cli.output import one_line, table
from attestmem.cli.privacy.previews import near_text
from attestmem.cli.prompts import confirm
from attestmem.ledger.errors import InvalidInput

if TYPE_CHECKING:
    from pydantic import BaseModel

    from attestmem.memory import Memory
    from attestmem.retention.expiry.marking import MarkCounts
DUE = ("record", "subject", "scope", "on", "state", "rule", "authority")

DueBy = Annotated[str | None, option("What falls due by this day. Default: now.", "DATE")]
CsvOption = Annotated[bool, flag("--csv", "Print CSV.")]


def _values(rows: Sequence["BaseModel"], columns: Sequence[str]) -> list[list[Any]]:
    return [[getattr(row, column) for column in columns] for row in rows]


def table_text(rows: Sequence["BaseModel"], columns: Sequence[str]) -> str:
    def text(value: object) -> str:
        if isinstance(value, datetime):
            return moment(value)
        return "; ".join(value) if isinstance(value, tuple) else str(value or "")

    return table([map(str.upper, columns), *(map(text, row) for row in _values(rows, columns))])


def show(
    shared: Shared, rows: Sequence["BaseModel"], columns: Sequence[str], as_csv: bool, empty: str
) -> None:
    if as_csv and shared.as_json:
        raise InvalidInput("give either --csv or --json")
    if as_csv:
        sys.stdout.writelines(csv_text(columns, _values(rows, columns)))
    else:
        shared.emit(rows, table_text(rows, columns) if rows else empty)


def _marked_text(done: "MarkCounts", heading: str) -> str:
    for warning in done.warnings:
        warn_of(warning)
    lines = [heading, *effect_lines(done.effect)]
    if done.without_records:
        shown = "; ".join(map(one_line, done.without_records[:10]))
        lines.append(
            f"No record is stored under {counted(len(done.without_records), 'subject')}, such as: {shown}"
        )
    return "\n".join([*lines, *near_text(done.near_matches)])


@command("retention mark")
def mark(
    shared: Shared,
    subject: Subject,
    event: Annotated[str, argument("Such as born or closed.", "EVENT")],
    on: Annotated[str | None, option("Its day. Default: today.", "DATE")] = None,
    clear: Annotated[bool, flag("--clear", "Take the mark back.")] = False,
    dry_run: DryRun = False,
    expect: Expect = None,
) -> Output:
    """Record or correct the day of an event that a schedule counts from."""
    if clear and (on or dry_run or expect):
        raise InvalidInput("give either --on or --clear, which takes no other option")
    day: Any = on
    check("retention.mark", subject, event, day)
    with shared.open() as memory:
        if clear:
            memory.retention.unmark(subject, event)
            return {"subject": subject, "event": event}, "Taken back."
        done = memory.retention.mark(subject, event, day, dry_run=dry_run, expect=expect)
    heading = f"Nothing was marked. {digest_line(done.effect)}" if dry_run else "Marked."
    return {"subject": subject, "event": event, **dict(done)}, _marked_text(done, heading)


@command("retention marks")
def marks(memory: "Memory", subject: Subject) -> Output:
    """Show a subject's events."""
    found = memory.retention.marks(subject)
    return found, "\n".join(f"{on}  {event}" for event, on in found.items()) or "No event is marked."


@command("retention import")
def import_events(
    shared: Shared,
    file: Annotated[Path, argument("A table with the columns subject, event and on.")],
    event: Annotated[
        list[str] | None, option("This column has an event's date. Repeatable.", "NAME=COLUMN")
    ] = None,
    subject_column: Annotated[str, option("The column of subjects.", "COLUMN")] = "subject",
    date_order: Annotated[str | None, option("dmy, mdy or ymd, if the dates leave it open.")] = None,
    dry_run: Annotated[bool, flag("--dry-run", "Only check the file, and show what would fall due.")] = False,
    expect: Expect = None,
) -> Output:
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
    with shared.open() as memory:
        counts = mark_all(memory, found, dry_run=dry_run, expect=expect)
    left_out = f" Left out {counts.erased:,} of erased people." if counts.erased else ""
    verb, digest = ("Would mark", f" {digest_line(counts.effect)}") if dry_run else ("Marked", "")
    return counts, _marked_text(counts, f"{verb} {counted(counts.marked, 'event')}.{left_out}{digest}")


@command("retention appoint")
def appoint(
    memory: "Memory",
    registrar: Annotated[str, argument("Who is appointed.", "PRINCIPAL")],
    end: Annotated[bool, flag("--end", "End the appointment.")] = False,
) -> Output:
    """Name a registrar, who may mark events, and whose dates need no approval."""
    (memory.retention.dismiss if end else memory.retention.appoint)(registrar)
    return {"principal": registrar}, "The appointment has ended." if end else "Appointed."


@command("retention due")
def due(
    memory: "Memory",
    shared: Shared,
    until: DueBy = None,
    subject: Annotated[str | None, option("Only this person's records.")] = None,
    as_csv: CsvOption = False,
) -> None:
    """List the records that fall due."""
    found = memory.retention.due(until, subject=subject)
    show(shared, found, DUE, as_csv, "Nothing is due.")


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


@command("retention approve")
def approve(
    shared: Shared,
    records: Annotated[list[str] | None, argument("The records that you approve.", "[ID]...")] = None,
    listed: Annotated[
        Path | None, option("The rows of `due --csv` that you approve.", "FILE", names=["--list"])
    ] = None,
    until: DueBy = None,
) -> Output:
    """Consent to the destruction of records. Without IDs or a list, it shows those under review and asks."""
    day: Any = until
    ids = [*(records or ()), *(_listed(listed) if listed else ())]
    if not ids:
        with shared.open() as memory:
            found = memory.retention.due(until)
        if not (ids := [each.record for each in found if each.state == "review"]):
            return {"approved": 0}, "Nothing waits for approval."
        shared.emit(found, table_text([each for each in found if each.state == "review"], DUE))
        confirm("Approve these?", needs_yes="nothing was approved. Give the ids, or --list FILE")
    with shared.open() as memory:
        count = memory.retention.approve(ids, until=day)
    return {"approved": count}, f"Approved {counted(count, 'record')}, for the first sweep once due."


@command("retention awaiting")
def awaiting(memory: "Memory", shared: Shared, as_csv: CsvOption = False) -> None:
    """List the records that are kept because their event is not marked."""
    found = memory.retention.awaiting()
    show(shared, found, ("record", "subject", "scope", "event"), as_csv, "No record waits for an event.")


@command("retention destructions")
def destructions(memory: "Memory", shared: Shared, as_csv: CsvOption = False) -> None:
    """Print the destruction register."""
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
    show(shared, found, columns, as_csv, "Retention has destroyed nothing.")
