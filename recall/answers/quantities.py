"""The amounts and the times of day in a text, however they are written."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from functools import cache

from attestmem.inputs.words import fold
from attestmem.projections.index.terms import term
from attestmem.recall.answers.vocabulary import listed
from attestmem.recall.gate.text.dates import locale_of
from attestmem.recall.gate.text.tokens import Text

_CLOCK = re.compile(
    r"(?<![\d.,:])([012]?\d)(?:(?:[:.]([0-5]\d))? ?([ap])\.?m\b|:([0-5]\d)(?!\d))", re.IGNORECASE
)


@dataclass(frozen=True, slots=True)
class Amount:
    """`unit` is the first name of a known one. `after` is the place of the token that follows the number."""

    value: Decimal | str
    unit: str | None
    start: int
    end: int
    after: int

    def agrees(self, other: "Amount") -> bool:
        return self.value == other.value and (self.unit == other.unit or None in (self.unit, other.unit))

    def is_like(self, other: "Amount") -> bool:
        """Whether it could stand in the other's place: by its unit, or else by its length."""
        return self.unit == other.unit and bool(self.unit or self.end - self.start == other.end - other.start)


@dataclass(frozen=True, slots=True)
class Clock:
    """`hour` is on a dial of twelve, and `late` is None where the text leaves the half of the day open."""

    hour: int
    minute: int
    late: bool | None
    start: int
    end: int

    def agrees(self, other: "Clock") -> bool:
        same_half = self.late == other.late or None in (self.late, other.late)
        return same_half and (self.hour, self.minute) == (other.hour, other.minute)

    @property
    def numbers(self) -> set[Decimal]:
        """What it may be without a mark of time, as 4, 16 or 4.30."""
        hours = {self.hour or 12, self.hour + 12 * bool(self.late)}
        return {hour + Decimal(self.minute) / 100 for hour in hours}


def clocks(text: Text) -> Iterator[Clock]:
    for found in _CLOCK.finditer(text.written):
        hour, half = int(found[1]), found[3]
        late = half.lower() == "p" if half else hour > 12 if hour > 12 or found[1][0] == "0" else None
        yield Clock(hour % 12, int(found[2] or found[4] or 0), late, *found.span())


@cache
def _number_words(language: str) -> dict[str, int]:
    if language != "en":
        pairs = (pair for each in locale_of(language).get("simplifications", ()) for pair in each.items())
        return {fold(word): int(digits) for word, digits in pairs if word.isalpha() and digits.isdigit()}
    small, tens = (listed("numbers")[name].split() for name in ("small", "tens"))
    return {word: at for at, word in enumerate(small)} | {word: 10 * at for at, word in enumerate(tens, 2)}


@cache
def units() -> dict[str, str]:
    return {name: each.split()[0] for each in listed("units") for name in each.split()}


def ordinals(text: Text) -> set[Decimal]:
    known = listed("numbers")["ordinals"].split()
    return {Decimal(known.index(token.word) + 1) for token in text.tokens if token.word in known}


def amounts(text: Text) -> Iterator[Amount]:
    """ "1,250", "1.25k" and "one thousand two hundred and fifty" are one value."""
    tokens, at = text.tokens, 0
    while at < len(tokens):
        value, after = _number(text, at)
        if value is not None:
            start, end = tokens[at].start, tokens[after - 1].end
            following = re.match(r"[ -]?([€£$¥%]|[^\W\d]+)", text.written[end : end + 14])
            before = re.search(r"([€£$¥]|\b[A-Z]{3}) ?$", text.written[max(0, start - 5) : start])
            named = (units().get(each[1].lower()) for each in (before, following) if each)
            yield Amount(value, next(filter(None, named), None), start, end, after)
        at = max(after, at + 1)


def _number(text: Text, at: int) -> tuple[Decimal | str | None, int]:
    """The number that begins at this token, and the place after it."""
    tokens, spelt, scales = text.tokens, _number_words(text.language), listed("scales")
    word = tokens[at].word
    if word in spelt or word in ("hundred", "thousand"):
        part = Decimal(spelt[word] if word in spelt else 10 ** scales[word])
    elif word[0].isdecimal():
        try:
            part = Decimal(term(word, text.language))
        except InvalidOperation:
            return word, at + 1  # Such as a version, 1.2.3.
    else:
        return None, at
    whole, in_words = Decimal(0), not word[0].isdecimal()
    while (at := at + 1) < len(tokens) and tokens[at].gap in ("", " ", "-"):
        skipped = in_words and tokens[at].word == "and" and at + 1 < len(tokens) and not part % 100
        word = tokens[at + skipped].word
        if word == "hundred":
            part *= 100
        elif word in scales and not skipped and not (word == "k" and tokens[at].gap):
            whole, part = whole + part * 10 ** scales[word], Decimal(0)
        elif (
            in_words and word in spelt and whole + part >= 20 and not part % (10 if spelt[word] < 10 else 100)
        ):
            part, at = part + spelt[word], at + skipped
        else:
            break
    return whole + part, at
