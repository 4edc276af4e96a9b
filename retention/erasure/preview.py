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
from attestmem.projections.folds.people import person
from attestmem.projections.folds.records import by_ids
from attestmem.projections.pages import Page, rows_after
from attestmem.projections.session import Reading
from attestmem.projections.sight import limits
from attestmem.retention.erasure.extent import covered, in_scope, own_principals
from attestmem.retention.erasure.recipients import Recipient, recipients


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
    """Grants on the person's subjects or to their `principals`, which would be revoked."""
    recipients: tuple[Recipient, ...]
    not_found: int
    """How many of the ids given match no record."""
    subjects: tuple[str, ...] = ()
    """The person's subjects, if the store knows the one that was given."""
    principals: tuple[str, ...] = ()
    """The principals that are this person. They would lose their access, and get a pseudonym."""
    near_matches: tuple[str, ...] = ()
    """If the subject has no records, the subjects that may have been meant."""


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


def preview(reading: Reading, subject: str | None, scope: str | None, ids: Sequence[str]) -> Preview:
    """`subject` and `scope` are names."""
    connection, now = reading.connection, limits(reading)
    known = None if subject is None else names.find(reading, "subject", subject)
    subjects = person(reading, known.handle) if known else []
    # Only the erasure of a whole person takes their names and their access.
    whole = subjects if scope is None else []
    principals = own_principals(reading, whole)
    asked = set(ids)
    named = by_ids(connection, ids if subject is None or scope is None else in_scope(reading, subject, scope))
    rows, waits = covered(reading, whole, named.values()), not now.on_hold.isdisjoint(whole)
    going = [] if waits else [row for row in rows if not now.holds(row)]
    concerned = now.on_hold.intersection(
        [*whole, *(each for row in rows for each in (row.subject, *row.mentions.split()))]
    )
    keeping = {each for held in concerned for each in person(reading, held)}
    theirs = select(grants.c.id).where(grants.c.subject.in_(whole) | grants.c.principal.in_(principals))
    active = connection.execute(select(holds).where(in_force(holds)).order_by(holds.c.began)).all()
    return Preview(
        records=tuple(row.id for row in going),
        versions=sum(row.version for row in going),
        linked=sum(row.subject not in subjects and row.id not in asked for row in going),
        within_min_keep=sum(now.within_min_keep(row, reading.now) for row in going),
        held=tuple(row.id for row in rows if waits or now.holds(row)),
        holds=tuple(hold.id for hold in active if hold.subject in keeping),
        grants=0 if waits else len(connection.execute(theirs.where(in_force(grants))).all()),
        recipients=tuple(recipients(reading, rows, whole).values()),
        not_found=len(asked - named.keys()),
        subjects=tuple(name for each in subjects if (name := names.reveal(reading, each))),
        principals=tuple(principals.values()),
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
