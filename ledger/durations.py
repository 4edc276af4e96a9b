"""Lengths of time as policies and rules spell them, and their size in seconds, in any time zone."""

import re
from datetime import date
from typing import Annotated

from pydantic import BeforeValidator

FOREVER = "forever"

_DAY = 86_400
_MOST_YEARS = 1_000
_SECONDS = {"second": 1, "minute": 60, "hour": 3_600, "day": _DAY, "week": 7 * _DAY}
_MONTHS = {"month": 1, "year": 12}
# A lone "m" is left out: it could be minutes or months.
_SHORT = {"s": "second", "sec": "second", "min": "minute", "h": "hour", "hr": "hour", "d": "day"}
_SHORT |= {"w": "week", "wk": "week", "mo": "month", "y": "year", "yr": "year"}
_FORM = re.compile(r"([0-9]{1,12})\s*([a-z]+)")


def _longest_days(months: int) -> int:
    """The most days that this many calendar months in a row can have."""
    starts = range(2000 * 12, 2004 * 12)
    days = ([date(at // 12, at % 12 + 1, 1) for at in (start, start + months)] for start in starts)
    return max((last - first).days for first, last in days)


def spell(value: object) -> str:
    text = value.strip().lower() if isinstance(value, str) else ""
    if text in (FOREVER, "never"):
        return FOREVER
    found = _FORM.fullmatch(text)
    unit = found[2] if found else ""
    unit = _SHORT.get(unit) or _SHORT.get(unit.removesuffix("s")) or unit.removesuffix("s")
    if not found or (unit not in _SECONDS and unit not in _MONTHS):
        raise ValueError('must be a whole number and a unit, in quotes, such as "30 days" or "7 years"')
    count = int(found[1])
    if (
        count * _MONTHS.get(unit, 0) > 12 * _MOST_YEARS
        or count * _SECONDS.get(unit, 0) > _MOST_YEARS * 366 * _DAY
    ):
        raise ValueError(f"is longer than the limit of {_MOST_YEARS:,} years")
    return f"{count} {unit}{'' if count == 1 else 's'}"


def seconds(duration: str) -> int:
    """Months and years count at their longest, so that nothing goes before its calendar date."""
    count, unit = duration.removesuffix("s").split()
    return (
        int(count) * _SECONDS[unit] if unit in _SECONDS else _longest_days(int(count) * _MONTHS[unit]) * _DAY
    )


def months(duration: str) -> int:
    """0 for a length in weeks or shorter units."""
    count, unit = duration.removesuffix("s").split()
    return int(count) * _MONTHS.get(unit, 0)


def limit(duration: str) -> int | None:
    return None if duration == FOREVER else seconds(duration)


def _reader(*, forever: bool, zero: bool) -> BeforeValidator:
    def read(value: object) -> str:
        duration = spell(value)
        if duration == FOREVER and not forever:
            raise ValueError(f'cannot be "{FOREVER}"; give a length of time')
        if duration.startswith("0 ") and not zero:
            raise ValueError("must be longer than zero")
        return duration

    return BeforeValidator(read)


MaxAge = Annotated[str, _reader(forever=True, zero=False)]
MinKeep = Annotated[str, _reader(forever=False, zero=True)]
Period = Annotated[str, _reader(forever=False, zero=False)]
