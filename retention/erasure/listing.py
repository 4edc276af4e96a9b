"""Entering what retention destroys in the destruction register, while its dates can still be read."""

from collections.abc import Sequence

from sqlalchemy import select

from attestmem.access.schedules.deadline import day_of
from attestmem.access.schedules.timetable import Timetable
from attestmem.ledger.events.schedules import DestructionListed
from attestmem.projections import settings
from attestmem.projections.session import Writing
from attestmem.projections.tables.erasures import erasures
from attestmem.projections.tables.record_tables import RecordRow


def list_destruction(writing: Writing, erasure: str, rows: Sequence[RecordRow]) -> None:
    # A restore or a repair starts an erasure again.
    requested = writing.connection.execute(select(erasures.c.requested).filter_by(id=erasure)).scalar_one()
    writing.flush()
    earlier = writing.ledger.entries(writing.connection, requested, types=[DestructionListed])
    if any(entry.event.erasure == erasure for entry in earlier):
        return
    policy = settings.policy(writing)
    timetable = Timetable(writing, policy)
    for scope in sorted({row.scope for row in rows}):
        theirs = [row for row in rows if row.scope == scope]
        days = [day_of(timetable.occurred(row).claimed) for row in theirs]
        months = [day.year * 100 + day.month for day in days]
        approvers = {term.approver for term in map(timetable.term, theirs) if term and term.approver}
        event = DestructionListed(
            erasure=erasure,
            scope=scope,
            policy=policy.version,
            records=len(theirs),
            first_month=min(months),
            last_month=max(months),
            approvers=tuple(sorted(approvers)),
        )
        writing.append(event)
