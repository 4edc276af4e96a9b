"""The search: dense and BM25 fused, with credit for nearby turns, names, dates and recency."""

import heapq
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from attestmem.models.inference import Scoring
from attestmem.projections.index import terms as index
from attestmem.recall.corpus import Neighbours, Passage, VisibleCorpus
from attestmem.recall.gate.query import Query, Term, weighted
from attestmem.recall.gate.text.dates import periods
from attestmem.recall.gate.text.tokens import Text

_WORDS, _BEFORE, _AFTER, _WINDOW = 0.3, 0.4, 0.2, 0.55
_SPEAKER, _NAMED, _DATED, _IDENTIFIED = 0.4, 0.3, 0.4, 1.0
# The conversation's say in the search, beside the request's own: if that leans on it, and if it does not.
_LEANED_ON, _IN_THE_BACKGROUND = 0.8, 0.3
# Where the newest value is wanted, every third place goes to the newest of this many good matches.
_RECENT_AMONG, _RECENT_EVERY = 32, 3
_CLEARLY = 0.1
_BATCH = 8
_AKIN, _MOST_TERMS = 40, 20
MOST_MODEL_CHARACTERS = 400


@dataclass(frozen=True, slots=True)
class Candidate:
    passage: Passage
    text: Text
    cosine: float
    ahead: int
    """How many passages the search found clearly better."""
    around: Neighbours
    previous: Passage | None
    """What it follows: the turn before, or the mail that it quotes."""
    replaced: bool = False
    """Whether another record says that it replaces this one."""


def shortlist(query: Query, corpus: VisibleCorpus, models: Scoring, count: int) -> Iterator[Candidate]:
    """About `count` passages, the likeliest first, unsealed a few at a time.

    Replaced wording may find a record, but what is given is the text that holds at the time asked about.
    """
    if query.is_by_time_alone:
        yield from islice(_of_the_time(query, corpus, models, count), count)
        return
    vector = _vector(query, models)
    cosines, around, scores, ranked = _ranked(query, vector, corpus, count)
    given: set[int] = set()
    for start in range(0, len(ranked), _BATCH):
        found = corpus.current(ranked[start : start + _BATCH], query.at)
        stated = {
            p: corpus.successors(p, query.at) for p in found if corpus.replacements(corpus.row(p), query.at)
        }
        batch = [
            p for p in dict.fromkeys(new for p in found for new in (*stated.get(p, ()), p)) if p not in given
        ]
        given.update(batch)
        if unseen := [p for p in batch if p not in cosines]:
            cosines.update({p: round(cosine, 4) for p, cosine in corpus.cosines(vector, unseen).items()})
        for each in candidates(batch, corpus, around):
            own = scores.get(each.passage.id, scores[ranked[start]])
            ahead = sum(scores[other] > own + _CLEARLY for other in ranked)
            replaced = bool(corpus.replacements(corpus.row(each.passage.id), query.at))
            yield replace(each, cosine=cosines.get(each.passage.id, 0.0), ahead=ahead, replaced=replaced)


def _of_the_time(query: Query, corpus: VisibleCorpus, models: Scoring, count: int) -> Iterator[Candidate]:
    """The records from the time asked about, and then those whose text names a day in it."""
    days = [each.near(query.today) for each in query.periods]
    own = [p for each in days for p in corpus.between(each.first, each.last)][:count]
    others = corpus.current(list(akin(" ".join(query.time_phrases), corpus, models)), query.at)
    for passage in corpus.passages(list(dict.fromkeys((*own, *others)))).values():
        text, written = Text.of(passage.text), passage.age[0].date()
        told = (each.near(written) for each in periods(text, written))
        fits = passage.id in own or any(day.meets(each.first, each.last) for each in told for day in days)
        if fits and not corpus.replacements(corpus.row(passage.id), query.at):
            yield Candidate(passage, text, 1.0, 0, Neighbours(), None)


def candidates(
    ids: Sequence[int], corpus: VisibleCorpus, around: Mapping[int, Neighbours] | None = None
) -> Iterator[Candidate]:
    """The passages with their surroundings, and with no score. `around` has any that are known."""
    around = {**(around or {}), **corpus.neighbours([p for p in ids if p not in (around or ())], 2)}
    found = corpus.passages([*ids, *(p for each in ids if each in around for p in around[each].before[:1])])
    for passage in (found[p] for p in ids if p in found):
        near = around[passage.id]
        previous = found.get(near.before[0]) if near.before else _follows(passage, corpus)
        for piece in passage.pieces:
            before = None if piece.is_quoted else previous and previous.pieces[0]
            before = before or (passage.pieces[1] if passage.own and not piece.is_quoted else None)
            yield Candidate(piece, Text.of(piece.text), 0.0, 0, near, before)


def _follows(passage: Passage, corpus: VisibleCorpus) -> Passage | None:
    """The last thing that anyone said before a turn that is in no thread."""
    if passage.start:
        return None
    before = corpus.passages(corpus.beside(passage, 1, later=False) if passage.speaker else []).values()
    return next((each for each in before if each.speaker and not corpus.row(each.id).thread_tag), None)


