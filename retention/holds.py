"""Legal holds. One keeps a person's records, and those that mention them, from erasure and retention."""

from datetime import datetime

from pydantic import BaseModel, ConfigDict
from sqlalchemy import select

from attestmem.ledger.clock import from_micros
from attestmem.ledger.errors import NotFound
from attestmem.ledger.events.erasure import HoldGround, HoldPlaced, HoldReleased
from attestmem.ledger.log import END
from attestmem.ledger.sealing import new_id
from attestmem.ledger.storage.database import AnyRow
from attestmem.projections.folds import names
from attestmem.projections.folds.access import holds, in_force
from attestmem.projections.folds.people import person
from attestmem.projections.pages import Page, rows_after
from attestmem.projections.session import Reading, Writing
from attestmem.projections.sight import limits
from attestmem.retention.erasure.extent import concerning
from attestmem.retention.erasure.request import resume_unheld
from attestmem.retention.expiry.due import set_aside_expired


class Hold(BaseModel):
    """`subject` and `reason` are None once the subject is erased."""

    model_config = ConfigDict(frozen=True)

    id: str
    subject: str | None
    ground: HoldGround
    reason: str | None
    placed_at: datetime
    released_at: datetime | None
    records: int
    """How many records it keeps now."""
    too_late_for: int
    """Records of the person whose erasure is under way. A hold cannot call those back."""


def _describe(reading: Reading, row: AnyRow) -> Hold:
    subject = names.reveal(reading, row.subject)
    covers = concerning(reading, person(reading, row.subject)) if row.ended == END else []
    waiting = {None, *limits(reading).held_erasures}
    kept = sum(each.erasure in waiting for each in covers)
    return Hold(
        id=row.id,
        subject=subject,
        ground=row.ground,
        reason=subject and reading.ledger.text(reading.connection, row.began),
        placed_at=from_micros(row.began_at),
        released_at=None if row.ended_at is None else from_micros(row.ended_at),
        records=kept,
        too_late_for=len(covers) - kept,
    )


def _row(reading: Reading, hold: str) -> AnyRow:
    row = reading.connection.execute(select(holds).filter_by(id=hold)).first() if hold.isalnum() else None
    if row is None:
        raise NotFound("there is no such hold")
    return row


def place(writing: Writing, by: str, subject: str, reason: str, ground: HoldGround) -> Hold:
    known, hold = names.register(writing, "subject", subject), new_id()
    set_aside_expired(writing, by, known.handle)
    writing.append(HoldPlaced(hold=hold, subject=known.handle, ground=ground, by=by), note=known.note(reason))
    return _describe(writing, _row(writing, hold))


def release(writing: Writing, by: str, hold: str) -> Hold:
    """The erasures that it kept back start in the same commit. Releasing twice is no error."""
    if _row(writing, hold).ended == END:
        writing.append(HoldReleased(hold=hold, by=by))
        resume_unheld(writing, by)
    return _describe(writing, _row(writing, hold))


def active(reading: Reading, cursor: str | None, limit: int) -> Page[Hold]:
    rows, following = rows_after(reading, select(holds).where(in_force(holds)), holds.c.began, cursor, limit)
    return Page[Hold](items=tuple(_describe(reading, row) for row in rows), next_cursor=following)
