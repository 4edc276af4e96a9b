"""One part of a request as the corpus knows it: who holds its words, names, identifiers and days."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from itertools import chain
from operator import itemgetter

from attestmem.inputs.languages import LANGUAGES, is_english_word
from attestmem.ledger.clock import from_micros
from attestmem.projections.index import terms as index
from attestmem.recall.corpus import VisibleCorpus
from attestmem.recall.gate.plan import Part
from attestmem.recall.gate.text.dates import Period, periods
from attestmem.recall.gate.text.names import Name, as_name, names
from attestmem.recall.gate.text.tokens import Text, grammar

# Each term costs time in proportion to its postings.
_MOST_TERMS, _MOST_NAMES, _MOST_MONTHS = 32, 6, 12
# People tell of things in the days after they happen.
TOLD_WITHIN = timedelta(days=7)
_NAME_MARKS = (index.NAME, index.SPEAKER, index.SUBJECT, index.SOLE_SPEAKER)

Holders = Mapping[int, float]


@dataclass(frozen=True, slots=True)
class Term:
    word: str
    share: float
    """Its part of the weight of all the terms. The fewer passages hold it, the greater."""
    holders: Holders


@dataclass(frozen=True, slots=True)
class Party:
    """Someone or something that is named. If it is not `required`, only a different name counts against."""

    name: Name
    written: str
    holders: set[int]
    spoke: set[int]
    required: bool
    personal: bool


@dataclass(frozen=True, slots=True)
class Query:
    part: Part
    terms: list[Term]
    parties: list[Party]
    identifiers: dict[str, set[int]]
    periods: list[Period]
    dated: dict[int, float]
    """The passages from around those periods, with how well each fits."""
    asker: str | None
    today: date
    time_phrases: list[str]
    background: list[Term]
    """The words of the conversation. They help the search, but a record need not have them."""

    @property
    def is_by_time_alone(self) -> bool:
        """Whether it names a time and no topic, as "What happened last Friday?" does."""
        focus = self.part.focus
        vague = all(term.word in grammar(focus.language, "happens") for term in self.terms)
        named = self.parties or self.identifiers
        return bool(self.periods) and vague and not named and (focus.has("happens") or not self.part.before)

    @property
    def at(self) -> datetime | None:
        """The day as of which a keyed fact is wanted, if that is not today."""
        period = self.periods[-1].near(self.today) if self.periods else None
        if period is None or period.last == date.max or period.meets(self.today, self.today):
            return None
        return datetime.combine(period.last, time(), UTC)

    def undated(self, text: str) -> str:
        """The models cannot tell whether 2024-03-05 was "last week", so a checked time is left out."""
        for phrase in self.time_phrases:
            text = re.sub(rf"\s*{re.escape(phrase)},?", "", text, count=1).strip() or text
        return text


class _Postings:
    """Who holds each of a query's words, as a word or as a name, from one pass over the index."""

    def __init__(self, corpus: VisibleCorpus, words: set[str], names_: set[str], others: set[str]) -> None:
        # A few words do not tell which language the records are in, so each language's stem is looked up.
        self._stems = {
            word: sorted({s for each in LANGUAGES for s in index.terms(word, each)}) for word in words
        }
        self._forms = {w: {index.name_term(w), index.name_term(w.removesuffix("s") or w)} for w in names_}
        marked = (mark + form for forms in self._forms.values() for form in forms for mark in _NAME_MARKS)
        self.of = corpus.postings(sorted({*others, *marked, *chain(*self._stems.values())}))

    def word(self, word: str) -> Holders:
        return {p: weight for stem in self._stems.get(word, ()) for p, weight in self.of[stem].items()}

    def name(self, word: str, *marks: str) -> set[int]:
        return {
            p for mark in marks or _NAME_MARKS for form in self._forms[word] for p in self.of[mark + form]
        }

    def as_known(self, word: str) -> str:
        """The word, or else the name whose possessive it is."""
        if any(self.of[mark + index.name_term(word)] for mark in _NAME_MARKS):
            return word
        self._forms.setdefault(word[:-1], self._forms[word])
        return word[:-1]

    def spoken_by(self, words: tuple[str, ...]) -> set[int]:
        whole = set.intersection(*(self.name(word, index.SPEAKER) for word in words))
        return whole | self.name(words[0], index.SOLE_SPEAKER)


