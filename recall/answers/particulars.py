"""What a claim states that is checked by the letter: numbers, times, dates, identifiers, names and drugs.

No model's score can outweigh one that the evidence lacks.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from attestmem.inputs.languages import is_english_word, is_inflected, stem
from attestmem.inputs.words import words
from attestmem.models.inference import Scoring
from attestmem.projections.index.terms import identifiers, name_term
from attestmem.recall.answers.months import months_named, weekday_of
from attestmem.recall.answers.quantities import Amount, Clock, amounts, clocks, units
from attestmem.recall.answers.sources import Source
from attestmem.recall.gate.checks import DOSED, SPECIFIC, spelling, spells
from attestmem.recall.gate.text.dates import Period, calendar_words, written_dates
from attestmem.recall.gate.text.names import names
from attestmem.recall.gate.text.tokens import Text

Kind = Literal["number", "date", "identifier", "name"]
_SHORTEST_DRUG, _LONGEST_ABBREVIATION = 6, 4


@dataclass(frozen=True, eq=False)
class Particular:
    """`within` tells whether a passage has it. `besides` tells whether its date or its subject does."""

    kind: Kind
    start: int
    end: int
    within: Callable[[Source], bool]
    besides: Callable[[Source], bool] = lambda source: False
    amount: Amount | None = None

    def is_in(self, source: Source) -> bool:
        return self.within(source) or self.besides(source)


def particulars(claim: Text) -> list[Particular]:
    """Where two readings cover the same characters, the first of these counts."""
    found: list[Particular] = []
    for each in (*_clocks(claim), *_dates(claim), *_identifiers(claim), *_numbers(claim), *_names(claim)):
        if not any(other.start <= each.start and each.end <= other.end for other in found):
            found.append(each)
    return found


def _clocks(claim: Text) -> Iterator[Particular]:
    def within(clock: Clock, source: Source) -> bool:
        timed = [range(each.start, each.end) for each in source.clocks]
        bare = (e for e in source.amounts if not e.unit and not any(e.start in span for span in timed))
        return any(map(clock.agrees, source.clocks)) or any(each.value in clock.numbers for each in bare)

    return (Particular("date", each.start, each.end, partial(within, each)) for each in clocks(claim))


def _covers(claimed: Period, told: Period) -> bool:
    """ "In May" is borne out by 14 May, but not the other way round. A range must have both its ends."""
    if told.yearless and not claimed.yearless:
        return False
    claimed = claimed.near(told.first)
    if 0 < (claimed.last - claimed.first).days < 27:
        return claimed.first == told.first
    return claimed.first <= told.first and told.last <= claimed.last


def _dates(claim: Text) -> Iterator[Particular]:
    every = [*written_dates(claim), *(e for e in months_named(claim) if claim.written[e.start].isupper())]

    def within(readings: list[Period], source: Source) -> bool:
        if any(_covers(each, told) for each in readings for told in source.dates):
            return True
        day, written = readings[0].first, claim.written[readings[0].start : readings[0].end]
        if written.isdigit():
            return any(each.value == day.year for each in source.amounts)
        # A day in figures with no full year, such as 14/5, is too like a dose to be read as a date.
        figures = rf"(?<![\d/.])(?:0?{day.day}[/.]0?{day.month}|0?{day.month}/0?{day.day})(?!\d|/\d{{4}})"
        return day == readings[0].last and bool(re.search(figures, source.said.written))

    def on_its_day(readings: list[Period], source: Source) -> bool:
        """A record that tells of another day is not evidence that this happened on its own."""
        if source.day is None or not any(
            _covers(each, Period(0, 0, source.day, source.day)) for each in readings
        ):
            return False
        told = [each for each in source.dates if each.first == each.last]
        is_day = readings[0].first == readings[0].last
        return not (is_day and told) or any(_covers(each, other) for each in every for other in told)

    for span in dict.fromkeys((each.start, each.end) for each in every):
        readings = [each for each in every if (each.start, each.end) == span]
        yield Particular("date", *span, partial(within, readings), partial(on_its_day, readings))
        if 0 < (readings[0].last - readings[0].first).days < 27:
            last = Period(*span, readings[0].last, readings[0].last, readings[0].yearless)
            yield Particular("date", span[0], span[1] + 1, partial(within, [last]))

    def on_weekday(number: int, source: Source) -> bool:
        named = (weekday_of(word, source.said.language, short=True) for word in source.words)
        return number in named or any(e.first == e.last and e.first.weekday() == number for e in source.dates)

    def said_on(number: int, source: Source) -> bool:
        return source.day is not None and source.day.weekday() == number

    for token in claim.tokens:
        if (number := weekday_of(token.word, claim.language)) is not None:
            yield Particular(
                "date", token.start, token.end, partial(on_weekday, number), partial(said_on, number)
            )


def _identifiers(claim: Text) -> Iterator[Particular]:
    def within(code: str, source: Source) -> bool:
        as_number = code.isdecimal() and any(each.value == int(code) for each in source.amounts)
        return as_number or spells(code, source.shown)

    def labelled(code: str, source: Source) -> bool:
        return any(spells(code, label) for label in source.labels)

    measured = {each.start for each in amounts(claim) if each.unit}
    for code, start, end in identifiers(claim.written):
        if start not in measured:
            yield Particular("identifier", start, end, partial(within, code), partial(labelled, code))


def _numbers(claim: Text) -> Iterator[Particular]:
    def within(amount: Amount, source: Source) -> bool:
        return any(map(amount.agrees, source.amounts)) or (not amount.unit and amount.value in source.implied)

    def labelled(amount: Amount, source: Source) -> bool:
        return any(claim.written[amount.start : amount.end] in words(label) for label in source.labels)

    for each in amounts(claim):
        # Spelt out, "one" is mostly a pronoun or an article, and "zero" a figure of speech.
        if each.value not in (0, 1) or claim.written[each.start].isdigit():
            yield Particular(
                "number", each.start, each.end, partial(within, each), partial(labelled, each), each
            )


def _names(claim: Text) -> Iterator[Particular]:
    def has(word: str, told: frozenset[str], *, abbreviated: bool) -> bool:
        if word in told:
            return True
        if claim.language != "en":
            return name_term(word) in map(name_term, told) or word.removesuffix("s") in told
        # A word of the dictionary may be inflected, or cut short as "Road" is to "Rd".
        return is_english_word(word) and any(
            stem(each) == stem(word) or (abbreviated and _abbreviates(each, word))
            for each in told
            if each[0] == word[0]
        )

    def within(name: Sequence[str], source: Source, *, labels: bool) -> bool:
        told = source.words.union(*map(words, source.labels)) if labels else source.words
        abbreviated = not told.isdisjoint(name)
        return all(has(word, told, abbreviated=abbreviated) for word in name)

    for name in names(claim, told=True):
        own = [
            word for word in name.sure if word not in calendar_words(claim.language) and word not in units()
        ]
        titled = claim.is_a(name.place - 1, "titles")
        # In other languages no dictionary tells a name from a sentence's first word, or from a German noun.
        if claim.language != "en" and not titled:
            own = own[name.opens :] if claim.language != "de" or len(own) > 1 + name.opens else []
        if own:
            span = claim.tokens[name.place].start, claim.tokens[name.end - 1].end
            yield Particular(
                "name", *span, partial(within, own, labels=False), partial(within, own, labels=True)
            )


def _abbreviates(short: str, word: str) -> bool:
    letters = iter(word)
    return 1 < len(short) <= _LONGEST_ABBREVIATION and all(letter in letters for letter in short)


def has_other_drug(claim: Text, sources: Sequence[Source], models: Scoring) -> bool:
    """Whether it has a rare word that the evidence lacks, with a dose or in the place of a look-alike."""
    told = {word for each in sources for word in each.words if len(word) >= _SHORTEST_DRUG and word.isalpha()}
    said = {
        token.word for token in claim.content if len(token.word) >= _SHORTEST_DRUG and token.word.isalpha()
    }
    dosed = {word for dose in DOSED.findall(claim.written) for word in words(dose)}
    stems = {stem(word) for word in told}
    for word in sorted(said - told):
        if stem(word) in stems or is_inflected(word) or models.rarity([word])[0] < SPECIFIC:
            continue
        likenesses = {other: spelling(word, other) for other in sorted(told - said)}
        alike = [other for other, likeness in likenesses.items() if likeness == "alike"]
        # In other languages compounds look alike too.
        mistaken = claim.language == "en" and alike and max(models.rarity(alike)) >= SPECIFIC
        if "same" not in likenesses.values() and (word in dosed or mistaken):
            return True
    return False
