"""Marking the dated events of a subject that schedules count from."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, date, datetime
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from attestmem.access.schedules import agenda
from attestmem.access.schedules.dated_events import SealedMark, event_code, marks_of
from attestmem.access.schedules.deadline import day_of
from attestmem.access.sight import Sight
from attestmem.inputs.arguments import Name
from attestmem.ledger.clock import DAY
from attestmem.ledger.errors import InvalidInput
from attestmem.ledger.events.schedules import EventMarked
from attestmem.ledger.frozen import Frozen
from attestmem.ledger.log import Part
from attestmem.projections import tombstones
from attestmem.projections.session import Reading, Writing
from attestmem.projections.tables import names
from attestmem.retention.erasure.effect import Effect
from attestmem.retention.expiry import policy_versions
from attestmem.retention.expiry.changes import Change
from attestmem.retention.misses import NO_RECORDS, did_you_mean

MOST_ROWS = 1_000


def _read_day(value: object) -> date:
    if isinstance(value, str):
        try:
            value = datetime.fromisoformat(value.strip())
        except ValueError:
            raise ValueError("must be an ISO 8601 date, such as 2026-03-04") from None
    if isinstance(value, datetime):
        try:
            return (value.astimezone(UTC) if value.tzinfo else value).date()
        except OverflowError:
            raise ValueError("is outside the years 1 to 9999") from None
    if isinstance(value, date):
        return value
    raise ValueError("must be a date, such as 2026-03-04")


Day = Annotated[date, BeforeValidator(_read_day)]

# Files put 1 January 1900, or a day in 1899 or 9999, where they have no date.
_EARLIEST, _LATEST = date(1900, 1, 2), date(2199, 12, 31)


def _plausible(day: date) -> date:
    if not _EARLIEST <= day <= _LATEST:
        raise ValueError(
            f"must be a real day from {_EARLIEST} to {_LATEST}, with all four digits of its year"
        )
    return day


RealDay = Annotated[Day, AfterValidator(_plausible)]
EventCode = Annotated[str, Field(strict=True), AfterValidator(event_code)]


class Mark(Frozen, extra="forbid", hide_input_in_errors=True, defer_build=True):
    """The arguments of `retention.mark`, as one row of a list."""

    subject: Name
    event: EventCode
    on: RealDay


Marks = Annotated[Sequence[Mark], Field(max_length=MOST_ROWS)]


class MarkCounts(Frozen, defer_build=True):
    """`marked` includes the rows that changed nothing. `erased` counts those left out.

    A registrar is told nothing of subjects or records: it gets only the warnings about events and days.
    """

    marked: int
    erased: int
    effect: Effect = Effect()
    """Its `awaiting_review` are the records that the marks make due at once."""
    warnings: tuple[str, ...] = ()
    without_records: tuple[str, ...] = ()
    """The subjects under which the store has no record, and which may be misspelt."""
    near_matches: tuple[str, ...] = ()
    """If that is one subject, those that may have been meant."""


def _set(writing: Writing, by: str, subject: str, event: str, on: date | None) -> None:
    if marks_of(writing, names.handle(writing, "subject", subject)).get(event) != on:
        known, sealed = names.register(writing, "subject", subject), SealedMark(event=event, on=on)
        part = Part(known.slot, sealed.model_dump_json().encode())
        writing.append(EventMarked(subject=known.handle, by=by), mark=part)


def refuse_conflicts(rows: Iterable[tuple[int, str, str, date | None]]) -> None:
    """Refuse two rows that give a subject's event different days. Each row has its number first."""
    seen: dict[tuple[str, str], tuple[int, date | None]] = {}
    for number, subject, event, on in rows:
        earlier, day = seen.setdefault((subject, event), (number, on))
        if day != on:
            how = "another day" if day and on else "no day" if day else "a day"
            raise InvalidInput(
                f"Row {number}: it gives {how} for the subject and event of row {earlier}. Keep one."
            )


def _warnings(reading: Reading, rows: Sequence[Mark]) -> Iterator[str]:
    used = policy_versions.in_force(reading).policy.events()
    for event in sorted({row.event for row in rows} - used):
        yield f'No rule of the policy counts from the event "{event}".{did_you_mean(event, used)}'
    # East of Greenwich it may be tomorrow already.
    if ahead := sum(row.on > day_of(reading.now + DAY) for row in rows):
        yield f"Days that are still to come: {ahead:,}."


def _apply(change: Change, marks: Sequence[tuple[str, str, date | None]]) -> Effect:
    writing = change.writing
    known = {
        subject: each.handle for subject, _, _ in marks if (each := names.find(writing, "subject", subject))
    }

    def log() -> None:
        for subject, event, on in marks:
            if subject in known or not change.dry_run:  # A dry run leaves no trace of a new name.
                _set(writing, change.by, subject, event, on)

    effect = change.make(("mark", marks), log, known.values())
    agenda.update(writing, 20 * MOST_ROWS)
    return effect


def unmark(change: Change, subject: str, event: str) -> None:
    _apply(change, [(subject, event, None)])


def mark(change: Change, sight: Sight, rows: Sequence[Mark], *, listed: bool) -> MarkCounts:
    """Rows that are `listed` come from a file or another system, and bring no erased person back."""
    writing = change.writing
    refuse_conflicts((number, row.subject, row.event, row.on) for number, row in enumerate(rows, 1))
    officer = sight.is_owner or "privacy_officer" in sight.roles
    if change.dry_run or change.expect:
        sight.require("privacy_officer")
    wanted = [
        row
        for row in rows
        if not listed
        or names.find(writing, "subject", row.subject)
        or not tombstones.stands(writing, [("subject", row.subject), ("registered", row.subject)])
    ]
    effect, warnings = (
        _apply(change, [(row.subject, row.event, row.on) for row in wanted]),
        list(_warnings(writing, rows)),
    )
    if not officer:
        return MarkCounts(marked=len(rows), erased=0, warnings=tuple(warnings))
    handles = {row.subject: names.handle(writing, "subject", row.subject) for row in wanted}
    filed = {row.subject for row in sight.limits.graph.about(handles.values())}
    if empty := tuple(subject for subject, handle in handles.items() if handle not in filed):
        warnings.append(NO_RECORDS)
    return MarkCounts(
        marked=len(wanted),
        erased=len(rows) - len(wanted),
        effect=effect,
        warnings=tuple(warnings),
        without_records=empty,
    )
