"""Dates and times as files spell them. A value with two readings is never guessed at.

As in `values`, a message says what is wrong with the value and leaves the row to the caller.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import cache, lru_cache, partial
from typing import Any
from zoneinfo import ZoneInfo

from babel.dates import get_month_names
from dateutil import parser

from attestmem.ledger.errors import InvalidInput

DATE_ORDERS = ("dmy", "mdy", "ymd")
UNIX = "unix"

_OFFSET = re.compile(r"(?:utc|gmt)?([+-])(\d\d?)(?::?([0-5]\d))?")
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d.*)?|\d{8}(?:T\d{4}.*)?")
_SERIAL = re.compile(r"[1-7]\d{4}(?:[.,]\d+)?")
_UNIX = re.compile(r"\d{9,10}(?:\.\d+)?|(?P<milliseconds>\d{13})(?:\.0)?")
_NUMERIC_DAY = re.compile(r"(?<![\d:+])(\d{4}|\d\d?)[-./, 年년]+(\d\d?)[-./, 月월]+(\d{4}|\d\d?)(?![\d:])\.?")
# dateutil reads GMT+1 as POSIX does, an hour behind. JavaScript, which adds the zone's name, means ahead.
_ZONE_NAME = re.compile(r"(?:UTC|GMT) ?(?=[+-])|(?:(?<=[+-]\d{4})|(?<=[+-]\d\d:\d\d)) ?\(.*\)$")
_WORD = re.compile(r"[AP]\.M\b\.?|[^\W\d]+")
_NOT_A_DATE = "is not a date that can be read. Write it like 2024-03-25 or 2024-03-25T14:30:00+01:00"


class _Words(parser.parserinfo):
    """Adds German, French and Spanish, where any three or more letters that begin one month name it."""

    JUMP = [*parser.parserinfo.JUMP, "de", "er", "uhr", "tues", "thur", "thurs", "日", "일"]  # noqa: RUF012

    def __init__(self) -> None:
        super().__init__()
        months = defaultdict(set, mrz={3})
        for language in ("en", "de", "fr", "es"):
            for month, name in get_month_names(locale=language).items():
                for length in range(3, len(name) + 1):
                    months[name[:length].lower()].add(month)
        self._beginnings = {start: min(found) for start, found in months.items() if len(found) == 1}

    def month(self, name: str) -> int | None:
        return self._beginnings.get(name.lower())

    def plain(self, word: re.Match[str]) -> str:
        """After a time, dateutil would take a filler or the end of A.M. for a zone."""
        return " " if self.jump(word[0]) else word[0].replace(".", "")

    def convertyear(self, year: int, century_specified: bool = False) -> int:
        return year if century_specified or year > 99 else year + (1900 if year >= 69 else 2000)


_words = cache(_Words)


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

    def __init__(self, order: str | None, zone: tzinfo, possible: Sequence[str] = DATE_ORDERS) -> None:
        self._orders = {order} if order in DATE_ORDERS else set(possible)
        self._stated = order
        self._zone = zone
        self._words = _words()
        # A column repeats its dates, and each row is read several times.
        self._parsed = lru_cache(4096)(self._parse)

    def read(self, value: Any) -> datetime:
        """The instant, in UTC."""
        if not isinstance(value, str | int | float) or len(str(value)) > 100:
            raise InvalidInput(_NOT_A_DATE)
        spelling = " ".join(unicodedata.normalize("NFKC", str(value)).replace("−", "-").split())
        try:
            moment = self._parsed(spelling)
            return (moment if moment.tzinfo else self._place(moment)).astimezone(UTC)
        except InvalidInput:
            raise
        except (ValueError, OverflowError):
            raise InvalidInput(_NOT_A_DATE) from None

    def _parse(self, spelling: str) -> datetime:
        if _ISO.fullmatch(spelling):
            with suppress(ValueError):
                return datetime.fromisoformat(spelling)
        if _SERIAL.fullmatch(spelling):
            seconds = round(float(spelling.replace(",", ".")) * 86_400)
            return datetime.combine(date(1899, 12, 30), time()) + timedelta(seconds=seconds)
        if packed := self._packed(spelling):
            return packed
        if unix := _UNIX.fullmatch(spelling):
            return datetime.fromtimestamp(float(spelling) / (1000 if unix["milliseconds"] else 1), UTC)
        spelling = _WORD.sub(self._words.plain, _ZONE_NAME.sub(" ", spelling.upper()))
        # The order of numbers is settled here, since dateutil falls back on another without a word.
        if numbers := _NUMERIC_DAY.search(spelling):
            spelling = f"{self._day(numbers.groups())} {spelling.replace(numbers[0], ' ', 1)}"
        elif not any(map(self._words.month, _WORD.findall(spelling))) or re.search(r" \d+\.\d", spelling):
            raise InvalidInput(_NOT_A_DATE)
        parse = partial(parser.parse, spelling, self._words, tzinfos=_zone, yearfirst=self._stated == "ymd")
        moment = parse(default=datetime.combine(date.min, time()))
        # It also takes any part that is missing from the default, so another default must change nothing.
        if not numbers and moment != parse(default=datetime.combine(date.max, time())):
            raise InvalidInput(_NOT_A_DATE)
        return moment

    def _packed(self, digits: str) -> datetime | None:
        """A date and a time with nothing between their numbers, as in 2024032514."""
        # Ten digits below 19… are Unix seconds before 2030, and no year that a record would have.
        if not re.fullmatch(r"(?:19|2\d)\d{8}(?:\d\d)?|\d{14}", digits) or self._stated == UNIX:
            return None
        readings = []
        for spelled in (digits, f"20{digits}"):
            with suppress(ValueError):
                readings.append(datetime.fromisoformat(f"{spelled[:8]}T{spelled[8:]}"))
        if readings and len(digits) == 10 and self._stated != "ymd":
            raise InvalidInput(
                "is ambiguous: it may be Unix seconds, or a date and a time run together. "
                f"Pass --date-order {UNIX} or --date-order ymd"
            )
        return readings[0] if readings else None

    def _day(self, parts: Sequence[str]) -> date:
        if len(parts[0]) == 4 and (day := _reading(parts, "ymd")):
            return day
        readings = {order: day for order in DATE_ORDERS if (day := _reading(parts, order))}
        if not readings:
            raise InvalidInput("is not a day in the calendar")
        possible = self._orders & readings.keys()
        if not possible and self._stated in DATE_ORDERS:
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

    def _place(self, moment: datetime) -> datetime:
        placed = moment.replace(tzinfo=self._zone)
        # Some zones change their clocks at midnight, and a bare date means no more than that day.
        if placed.utcoffset() != placed.replace(fold=1).utcoffset() and moment.time() != time():
            raise InvalidInput(
                "is a time that the change of clocks in --timezone skips or repeats. "
                "Add its offset, such as +01:00, or pass an offset as --timezone"
            )
        return placed


def _reading(parts: Sequence[str], order: str) -> date | None:
    year = "%Y" if len(parts[order.index("y")]) == 4 else "%y"
    pattern = " ".join(year if letter == "y" else f"%{letter}" for letter in order)
    try:
        return datetime.strptime(" ".join(parts), pattern).date()  # noqa: DTZ007
    except ValueError:
        return None


def _zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        raise InvalidInput(
            "names its time zone by an abbreviation, and those are ambiguous. "
            "Write an offset such as -05:00, or remove it and pass --timezone"
        )
    return offset
