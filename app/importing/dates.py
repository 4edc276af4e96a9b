"""Dates and times as files spell them. A value with two readings is never guessed at.

As in `values`, a message says what is wrong with the value and leaves the row to the caller.
"""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

from attestmem.ledger.errors import InvalidInput

DATE_ORDERS = ("dmy", "mdy", "ymd")

_MONTH_NAMES = (
    "january januar janvier enero",
    "february februar février febrero",
    "march märz mrz mars marzo",
    "april avril abril",
    "may mai mayo",
    "june juni juin junio",
    "july juli juillet julio",
    "august août agosto",
    "september septembre septiembre",
    "october oktober octobre octubre",
    "november novembre noviembre",
    "december dezember décembre diciembre",
)
_OFFSET = re.compile(r"(?:utc|gmt)?([+-])(\d\d?)(?::?([0-5]\d))?")
_CLOCK = re.compile(
    r"(?:(?<=\d)t|(?<![\d:+]))(?P<hour>\d\d?)"
    r"(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?|(?= ?[ap]\.?m\b))"
    r" ?(?:(?P<half>[ap])\.?m\b\.?)?"
    r" ?(?P<zone>(?:utc|gmt)? ?[+-]\d\d?(?::?\d\d)?|z\b|utc\b|gmt\b)?"
)
_FILLER = re.compile(
    r"\b(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?|at|on|of|de|uhr)\b"
    r"|(?<=\d)(?:st|nd|rd|th|er)\b|[年月日년월일]"
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d.*)?|\d{8}(?:T\d{4}.*)?")
_SERIAL = re.compile(r"[1-7]\d{4}(?:[.,]\d+)?")
_UNIX = re.compile(r"\d{9,10}(?:\.\d+)?|(?P<milliseconds>\d{13})(?:\.0)?")
_NOT_A_DATE = "is not a date that can be read. Write it like 2024-03-25 or 2024-03-25T14:30:00+01:00"


class AmbiguousDate(InvalidInput):
    """The rest of the column may settle it."""


def parse_zone(name: str) -> tzinfo:
    """A zone from `UTC`, `+05:30` or `Europe/Berlin`."""
    spelling = name.lower().replace(" ", "")
    if spelling in ("z", "utc", "gmt"):
        return UTC
    try:
        if offset := _OFFSET.fullmatch(spelling):
            size = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
            return timezone(-size if offset[1] == "-" else size)
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise InvalidInput(
            "--timezone must be a zone such as Europe/Berlin, or an offset such as +01:00."
        ) from None


