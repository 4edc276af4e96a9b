"""The moment at which a schedule makes a record due. Pure functions, on the calendar of UTC."""

from calendar import monthrange
from collections.abc import Mapping
from datetime import MAXYEAR, UTC, date, datetime, time
from typing import NamedTuple

from attestmem.ledger.clock import DAY, SECOND, from_micros, to_micros
from attestmem.ledger.durations import months, seconds
from attestmem.ledger.events.settings import Rule, Schedule
from attestmem.ledger.log import END

NEVER = END
UNDATED = END - 1
"""The deadline of a record whose event has not happened."""

EVENT = "event:"
_LAST = to_micros(datetime.max.replace(tzinfo=UTC))


class Deadline(NamedTuple):
    due: int
    least: int
    """Until when the record must be kept."""
    rule: Rule | None
    """The rule that ends last."""


def start_of(day: date) -> int:
    return to_micros(datetime.combine(day, time.min, UTC))


def end_of(day: date) -> int:
    return start_of(day) + DAY - 1


def day_of(moment: int) -> date:
    return from_micros(moment).date()


def after(start: int, length: str) -> int:
    """Days and longer units count from the day of `start` to a midnight, and shorter ones exactly.

    A day that the last month lacks, such as 29 February, becomes the first of the next month.
    """
    if count := months(length):
        first = day_of(start)
        year, month = divmod(first.year * 12 + first.month - 1 + count, 12)
        if year > MAXYEAR:
            return NEVER
        days = min(first.day - 1, monthrange(year, month + 1)[1])
        return start_of(date(year, month + 1, 1)) + days * DAY
    whole_days = length.split()[1].startswith(("day", "week"))
    end = (start // DAY * DAY if whole_days else start) + seconds(length) * SECOND
    return end if end <= _LAST else NEVER


def _end(schedule: Schedule, rule: Rule, starts: Mapping[str, int]) -> int:
    if rule.start not in starts:
        return UNDATED
    end = after(starts[rule.start], rule.length)
    return end_of(date(day_of(end).year, 12, 31)) if schedule.year_end and end != NEVER else end


def deadline(schedule: Schedule, starts: Mapping[str, int]) -> Deadline:
    """`starts` has the moment of each start that is known, by the name that rules give it."""
    ends = {rule: _end(schedule, rule, starts) for rule in schedule.rules}
    least = max((end for rule, end in ends.items() if rule.minimum), default=0)
    if schedule.forever:
        return Deadline(NEVER, least, None)
    last = max(ends, key=ends.__getitem__)
    return Deadline(ends[last], least, last)
