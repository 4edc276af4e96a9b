"""What an erasure would do, and what earlier ones did. Neither shows a record's text."""

from collections.abc import Sequence
from datetime import datetime

from pydantic import BaseModel, ConfigDict
from sqlalchemy import select

from attestmem.ledger.clock import from_micros
from attestmem.ledger.events.erasure import ErasureGround
from attestmem.projections.folds import names
from attestmem.projections.folds.access import grants, holds, in_force
from attestmem.projections.folds.erasures import erasures
from attestmem.projections.folds.records import by_ids
from attestmem.projections.folds.tables import RecordRow
from attestmem.projections.pages import Page, rows_after
from attestmem.projections.session import Reading
from attestmem.projections.sight import limits
from attestmem.retention.erasure.minimums import must_keep
from attestmem.retention.erasure.recipients import Recipient, recipients
from attestmem.retention.erasure.request import reach


class Preview(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    records: tuple[str, ...]
    """The ids of the records that would be erased now."""
    versions: int
    linked: int
    """How many of them were not asked for, but mention the subject or derive from an erased record."""
    within_min_keep: int
    """How many of them are younger than the policy's minimum keep time, which does not stop an erasure."""
    held: tuple[str, ...]
    """The ids of the records that would be restricted now, and erased once `holds` are released."""
    holds: tuple[str, ...]
    grants: int
    """Grants that name the subject, and would be revoked."""
    recipients: tuple[Recipient, ...]
    not_found: int
    """How many of the ids given match no record."""


class Erasure(BaseModel):
    """Once `state` is `certified`, `id` is also that of its certificate."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    id: str
    ground: ErasureGround
    state: str
    requested_at: datetime
    requested_by: str
    completed_at: datetime | None
    records_erased: int | None


def covered(reading: Reading, subject: str | None, named: Sequence[RecordRow] = ()) -> list[RecordRow]:
    """The rows that an erasure would take or wait for, without those that one under way has taken."""
    waiting = {None, *limits(reading).held_erasures}
    return [row for row in reach(reading, subject, named) if row.erasure in waiting]


def preview(reading: Reading, subject: str | None, ids: Sequence[str]) -> Preview:
    """`subject` is a handle."""
    connection, on_hold = reading.connection, limits(reading).on_hold
    named = by_ids(connection, ids)
    rows = covered(reading, subject, list(named.values()))
    keeping = on_hold & {subject, *(row.subject for row in rows)}
    going = [] if subject in on_hold else [row for row in rows if row.subject not in on_hold]
    theirs = select(grants.c.id).where(grants.c.subject == (subject or names.UNKNOWN), in_force(grants))
    active = connection.execute(select(holds).where(in_force(holds)).order_by(holds.c.began)).all()
    return Preview(
        records=tuple(row.id for row in going),
        versions=sum(row.version for row in going),
        linked=sum(row.subject != subject and row.id not in named for row in going),
        within_min_keep=sum(must_keep(reading, row) for row in going),
        held=tuple(row.id for row in rows if subject in on_hold or row.subject in on_hold),
        holds=tuple(hold.id for hold in active if hold.subject in keeping),
        grants=0 if subject in on_hold else len(connection.execute(theirs).all()),
        recipients=tuple(recipients(reading, rows, subject).values()),
        not_found=len(set(ids) - named.keys()),
    )


def logged_erasures(reading: Reading, cursor: str | None, limit: int) -> Page[Erasure]:
    rows, following = rows_after(reading, select(erasures), erasures.c.requested, cursor, limit)
    items = tuple(
        Erasure(
            id=row.id,
            ground=row.ground,
            state=row.state,
            requested_at=from_micros(row.requested_at),
            requested_by=names.principal_name(reading, row.by),
            completed_at=None if row.certified_at is None else from_micros(row.certified_at),
            records_erased=row.records,
        )
        for row in rows
    )
    return Page[Erasure](items=items, next_cursor=following)
