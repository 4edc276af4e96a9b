"""Times that a text names: days, months, years, ranges, open bounds, and phrases such as "last week".

The names of months and weekdays, and the relative phrases, are dateparser's. Its own search takes tens of
milliseconds for a sentence, and finds dates in doses and amounts.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cache
from typing import Any

from dateutil.relativedelta import relativedelta

from attestmem.inputs.languages import LANGUAGES
from attestmem.inputs.words import fold, words
from attestmem.recall.gate.text.tokens import Text, grammar

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()  # noqa: SIM905
_UNITS = ("day", "week", "month", "year")
_MEANING = re.compile(r"(in )?(\d+|\\1) (day|week|month|year)(?: ago)?")
_DAY, _YEAR = r"(?:[12]\d|3[01]|0?[1-9])", r"(?:1\d|20)\d\d"
_ANY_YEAR = 2000  # A leap year.
_ONE_DAY = timedelta(days=1)


@dataclass(frozen=True, slots=True)
class Period:
    """The days from `first` to `last`, named by the characters from `start` to `end`."""

    start: int
    end: int
    first: date
    last: date
    yearless: bool = False

    @property
    def fixed(self) -> date:
        """An end that is not open."""
        return self.last if self.first == date.min else self.first

    def near(self, day: date) -> "Period":
        """A period without a year, put in the year that brings it nearest to the day."""
        if not self.yearless:
            return self
        fixed = self.fixed
        years = [year for year in range(day.year - 1, day.year + 2) if 1 < year < date.max.year - 1]
        shifts = [relativedelta(years=year - fixed.year) for year in years or [fixed.year]]
        shift = min(shifts, key=lambda each: abs(fixed + each - day))
        first, last = (end if end in (date.min, date.max) else end + shift for end in (self.first, self.last))
        return Period(self.start, self.end, first, last)

    def meets(self, first: date, last: date) -> bool:
        return self.first <= last and first <= self.last


@cache
def locale_of(language: str) -> dict[str, Any]:
    from dateparser.languages.loader import default_loader

    return dict(default_loader.get_locale(language).info)


@cache
def _months(language: str) -> dict[str, int]:
    """Each language's long names, since a few words do not tell their language, and one's short ones."""
    return {
        spelt: number
        for each in (*LANGUAGES, language)
        for number, month in enumerate(_MONTHS, 1)
        for name in locale_of(each)[month]
        if each in ("en", language) or len(name) > 3
        for spelt in (name.lower(), fold(name))
    }


@cache
def calendar_words(language: str) -> frozenset[str]:
    own = locale_of(language)
    return frozenset(fold(name) for each in (*_MONTHS, *_WEEKDAYS) for name in own[each][1:] or own[each])


@cache
def weekdays(language: str) -> frozenset[str]:
    return frozenset(fold(name) for day in _WEEKDAYS for name in locale_of(language)[day] if len(name) > 3)


def _span(unit: str, count: int = 1) -> relativedelta:
    days, months = {"day": (1, 0), "week": (7, 0), "month": (0, 1), "year": (0, 12)}[unit]
    return relativedelta(days=days * count, months=months * count)


def _either(choices: Iterable[str]) -> str:
    return "|".join(sorted(map(re.escape, choices), key=len, reverse=True))


@cache
def _absolute(language: str) -> re.Pattern[str]:
    return re.compile(
        rf"(?<![\w/.,$€£#-])(?:(?P<iso>{_YEAR})[-/](?P<iso_month>\d\d?)[-/](?P<iso_day>\d\d?)"
        rf"|(?P<one>\d\d?)[/.-](?P<other>\d\d?)[/.-](?P<last>{_YEAR})"
        rf"|(?:(?:(?P<opening>{_DAY})\.?[-–])?(?P<before>{_DAY})(?:st|nd|rd|th|er|º|\.)?(?: of | de | ?))?"
        rf"(?P<month>{_either(_months(language))})\b"
        rf"(?:\.? (?P<after>{_DAY})(?:st|nd|rd|th)?\b(?![.,:]\d\d?\b))?"
        rf"(?:(?:,? |,| of | del? )(?P<year>{_YEAR}))?"
        rf"|(?P<alone>{_YEAR})(?![.,-]\d| ?(?:[€$£%]|[mk][glm]\b|(?-i:[A-Z]{{3}}\b))))(?!\w)",
        re.IGNORECASE,
    )


@cache
def _relative(language: str) -> tuple[re.Pattern[str], list[str], dict[str, str]]:
    """A pattern with a group for each phrase; what each means, as "1 week ago"; and the number words."""
    locale = locale_of(language)
    pairs = [pair for each in locale.get("simplifications", ()) for pair in each.items()]
    numbers = {word: digits for word, digits in pairs if word.isalpha() and digits.isdigit()}
    number = rf"(?:\d{{1,3}}|{_either(numbers) or '0'})"
    phrases = [(re.escape(each), key) for key, listed in locale["relative-type"].items() for each in listed]
    for key, listed in locale["relative-type-regex"].items():
        phrases += [
            (re.sub(r"\(.*?\)", lambda _: number, each, count=1), key) for each in listed if ") " in each
        ]
    previous = _either(grammar(language, "previous"))
    for unit in _UNITS:
        units = _either(name for name in locale[unit] if len(name) > 2)
        phrases.append((rf"(?:(?:{previous}) {number}|{number} (?:{previous})) (?:{units})", f"past {unit}"))
    known = sorted(
        (each for each in phrases if each[1].startswith("past") or _MEANING.fullmatch(each[1])),
        key=lambda each: -len(each[0]),
    )
    groups = "|".join(f"(?P<p{place}>{phrase})" for place, (phrase, _) in enumerate(known))
    return re.compile(rf"\b(?:{groups})\b", re.IGNORECASE), [key for _, key in known], numbers


def written_dates(text: Text) -> Iterator[Period]:
    for match in _absolute(text.language).finditer(text.written):
        part = match.groupdict()
        year = int(part["iso"] or part["last"] or part["year"] or part["alone"] or 0)
        day = int(part["iso_day"] or part["one"] or part["before"] or part["after"] or 0)
        month = _months(text.language).get(
            fold(part["month"] or ""), int(part["iso_month"] or part["other"] or 0)
        )
        # Alone, "May" or "Jan" may be a person, and 2019 an amount.
        if (
            not day
            and not (year and month)
            and not _follows(text, match.start(), "within", "since", "after", "before", "until", "previous")
        ):
            continue
        if (
            part["month"]
            and not (day or year)
            and (
                (len(match[0]) < 4 and fold(match[0]) not in calendar_words(text.language))
                or (re.match(r"['’]s| [A-Z][a-z]", text.written[match.end() :]) and text.language != "de")
            )
        ):
            continue
        # 03/04/2026 may be either way round.
        either_way = "/" in match[0] and part["one"] and (text.language == "en" or month > 12)
        for one, other in {(month, day), (day, month)} if either_way else [(month, day)]:
            with suppress(ValueError):
                first = date(year or _ANY_YEAR, one or 1, other or 1)
                last = first + _span("day" if day else "month" if month else "year") - _ONE_DAY
                yield Period(
                    *match.span(), first.replace(day=int(part["opening"] or first.day)), last, not year
                )


def _counted_from(text: Text, today: date) -> Iterator[Period]:
    pattern, meanings, numbers = _relative(text.language)
    for match in pattern.finditer(text.written):
        meaning = meanings[int((match.lastgroup or "")[1:])]
        said = next((n for word in match[0].lower().split() if (n := numbers.get(word, word)).isdigit()), "1")
        unit, articled = re.findall("|".join(_UNITS), meaning)[0], _follows(text, match.start(), "the")
        with suppress(ValueError, OverflowError):
            # "The last month" runs up to today, and in "am Morgen" no day is meant at all.
            if meaning.startswith("past") or (
                articled and fold(match[0]).split()[0] in grammar(text.language, "previous")
            ):
                yield Period(*match.span(), today - _span(unit, int(said)), today)
            elif not articled and (parsed := _MEANING.fullmatch(meaning)):
                count = int(said if parsed[2] == "\\1" else parsed[2]) * (1 if parsed[1] else -1)
                into = {
                    "day": 0,
                    "week": today.weekday(),
                    "month": today.day - 1,
                    "year": today.timetuple().tm_yday - 1,
                }
                first = today - timedelta(days=into[unit]) + _span(unit, count)
                yield Period(*match.span(), first, first + _span(unit) - _ONE_DAY)


def _last_weekdays(text: Text, today: date) -> Iterator[Period]:
    """ "Last Friday" is the latest Friday before today."""
    for at, token in enumerate(text.tokens):
        beside = (at - 1, at + 1) if text.language in ("fr", "es", "it") else (at - 1,)
        for other in (text.tokens[each] for each in beside if text.is_a(each, "previous")):
            for number, day in enumerate(_WEEKDAYS):
                if token.word in map(fold, locale_of(text.language)[day]) and today > date.min + 7 * _ONE_DAY:
                    meant = today - timedelta(days=(today.weekday() - number - 1) % 7 + 1)
                    yield Period(min(token.start, other.start), max(token.end, other.end), meant, meant)


def is_relative(text: Text) -> bool:
    """Whether it names a time only by counting from the day on which it was said."""
    return bool(periods(text, date(_ANY_YEAR, 1, 1))) and not periods(text, None)


def _lead_in(text: Text, start: int) -> tuple[int, list[str]]:
    """Where the prepositions and articles before a date begin, and those words."""
    small = grammar(text.language, "within", "since", "after", "before", "until", "previous", "the")
    found: list[str] = []
    for token in reversed([token for token in text.tokens if token.end <= start][-3:]):
        if token.word not in small or text.written[token.end : start].strip(" '’-"):
            break
        start, found = token.start, [token.word, *found]
    return start, found


def _follows(text: Text, start: int, *classes: str) -> bool:
    return not grammar(text.language, *classes).isdisjoint(_lead_in(text, start)[1][-1:])


def periods(text: Text, today: date | None) -> list[Period]:
    """In order, each with its preposition. Relative phrases count from `today`, and need one."""
    found: list[Period] = []
    every = [
        *written_dates(text),
        *((*_counted_from(text, today), *_last_weekdays(text, today)) if today else ()),
    ]
    opened = False
    for each in sorted(every, key=lambda each: (each.start, each.first)):
        start, lead = _lead_in(text, each.start)
        since, after, before, until = (
            not grammar(text.language, name).isdisjoint(lead)
            for name in ("since", "after", "before", "until")
        )
        each = replace(each, start=start)
        if (
            opened
            and (until or "-" in text.written[found[-1].end : start])
            and not words(text.written[found[-1].end : start])
        ):
            begun = found.pop()
            begun = begun if each.yearless else begun.near(each.first - timedelta(days=182))
            closed = each.near(begun.first + timedelta(days=182))
            found.append(Period(begun.start, each.end, begun.first, closed.last, begun.yearless))
        elif since or after:
            found.append(replace(each, first=each.first if since else each.last, last=date.max))
        elif before or (until and lead[0] not in grammar(text.language, "and", "within")):
            found.append(replace(each, first=date.min, last=each.last if until else each.first - _ONE_DAY))
        else:
            found.append(each)
        opened = since and found[-1].last == date.max
    return found