class DateColumn:
    """Reads the values of one column, and learns from each which orders of day and month remain possible."""

    def __init__(self, order: str | None, zone: tzinfo) -> None:
        self._orders = {order} if order else set(DATE_ORDERS)
        self._stated = order
        self._zone = zone

    def read(self, value: Any) -> datetime:
        """The instant, in UTC."""
        if not isinstance(value, str | int | float) or len(str(value)) > 100:
            raise InvalidInput(_NOT_A_DATE)
        spelling = " ".join(unicodedata.normalize("NFKC", str(value)).replace("−", "-").split())
        try:
            moment = self._parse(spelling)
            return (moment if moment.tzinfo else self._place(moment)).astimezone(UTC)
        except InvalidInput:
            raise
        except (ValueError, OverflowError):
            raise InvalidInput(_NOT_A_DATE) from None

    def _parse(self, spelling: str) -> datetime:
        if _ISO.fullmatch(spelling):
            with suppress(ValueError):
                return datetime.fromisoformat(spelling)
        if re.fullmatch(r"\d{14}", spelling):
            return datetime.fromisoformat(f"{spelling[:8]}T{spelling[8:]}")
        if _SERIAL.fullmatch(spelling):
            seconds = round(float(spelling.replace(",", ".")) * 86_400)
            return datetime.combine(date(1899, 12, 30), time()) + timedelta(seconds=seconds)
        if unix := _UNIX.fullmatch(spelling):
            return datetime.fromtimestamp(float(spelling) / (1000 if unix["milliseconds"] else 1), UTC)
        spelling = spelling.lower()
        clock = _CLOCK.search(spelling)
        if clock is None:
            return datetime.combine(self._day(spelling), time())
        after = spelling[clock.end() :]
        if re.fullmatch(r" ?(?!uhr)[a-z]{2,4}t", after):
            raise InvalidInput(
                "names its time zone by an abbreviation, and those are ambiguous. "
                "Write an offset such as -05:00, or remove it and pass --timezone"
            )
        if clock["zone"]:
            after = re.sub(r"\(.*\)$", "", after)
        return datetime.combine(self._day(f"{spelling[: clock.start()]} {after}"), _time(clock))

    def _day(self, spelling: str) -> date:
        parts = re.findall(r"\d+|[^\d\s,./-]+", _FILLER.sub(" ", spelling))
        if len(parts) != 3:
            raise InvalidInput(_NOT_A_DATE)
        words = [place for place, part in enumerate(parts) if not part.isdecimal()]
        if words or len(parts[0]) == 4:
            return self._spelled_day(parts, words)
        readings = {order: day for order in DATE_ORDERS if (day := _reading(parts, order))}
        if not readings:
            raise InvalidInput("is not a day in the calendar")
        possible = self._orders & readings.keys()
        if not possible and self._stated:
            raise InvalidInput(f"is not a day in the calendar under --date-order {self._stated}")
        if not possible:
            raise InvalidInput("has its day and month in another order than earlier rows. Use one order")
        self._orders = possible
        if len({readings[order] for order in possible}) > 1:
            choices = " or ".join(f"--date-order {order}" for order in sorted(possible))
            raise AmbiguousDate(
                f"is ambiguous, as no date in the column shows which number is the day. Pass {choices}"
            )
        return readings[min(possible)]

    def _spelled_day(self, parts: list[str], words: list[int]) -> date:
        """A date whose order shows, by a month's name or by a leading year."""
        if len(parts[0]) == 4 and parts[0].isdecimal():
            order = "ymd"
        elif words == [0]:
            order = "mdy"
        else:
            order = "ymd" if self._stated == "ymd" and len(parts[2]) < 4 else "dmy"
        if words:
            if words != [order.index("m")]:
                raise InvalidInput(_NOT_A_DATE)
            parts[words[0]] = str(_month(parts[words[0]]))
        day = _reading(parts, order)
        if day is None:
            raise InvalidInput("is not a day in the calendar")
        return day

    def _place(self, moment: datetime) -> datetime:
        placed = moment.replace(tzinfo=self._zone)
        # Some zones change their clocks at midnight, and a bare date means no more than that day.
        if placed.utcoffset() != placed.replace(fold=1).utcoffset() and moment.time() != time():
            raise InvalidInput(
                "is a time that the change of clocks in --timezone skips or repeats. "
                "Add its offset, such as +01:00, or pass an offset as --timezone"
            )
        return placed


def _month(word: str) -> int:
    months = [
        number
        for number, names in enumerate(_MONTH_NAMES, 1)
        if len(word) >= 3 and any(name.startswith(word) for name in names.split())
    ]
    if len(months) != 1:
        raise InvalidInput(_NOT_A_DATE)
    return months[0]


def _reading(parts: list[str], order: str) -> date | None:
    year, month, day = (parts[order.index(letter)] for letter in "ymd")
    if len(year) not in (2, 4) or len(month) > 2 or len(day) > 2:
        return None
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
    try:
        return date(century + int(year), int(month), int(day))
    except ValueError:
        return None


def _time(clock: re.Match[str]) -> time:
    hour = int(clock["hour"])
    if clock["half"]:
        if not 1 <= hour <= 12:
            raise InvalidInput(_NOT_A_DATE)
        hour = hour % 12 + (12 if clock["half"] == "p" else 0)
    try:
        zone = parse_zone(clock["zone"]) if clock["zone"] else None
    except InvalidInput:
        raise InvalidInput(_NOT_A_DATE) from None
    microsecond = int((clock["fraction"] or "").ljust(6, "0")[:6])
    return time(hour, int(clock["minute"] or 0), int(clock["second"] or 0), microsecond, zone)
