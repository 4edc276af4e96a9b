"""Dates in a query or a passage, and whether they agree."""

import re
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from attestmem.projections.index.terms import DAY

MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_NUMBER = {name[:3]: number for number, name in enumerate(MONTHS, 1)}
_MONTH = "|".join([*MONTHS, *_NUMBER, "sept"])
_DAY = r"(?:[12]\d|3[01]|0?[1-9])"
_YEAR = r"(?:1\d|20)\d\d"
_DATE = re.compile(
    rf"(?<![\w/.,-])(?:(?P<iso>{_YEAR})[-/](?P<iso_month>\d\d?)[-/](?P<iso_day>\d\d?)"
    rf"|(?P<one>\d\d?)[/.-](?P<other>\d\d?)[/.-](?P<last>{_YEAR})"
    rf"|(?:(?P<before>{_DAY})(?:st|nd|rd|th)?(?: of | ?))?(?P<month>{_MONTH})\b"
    rf"(?:\.? (?P<after>{_DAY})(?:st|nd|rd|th)?\b(?![.,:]\d\d?\b))?(?:(?:,? |,| of )(?P<year>{_YEAR}))?"
    rf"|(?P<alone>{_YEAR})(?![.,]\d| ?(?:mg|ml|km|kg|eur|usd|gbp|euros|dollars)\b))(?!\w)",
    re.IGNORECASE,
)
_LOOSE = re.compile(
    r"\b(?:before|after|since|until|till|by|as of|prior to|between|from|to|and|through|around)(?: the)? $",
    re.I,
)
_WEEKDAY = r"(?:mon|tues?|wednes|thurs?|fri|satur|sun)(?:day)?"
_UNIT = r"(?:days?|weeks?|weekends?|months?|years?|nights?|summer|winter|spring|autumn|fall|morning|evening)"
RELATIVE_TIME = re.compile(
    rf"\b(?:yesterday|today|tonight|tomorrow|ago|recently|the other day|(?:last|next|this|past|on) "
    rf"(?:{_WEEKDAY}|{_UNIT})|(?:\w+) {_UNIT} (?:now|back)|for (?:\w+ ){{1,2}}{_UNIT})\b",
    re.IGNORECASE,
)
_TIME_WORDS = frozenset(
    word
    for group in (
        "yesterday today tonight tomorrow ago recently day days week weeks weekend weekends month months",
        "year years night nights summer winter spring autumn fall morning evening mon tue tues thur thurs",
        "fri sun monday tuesday wednesday thursday friday saturday sunday",
    )
    for word in group.split()
)
_MAYBE_DATE = re.compile(rf"\d|{'|'.join(_NUMBER)}")
# People tell of things in the days after they happen.
_TOLD_WITHIN = timedelta(days=9)


@dataclass(frozen=True, slots=True)
class Mention:
    """A date as written, with the parts that it gives. A loose one is a bound, as in "before June"."""

    start: int
    end: int
    year: int | None = None
    month: int | None = None
    day: int | None = None
    loose: bool = False
    # 03/04/2026 may be either way round.
    reversible: bool = False

    def agrees(self, other: "Mention") -> bool | None:
        """None if the two share no part."""
        readings = [(other.year, other.month, other.day)]
        if self.reversible or other.reversible:
            readings.append((other.year, other.day, other.month))
        mine = (self.year, self.month, self.day)
        shared = [[a == b for a, b in zip(mine, theirs, strict=True) if a and b] for theirs in readings]
        return any(all(parts) for parts in shared if parts) if shared[0] else None

    def fits(self, moment: datetime, text: str) -> bool:
        """Whether a record made at that moment could be telling of this date."""
        when = moment.date()
        if self.month and self.day:
            try:
                day = date(self.year or when.year, self.month, self.day)
            except ValueError:
                return False
            if not RELATIVE_TIME.search(text):
                return abs(when - day) <= timedelta(days=1)
            return -_TOLD_WITHIN / 3 <= when - day <= _TOLD_WITHIN
        shifts = [0]
        for phrase, days in (("last week", -9), ("ago", -21), ("last month", -30), ("next month", 30)):
            shifts += [days] if phrase in text.lower() else []
        shifts += [-365] * ("last year" in text.lower()) + [365] * ("next year" in text.lower())
        shifts += [-3] if RELATIVE_TIME.search(text) else []
        ordinals = (when.toordinal() + shift for shift in shifts)
        days_meant = [date.fromordinal(n) for n in ordinals if 0 < n <= date.max.toordinal()]
        return any(self.year in (None, d.year) and self.month in (None, d.month) for d in days_meant)

    def terms(self) -> dict[str, float]:
        """Index terms of the records made around this date, with how well each fits."""
        if not self.year or not self.month:
            return {}
        found = {f"{DAY}{self.year}-{self.month}": 0.4 if self.day else 1.0}
        if self.day:
            day = date(self.year, self.month, 1) + timedelta(days=self.day - 1)
            for shift in range(-1, 8):
                found[f"{DAY}{day + timedelta(days=shift)}"] = 1.4 if shift in (0, 1) else 0.8
        return found


def tells_when(text: str, words: list[str]) -> bool:
    """Whether the text places something in time relative to its telling. The words are a quick first test."""
    return not _TIME_WORDS.isdisjoint(words) and bool(RELATIVE_TIME.search(text))


def mentions(text: str) -> list[Mention]:
    found = []
    for match in _DATE.finditer(text) if _MAYBE_DATE.search(text.lower()) else ():
        part = match.groupdict()
        before = text[max(0, match.start() - 16) : match.start()]
        year = part["iso"] or part["last"] or part["year"] or part["alone"]
        day = part["iso_day"] or part["one"] or part["before"] or part["after"]
        month = int(part["iso_month"] or part["other"] or 0) or None
        if name := part["month"]:
            if not (day or year) and not _is_month(name, before, text[match.end() :]):
                continue
            month = _NUMBER[name[:3].casefold()] if name.isascii() else None
        elif before.endswith(("$", "€", "£", "#")):
            continue
        if month and month > 12:
            day, month = str(month), int(day or 0)
        if month is not None and not 0 < month <= 12:
            continue
        loose = bool(_LOOSE.search(before))
        numbers = (int(year) if year else None, month, int(day) if day else None)
        found.append(Mention(*match.span(), *numbers, loose=loose, reversible=bool(part["one"])))
    return found


def _is_month(word: str, before: str, after: str) -> bool:
    """On its own, "may" is mostly a verb and "Jan" a person."""
    if re.search(r"\b(?:in|of|during|since|until|last|next|this|early|late|mid|the)[ -]$", before, re.I):
        return True
    if word.lower() == "may":
        return word == "May" and bool(before.strip())
    return (
        len(word) > 3
        and (word[0].isupper() or word.lower() != "march")
        and not re.match(r" [A-Z][a-z]", after)
    )