def akin(text: str, corpus: VisibleCorpus, models: Scoring) -> dict[int, float]:
    """The passages that are most like a text, best first, each with its score."""
    vector = models.embed([text[:MOST_MODEL_CHARACTERS]])[0]
    postings = corpus.postings(list(dict.fromkeys(index.terms(text)))[:_MOST_TERMS])
    bm25 = _bm25(weighted(postings, corpus))
    cosines = dict(corpus.nearest(vector, _AKIN))
    floor = min(cosines.values(), default=0.0)
    scores = {p: round(cosines.get(p, floor), 4) + 2 * bm25.get(p, 0.0) for p in {*cosines, *bm25}}
    return {p: scores[p] for p in _best(scores, _AKIN)}


def _vector(query: Query, models: Scoring) -> NDArray[np.float32]:
    """A speaker says "I", and their name would match only greetings."""
    focus = query.part.focus
    text = focus.written if len(focus.content) > 2 else query.part.question.written
    for party in query.parties:
        if party.spoke and party.required and focus.language == "en":
            text = re.sub(
                rf"{re.escape(party.written)}(['’]s)?", lambda found: "my" if found[1] else "I", text
            )
    text = (query.undated(text) if query.dated else text)[-MOST_MODEL_CHARACTERS:]
    if not query.part.before:
        return np.asarray(models.embed([text])[0])
    own, before = models.embed(
        [text, " ".join(each[: MOST_MODEL_CHARACTERS // 2] for each in query.part.before[-2:])]
    )
    mixed = own + _say(query) * before
    return np.asarray(mixed / np.linalg.norm(mixed), np.float32)


def _say(query: Query) -> float:
    return _LEANED_ON if query.part.leans else _IN_THE_BACKGROUND


def _bm25(terms: Iterable[Term]) -> dict[int, float]:
    scores: defaultdict[int, float] = defaultdict(float)
    for term in terms:
        for passage, weight in term.holders.items():
            scores[passage] += _WORDS * term.share * weight
    return scores


def _ranked(
    query: Query, vector: NDArray[np.float32], corpus: VisibleCorpus, count: int
) -> tuple[dict[int, float], dict[int, Neighbours], dict[int, float], list[int]]:
    bm25 = _bm25(
        [*query.terms, *(replace(each, share=_say(query) * each.share) for each in query.background)]
    )
    bonus = defaultdict(float, {passage: _DATED * fit for passage, fit in query.dated.items()})
    named = [party for party in query.parties if party.required]
    fixed = [(_SPEAKER, p.spoke) if p.spoke else (_NAMED / len(named), p.holders) for p in named]
    for worth, holders in (*fixed, *((_IDENTIFIED, each) for each in query.identifiers.values())):
        for passage in holders:
            bonus[passage] += worth

    cosines = dict(corpus.nearest(vector, 2 * count))
    floor = min(cosines.values(), default=0.0)
    rough = {
        p: bm25.get(p, 0.0) + bonus.get(p, 0.0) + cosines.get(p, floor) for p in {*bm25, *bonus, *cosines}
    }
    around = dict(corpus.neighbours(_best(rough, count), 2))
    for seed, near in list(around.items()):
        # A reply may share no word with the query, so the turn after a match is a candidate too.
        if near.after:
            around.setdefault(near.after[0], Neighbours((seed, *near.before[:1]), near.after[1:]))
    adjacent = {p for near in around.values() for p in (*near.before[:1], *near.after[:1])}
    cosines.update(corpus.cosines(vector, sorted((adjacent | around.keys()) - cosines.keys())))
    # Two indexes differ in the last bits.
    cosines = {passage: round(cosine, 4) for passage, cosine in cosines.items()}

    def own(passage: int) -> float:
        return cosines.get(passage, 0.0) + bm25.get(passage, 0.0)

    scores = {}
    for passage, near in around.items():
        window = (passage, *near.before, *near.after[:1])
        covered = sum(term.share for term in query.terms if not term.holders.keys().isdisjoint(window))
        # A record with no neighbour stands in for one, so that notes and turns are on one scale.
        before, after = (own(side[0]) if side else 0.7 * own(passage) for side in (near.before, near.after))
        scores[passage] = (
            own(passage) + bonus.get(passage, 0.0) + _BEFORE * before + _AFTER * after + _WINDOW * covered
        )
    ranked = _best(scores, count)
    if query.part.wants_newest and len(ranked) > _BATCH * 2:
        newest = corpus.newest_first(ranked[:_RECENT_AMONG])
        for place in range(_RECENT_EVERY - 1, min(len(ranked), _RECENT_AMONG), _RECENT_EVERY):
            if (recent := next((p for p in newest if p not in ranked[:place]), None)) is not None:
                ranked.remove(recent)
                ranked.insert(place, recent)
    return cosines, around, scores, ranked


def _best(scores: Mapping[int, float], count: int) -> list[int]:
    """Of equal scores the newest come first."""
    return heapq.nlargest(count, scores, key=lambda passage: (round(scores[passage], 4), passage))
