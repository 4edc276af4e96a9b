"""Marking the dated events of a subject that schedules count from."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import UTC, date, datetime
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from attestmem.access.schedules import agenda
from attestmem.access.schedules.dated_events import SealedMark, marks_of
from attestmem.inputs.arguments import Name
from attestmem.ledger.events.schedules import EventMarked
from attestmem.ledger.frozen import Frozen
from attestmem.ledger.log import Part
from attestmem.projections import tombstones
from attestmem.projections.session import Writing
from attestmem.projections.tables import names

MOST_ROWS = 1_000


def event_code(value: str) -> str:
    code = unicodedata.normalize("NFC", value)
    if not re.fullmatch(r"[\w.-]{1,64}", code):
        raise ValueError("must name an event with up to 64 letters, digits, dots, hyphens or underscores")
    return code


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
EventCode = Annotated[str, Field(strict=True), AfterValidator(event_code)]


class Mark(Frozen, extra="forbid", hide_input_in_errors=True, defer_build=True):
    """The arguments of `retention.mark`, as one row of a list."""

    subject: Name
    event: EventCode
    on: Day


Marks = Annotated[Sequence[Mark], Field(max_length=MOST_ROWS)]


class MarkCounts(Frozen, defer_build=True):
    """`marked` includes the rows that changed nothing. `erased` counts those left out."""

    marked: int
    erased: int


def _set(writing: Writing, by: str, subject: str, event: str, on: date | None) -> None:
    if marks_of(writing, names.handle(writing, "subject", subject)).get(event) != on:
        known, sealed = names.register(writing, "subject", subject), SealedMark(event=event, on=on)
        part = Part(known.slot, sealed.model_dump_json().encode())
        writing.append(EventMarked(subject=known.handle, by=by), mark=part)


def mark(writing: Writing, by: str, subject: str, event: str, on: date | None) -> None:
    """Without a date, the mark is taken back."""
    _set(writing, by, subject, event, on)
    agenda.update(writing, MOST_ROWS)


def mark_listed(writing: Writing, by: str, rows: Sequence[Mark]) -> MarkCounts:
    """The rows come from a file or another system, and bring no erased person back."""
    wanted = [
        row
        for row in rows
        if names.find(writing, "subject", row.subject)
        or not tombstones.stands(writing, [("subject", row.subject), ("registered", row.subject)])
    ]
    for row in wanted:
        _set(writing, by, row.subject, row.event, row.on)
    agenda.update(writing, 20 * MOST_ROWS)
    return MarkCounts(marked=len(wanted), erased=len(rows) - len(wanted))
