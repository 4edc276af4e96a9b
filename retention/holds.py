"""Legal holds. One keeps a person's records, or some of them, from erasure and retention.

A hold gives agents nothing back. So each record that has ended when a hold is placed on it, or when a link
brings it under a hold on a person or a scope, is withdrawn into an erasure by retention, which waits.
"""

from collections.abc import Sequence
from datetime import date, datetime
from functools import partial

from sqlalchemy import select

from attestmem.access.schedules.deadline import after, day_of
from attestmem.access.sight import limits
from attestmem.ledger.clock import from_micros
from attestmem.ledger.errors import InvalidInput, NotFound
from attestmem.ledger.events.erasure import HoldGround, HoldPlaced, HoldReleased
from attestmem.ledger.frozen import Frozen
from attestmem.ledger.log import END
from attestmem.ledger.sealing import new_id
from attestmem.ledger.storage.database import AnyRow
from attestmem.projections.session import Reading, Writing
from attestmem.projections.tables import names
from attestmem.projections.tables.access import holds, in_force
from attestmem.projections.tables.people import person
from attestmem.projections.tables.record_tables import RecordRow
from attestmem.projections.tables.records import by_ids
from attestmem.records.pages import Page, rows_after
from attestmem.retention.erasure.effect import Effect
from attestmem.retention.erasure.extent import concerning
from attestmem.retention.expiry.changes import Change
from attestmem.retention.expiry.due import set_aside_expired
from attestmem.retention.misses import miss


class Hold(Frozen):
    """`subject` and `reason` are None once the subject is erased."""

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
    scope: str | None = None
    named: tuple[str, ...] = ()
    """The ids that it was placed on. With neither these nor a scope, it is on the whole person."""
    review_on: date | None = None
    """From then on the report asks for a decision. The hold does not end by itself."""
    erases: tuple[str, ...] = ()
    """From `release`: the ids of the records that waiting erasures take."""
    expires: int = 0
    """From `release`: how many more are past their age, and go in the next sweep."""
    effect: Effect | None = None
    """From `release`: all that it does."""
    warning: str | None = None
    """Set if the store has no record of the person, or none in the scope. It holds those that come later."""
    near_matches: tuple[str, ...] = ()
    """From `hold`, if the person has no record: the subjects that may have been meant."""


def _covered(reading: Reading, row: AnyRow) -> list[RecordRow]:
    if row.records:
        return list(by_ids(reading.connection, row.records.split()).values())
    return [
        each for each in concerning(reading, person(reading, row.subject)) if row.scope in (None, each.scope)
    ]


def _describe(reading: Reading, row: AnyRow) -> Hold:
    subject = names.reveal(reading, row.subject)
    covers = _covered(reading, row) if row.ended == END else []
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
        scope=row.scope and names.reveal(reading, row.scope),
        named=row.records.split(),
        review_on=row.review_on and date.fromordinal(row.review_on),
        warning=miss(reading, row.subject, row.scope) if row.ended == END and not covers else None,
    )


def _row(reading: Reading, hold: str) -> AnyRow:
    row = reading.connection.execute(select(holds).filter_by(id=hold)).first() if hold.isalnum() else None
    if row is None:
        raise NotFound("there is no such hold")
    return row


def _whose(reading: Reading, subject: str | None, ids: Sequence[str]) -> str:
    """The name of the subject that the named records concern."""
    rows = list(by_ids(reading.connection, ids).values())
    if len(rows) < len(set(ids)):
        raise NotFound("a record in records was not found")
    if (name := subject or (names.reveal(reading, rows[0].subject) if rows else None)) is None:
        raise InvalidInput("give the subject whose records are to be held")
    if rows and not set(rows).issubset(
        concerning(reading, person(reading, names.handle(reading, "subject", name)))
    ):
        raise InvalidInput("the records of one hold must be about one person, or mention them")
    return name


def place(
    writing: Writing,
    by: str,
    subject: str | None,
    reason: str,
    ground: HoldGround,
    scope: str | None,
    ids: Sequence[str],
    review_on: date | None,
) -> Hold:
    """`subject` and `scope` are names."""
    if scope is not None and ids:
        raise InvalidInput("give either scope or records, not both")
    known = names.register(writing, "subject", _whose(writing, subject, ids))
    event = HoldPlaced(
        hold=new_id(),
        subject=known.handle,
        ground=ground,
        by=by,
        scope=scope and names.register(writing, "scope", scope).handle,
        records=tuple(dict.fromkeys(ids)),
        review_on=(review_on or day_of(after(writing.now, "1 year"))).toordinal(),
    )
    named = set(ids)
    set_aside_expired(
        writing, by, known.handle, lambda row: row.id in named if named else event.scope in (None, row.scope)
    )
    writing.append(event, note=known.note(reason))
    return _describe(writing, _row(writing, event.hold))


def release(change: Change, hold: str) -> Hold:
    """The erasures that it kept back start in the same commit. Releasing twice is no error."""
    writing = change.writing
    standing = _describe(writing, _row(writing, hold))
    if standing.released_at:
        return standing.model_copy(update={"effect": Effect()})
    log = partial(writing.append, HoldReleased(hold=hold, by=change.by))
    effect = change.make(("release", hold), log, destroys=True)
    shown = standing if change.dry_run else _describe(writing, _row(writing, hold))
    return shown.model_copy(
        update={"erases": effect.erased, "expires": len(effect.expiring), "effect": effect}
    )


def active(reading: Reading, subject: str | None, cursor: str | None, limit: int) -> Page[Hold]:
    wanted = select(holds).where(in_force(holds))
    if subject is not None:
        wanted = wanted.where(holds.c.subject.in_(person(reading, names.handle(reading, "subject", subject))))
    rows, following = rows_after(reading, wanted, holds.c.began, cursor, limit)
    return Page[Hold](items=tuple(_describe(reading, row) for row in rows), next_cursor=following)
