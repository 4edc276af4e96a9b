"""The deadlines of GDPR Article 12(3), in whole days of UTC."""

import calendar
from datetime import UTC, date, datetime

from attestmem.ledger.clock import DAY, from_micros, to_micros

MOST_EXTRA_MONTHS = 2


def due_on(received: date, extra_months: int = 0) -> date:
    """The same day of a later month, or that month's last day if it is shorter. Weekends add nothing."""
    year, month = divmod(received.year * 12 + received.month + extra_months, 12)
    return date(year, month + 1, min(received.day, calendar.monthrange(year, month + 1)[1]))


def start_of(day: date) -> int:
    return to_micros(datetime(day.year, day.month, day.day, tzinfo=UTC))


def end_of(day: date) -> int:
    return start_of(day) + DAY


def day_of(time: int) -> date:
    return from_micros(time).date()


def read_day(value: object) -> date:
    """A time stands for the day that it names in its own zone, which is the day on the officer's calendar."""
    if isinstance(value, str):
        try:
            value = datetime.fromisoformat(value.strip())
        except ValueError:
            value = None
    if not isinstance(value, date):
        raise ValueError("must be an ISO 8601 date, such as 2026-01-31")
    return value.date() if isinstance(value, datetime) else value
