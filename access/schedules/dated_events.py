"""The dated events of a subject, such as `born`. They are sealed under the subject's key, and go with it."""

import re
import unicodedata
from datetime import date

from pydantic import BaseModel
from sqlalchemy import bindparam, select

from attestmem.ledger.log import END
from attestmem.ledger.storage.prepared import Prepared
from attestmem.projections.session import Reading, Writing
from attestmem.projections.tables.schedules import marks

_POSITIONS = Prepared(
    select(marks.c.position).where(
        marks.c.subject == bindparam("subject"), marks.c.position < bindparam("at")
    )
)


def event_code(value: str) -> str:
    code = unicodedata.normalize("NFC", value)
    if not re.fullmatch(r"[\w.-]{1,64}", code):
        raise ValueError("must name an event with up to 64 letters, digits, dots, hyphens or underscores")
    return code


class SealedMark(BaseModel):
    """Without a date, it takes an earlier mark back."""

    event: str
    on: date | None


def marks_of(reading: Reading, subject: str, at: int = END) -> dict[str, date]:
    """The date of each event as it was last marked before the position `at`. `subject` is a handle."""
    positions = [position for (position,) in _POSITIONS.tuples(reading.connection, subject=subject, at=at)]
    if positions and isinstance(reading, Writing):
        reading.flush()
    sealed = sorted(reading.ledger.parts(reading.connection, "mark", positions).items())
    latest = {mark.event: mark.on for mark in (SealedMark.model_validate_json(data) for _, data in sealed)}
    return {event: on for event, on in latest.items() if on}
