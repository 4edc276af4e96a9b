"""How recalls ended, day by day."""

from collections import defaultdict
from datetime import date, datetime
from typing import Any

from sqlalchemy import case, func, literal, select

from attestmem.audit.trail.filters import Filter, principal_handle
from attestmem.ledger.clock import DAY, from_micros
from attestmem.ledger.errors import NotFound
from attestmem.ledger.frozen import Frozen
from attestmem.ledger.storage.schema import Number
from attestmem.projections.session import Reading
from attestmem.projections.tables import names


class DayOfRecalls(Frozen, defer_build=True):
    """`endings` counts the recalls of a day in UTC by their outcome, or for `no_match` by its true cause."""

    day: date
    endings: dict[str, int]
    trials: int = 0
    """Recalls that an owner tried out in the console. They are not among the `endings`."""


def by_day(
    reading: Reading, principal: str | None, since: datetime | None, until: datetime | None
) -> list[DayOfRecalls]:
    if principal and principal_handle(reading, principal) == names.UNKNOWN:
        raise NotFound("the log knows no such principal")
    wanted = Filter(principal=principal, operation="recall", since=since, until=until)
    recalls = wanted.query(reading).subquery().c
    number = (recalls.time // literal(DAY, Number)).label("day")
    ending = case((recalls.tried_by.is_(None), func.coalesce(recalls.cause, recalls.outcome))).label("ending")
    counted = select(number, ending, func.count()).group_by("day", "ending").order_by("day", "ending")
    days: defaultdict[int, dict[Any, int]] = defaultdict(dict)
    for day, how, count in reading.connection.execute(counted):
        days[day][how] = count
    return [
        DayOfRecalls(day=from_micros(day * DAY).date(), trials=each.pop(None, 0), endings=each)
        for day, each in days.items()
    ]
