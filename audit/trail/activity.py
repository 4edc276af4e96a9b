"""How recalls ended, day by day."""

from collections import defaultdict
from datetime import date, datetime

from sqlalchemy import func, literal, select

from attestmem.audit.trail.filters import Filter
from attestmem.ledger.clock import DAY, from_micros
from attestmem.ledger.frozen import Frozen
from attestmem.ledger.storage.schema import Number
from attestmem.projections.session import Reading


class DayOfRecalls(Frozen, defer_build=True):
    """`endings` counts the recalls of a day in UTC by their outcome, or for `no_match` by its true cause."""

    day: date
    endings: dict[str, int]


def by_day(
    reading: Reading, principal: str | None, since: datetime | None, until: datetime | None
) -> list[DayOfRecalls]:
    wanted = Filter(principal=principal, operation="recall", since=since, until=until)
    recalls = wanted.query(reading).subquery().c
    number = (recalls.time // literal(DAY, Number)).label("day")
    ending = func.coalesce(recalls.cause, recalls.outcome).label("ending")
    counted = select(number, ending, func.count()).group_by("day", "ending").order_by("day", "ending")
    days: defaultdict[int, dict[str, int]] = defaultdict(dict)
    for day, how, count in reading.connection.execute(counted):
        days[day][how] = count
    return [DayOfRecalls(day=from_micros(day * DAY).date(), endings=each) for day, each in days.items()]
