"""Months and weekdays that a text names with no day beside them."""

from calendar import monthrange
from collections.abc import Iterator
from datetime import date
from functools import cache

from attestmem.inputs.words import fold
from attestmem.recall.gate.text.dates import Period, locale_of, written_dates
from attestmem.recall.gate.text.tokens import Text

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()  # noqa: SIM905
_ANY_YEAR = 2000


@cache
def _numbered(language: str, *names: str) -> dict[str, int]:
    return {
        fold(each): at for at, name in enumerate(names) for each in locale_of(language)[name] if len(each) > 2
    }


def weekday_of(word: str, language: str, *, short: bool = False) -> int | None:
    """Monday is 0. Only with `short` does "sat" or "sun" count."""
    known = _numbered(language, *_WEEKDAYS)
    return known.get(word, known.get(word.removesuffix("s"))) if short or len(word) > 4 else None


def months_named(text: Text, *, short: bool = False) -> Iterator[Period]:
    """As in "your March payment". Without `short`, "May" or "Jan" is one only after an article."""
    dated, tokens = [range(each.start, each.end) for each in written_dates(text)], text.tokens
    for at, token in enumerate(tokens):
        month = _numbered(text.language, *_MONTHS).get(token.word, -1) + 1
        if not month or any(token.start in span for span in dated):
            continue
        if len(token.word) > 3 or (token.capital and (short or text.is_a(at - 1, "the", "you", "my"))):
            first, last = (date(_ANY_YEAR, month, day) for day in (1, monthrange(_ANY_YEAR, month)[1]))
            yield Period(token.start, token.end, first, last, yearless=True)