def look_up(part: Part, request: Text, corpus: VisibleCorpus, asker: str | None) -> Query:
    focus, today = part.focus, from_micros(corpus.now).date()
    codes = index.identifiers(focus.written)[:_MOST_TERMS]
    times = [each for each in periods(focus, today) if not any(s < each.end <= e for _, s, e in codes)][:4]
    taken = [(start, end) for _, start, end in codes] + [(each.start, each.end) for each in times]
    timed = focus if times else Text(part.lead, focus.language)
    if not times and part.leans and len(focus.content) == 1 and not part.lead:
        # "What about April?" names a time with no preposition.
        timed = Text(f"{min(grammar(focus.language, 'within'))} {focus.content[0].word}", focus.language)
    times = times or periods(timed, today)[:4]
    free = [token for token in focus.content if not any(start <= token.start < end for start, end in taken)]
    words = list(dict.fromkeys(token.word for token in free))[-_MOST_TERMS:]
    own = [name for name in names(focus) if focus.tokens[name.end - 1] in free][:_MOST_NAMES]
    framing = [name for name in names(request) if len(name.sure) > 1 and not own][:_MOST_NAMES]
    earlier = [Text.of(each) for each in part.before[::-1]]
    said = (token.word for each in earlier[1::-1] for token in each.content[: _MOST_TERMS // 2])
    background = [word for word in dict.fromkeys(said) if word not in words]
    spelt = focus
    if part.leans and not (codes or own or times) and (focus.has("points") or not words):
        # It goes on about what the user last named. A reply may name things that were not asked about.
        asked = earlier[1::2] or earlier
        spelt = next((each for each in asked[:1] if len(index.identifiers(each.written)) == 1), focus)
        codes = index.identifiers(spelt.written)
    # Without an asker, "I" is the subject.
    selves = [] if not first_person(focus) else [asker] if asker else corpus.labels()[:_MOST_NAMES]
    meant = [
        (name, each)
        for each in earlier[1:2]
        if part.leans and not own
        for name in names(each)
        if len(name.sure) > 1
    ]
    named = {
        word
        for name in (*own, *framing, *(name for name, _ in meant[:_MOST_NAMES]), *map(as_name, selves))
        for word in name.words
    }
    spellings = {code: index.terms(spelt.written[start:end], "en") for code, start, end in codes}
    days = _day_terms(times, today)
    others = {
        *days,
        *chain(*spellings.values()),
        *spellings,
        *(index.IDENTIFIER + code for code in spellings),
    }
    uncapitalised = not any(token.capital for token in focus.tokens[1:])
    postings = _Postings(corpus, {*words, *background}, named.union(words if uncapitalised else ()), others)

    own = (_uncapitalised(focus, words, postings) if uncapitalised else []) or own
    parties = [_party(name, focus, postings) for name in own]
    people = {
        word
        for each in parties
        if each.spoke or (each.personal and each.required)
        for word in each.name.words
    }
    parties += [replace(_party(name, request, postings), required=False) for name in framing]
    parties += [replace(_party(name, each, postings), required=False) for name, each in meant[:_MOST_NAMES]]
    topic = {word: postings.word(word) for word in [each for each in words if each not in people] or words}
    identifiers = {code: {*postings.of[index.IDENTIFIER + code], *postings.of[code]} for code in spellings}
    for code, pieces in spellings.items():
        if len(pieces) > 1:
            identifiers[code] |= set.intersection(*(set(postings.of[each]) for each in pieces))
    return Query(
        part=part,
        terms=weighted(topic, corpus),
        parties=parties,
        identifiers=identifiers,
        periods=times,
        dated={p: fit for term, fit in sorted(days.items(), key=itemgetter(1)) for p in postings.of[term]},
        asker=next((each for each in selves if asker or postings.spoken_by(as_name(each).words)), None),
        today=today,
        time_phrases=[timed.written[each.start : each.end] for each in times],
        background=weighted({word: postings.word(word) for word in background}, corpus),
    )


def weighted(holders: Mapping[str, Holders], corpus: VisibleCorpus) -> list[Term]:
    # The added records keep a small store's weights like a large one's.
    rarity = {word: math.log((corpus.size() + 30) / (len(own) + 1)) for word, own in holders.items()}
    return [Term(word, rarity[word] / sum(rarity.values()), own) for word, own in holders.items()]


def first_person(text: Text) -> list[int]:
    """The places of "I" and "my". The "me" of "tell me" is no part of what is asked."""
    places = range(len(text.tokens))
    return [at for at in places if text.is_a(at, "i", "my") and not text.is_a(at - 1, "commands")]


def _party(name: Name, text: Text, postings: _Postings) -> Party:
    words = name.sure or name.words
    spoke = postings.spoken_by(name.words) or postings.spoken_by(words)
    holders = [postings.name(word) | postings.word(word).keys() for word in words]
    owns = [token.word for token in text.tokens[name.end : name.end + 1]] == ["s"]
    if text.language == "de":
        # Every noun has a capital, so only a title or two unknown words together mark a name.
        personal = text.is_a(name.place - 1, "titles") or (len(words) > 1 and not any(holders))
        required = personal
    else:
        strange = not all(map(is_english_word, words)) and not text.is_a(name.place - 1, "within", "the")
        personal = owns or strange or text.is_a(name.place - 1, "helpers", "titles")
        required = owns or not name.opens or len(name.words) > 1
    known = set[int]().union(*holders) if all(holders) else set()
    return Party(name, name.written_in(text), known, spoke, required or bool(spoke), personal)


def _uncapitalised(text: Text, words: list[str], postings: _Postings) -> list[Name]:
    """Someone who types no capitals still means a name: one that the store knows, or a strange word by it."""
    strange = {word for word in words if word.isascii() and word.isalpha() and not is_english_word(word)}
    known = {
        word
        for word in words
        if postings.name(word, index.SPEAKER) or (word in strange and postings.name(word))
    }
    runs: list[Name] = []
    for at, token in enumerate(text.tokens):
        if token.word in known or (token.word in strange and not postings.word(token.word)):
            last = runs.pop() if runs and runs[-1].end == at else Name((), at)
            runs.append(Name((*last.words, token.word), last.place, at + 1))
    runs = [run for run in runs if not known.isdisjoint(run.words)][:_MOST_NAMES]
    # Nor an apostrophe, as in "arjuns darkroom".
    return [run if run.words[1:] else replace(run, words=(postings.as_known(run.words[0]),)) for run in runs]


def _day_terms(times: list[Period], today: date) -> dict[str, float]:
    """The index terms of the records from those periods, with how well each fits."""
    found: dict[str, float] = {}
    for period in (each.near(today) for each in times):
        length = (min(period.last, max(today, period.first)) - period.first).days
        if length <= 31 * _MOST_MONTHS and period.first.year < date.max.year:
            days = [period.first + timedelta(days=shift) for shift in range(length + TOLD_WITHIN.days + 1)]
            short = length < TOLD_WITHIN.days
            for at, day in enumerate(days if short else days[: length + 1]):
                found[f"{index.DAY}{day.year}-{day.month}"] = 0.4 if short else 1.0
                found |= {f"{index.DAY}{day}": 1.4 if at <= length + 1 else 0.8} if short else {}
    return found
