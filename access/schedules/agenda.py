"""Which records may be due by some time, found without unsealing the dates of all the others.

The agenda holds, for each record under a schedule, a time before which it cannot fall due and one before
which it cannot end. It only narrows the search, and the timetable decides. A record that it lacks, as after a
replay, is always a candidate. A due date can give away a birthday, so only its year is kept until that year
begins, and then its month until that month begins.
"""

from typing import Literal

from sqlalchemy import ColumnElement, and_, bindparam, func, select

from attestmem.access.schedules.deadline import UNDATED, day_of, start_of
from attestmem.access.schedules.timetable import Timetable
from attestmem.ledger.clock import SECOND
from attestmem.ledger.events.settings import RetentionPolicySet
from attestmem.ledger.log import END
from attestmem.ledger.storage.prepared import Prepared, among
from attestmem.projections import settings
from attestmem.projections.session import Writing
from attestmem.projections.tables.record_tables import RecordRow, records
from attestmem.projections.tables.schedules import STALE, agenda, agenda_end, scopes

_PAST = 0

_UNLISTED = records.c.created >= select(func.coalesce(func.max(agenda_end.c.position), 0)).scalar_subquery()
_NEW = Prepared(select(records).where(_UNLISTED).order_by(records.c.created).limit(bindparam("most")))
_REACHED = Prepared(
    select(records)
    .join(agenda, agenda.c.created == records.c.created)
    .where(agenda.c.due.between(bindparam("first"), bindparam("now")))
    .limit(bindparam("most"))
)
_DROP = Prepared(agenda.delete().where(among(agenda.c.created, "created")))
_ENTER = Prepared(agenda.insert())
_DROP_END, _SET_END = Prepared(agenda_end.delete()), Prepared(agenda_end.insert())


def candidates(
    policy: RetentionPolicySet, column: Literal["due", "ends"], by: int
) -> list[ColumnElement[bool]]:
    """Conditions, each fit for an index, that match at least the records that are due, or end, by a time."""
    unnamed = select(scopes.c.handle).where(scopes.c.handle.not_in(policy.scope_max_age))
    ages: list[tuple[ColumnElement[bool], int | None]] = [
        (records.c.scope.in_(unnamed), None if policy.schedule else policy.max_age),
        *(
            (records.c.scope == scope, age)
            for scope, age in policy.scope_max_age.items()
            if not policy.schedule_of(scope)
        ),
    ]
    found = [and_(scope, records.c.created_at <= by - age * SECOND) for scope, age in ages if age is not None]
    return [*found, _UNLISTED, _listed(agenda.c[column] <= by)] if policy.has_schedules else found


def undated() -> list[ColumnElement[bool]]:
    """Conditions that match at least the records whose event has not happened."""
    return [_UNLISTED, _listed(agenda.c.due.in_((STALE, UNDATED)))]


def _listed(which: ColumnElement[bool]) -> ColumnElement[bool]:
    return records.c.created.in_(select(agenda.c.created).where(which))


def blurred(moment: int, now: int) -> int:
    """The start of the moment's year if that is still to come, or else of its month, or else the moment."""
    if moment >= UNDATED:
        return moment
    if moment <= now:
        return _PAST
    day = day_of(moment)
    starts = (start_of(day.replace(month=1, day=1)), start_of(day.replace(day=1)), moment)
    return next(start for start in starts if start > now)


def update(writing: Writing, most: int = END, timetable: Timetable | None = None) -> None:
    """Enter new records, and those whose entry was voided or reached.

    A write does up to `most` of each. Without that limit, those that were due before are looked at as well.
    """
    policy, connection, now = settings.policy(writing), writing.connection, writing.now
    if not policy.has_schedules:
        return
    new = list(map(RecordRow._make, _NEW.tuples(connection, most=most)))
    reached = _REACHED.tuples(connection, first=_PAST if most == END else STALE, now=now, most=most)
    again, timetable = list(map(RecordRow._make, reached)), timetable or Timetable(writing, policy)
    if again:
        _DROP.run(connection, created=[row.created for row in again])
    entries = [
        {
            "created": row.created,
            "subject": row.subject,
            "due": blurred(term.due, now),
            "ends": blurred(term.ends, now),
        }
        for row in (*again, *new)
        if (term := timetable.term(row))
    ]
    _ENTER.run_each(connection, entries)
    if new:
        _DROP_END.run(connection)
        _SET_END.run(connection, position=new[-1].created + 1)
