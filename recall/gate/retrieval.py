"""The shortlist: dense and BM25 search fused, with credit for nearby turns, names, dates and recency."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from attestmem.recall.corpus import Neighbours, Passage, VisibleCorpus
from attestmem.recall.gate.query import Query
from attestmem.recall.gate.text.tokens import Text

_WORDS, _BEFORE, _AFTER, _WINDOW = 0.3, 0.4, 0.2, 0.55
_SPEAKER, _NAMED, _DATED, _IDENTIFIED = 0.4, 0.3, 0.4, 1.0
# Where the newest value is wanted, every third place goes to the newest of this many good matches.
_RECENT_AMONG, _RECENT_EVERY = 32, 3
_CLEARLY = 0.1
_BATCH = 8


@dataclass(frozen=True, slots=True)
class Candidate:
    passage: Passage
    text: Text
    cosine: float
    ahead: int
    """How many passages the search found clearly better."""
    around: Neighbours
    previous: Passage | None


def shortlist(
    query: Query, vector: NDArray[np.float32], corpus: VisibleCorpus, count: int
) -> Iterator[Candidate]:
    """About `count` passages, the likeliest first, unsealed a few at a time.

    Replaced wording may find a record, but what is given is the text that holds at the time asked about.
    """
    cosines, around, scores, ranked = _ranked(query, vector, corpus, count)
    given: set[int] = set()
    for start in range(0, len(ranked), _BATCH):
        batch = [p for p in corpus.current(ranked[start : start + _BATCH], query.at) if p not in given]
        given.update(batch)
        if replacing := [p for p in batch if p not in around]:
            around.update(corpus.neighbours(replacing, 2))
            cosines.update({p: round(cosine, 4) for p, cosine in corpus.cosines(vector, replacing).items()})
        found = corpus.passages([*batch, *(p for each in batch for p in around[each].before[:1])])
        for passage in (found[p] for p in batch if p in found):
            near = around[passage.id]
            previous = found.get(near.before[0]) if near.before else None
            own = scores.get(passage.id, scores[ranked[start]])
            ahead = sum(scores[other] > own + _CLEARLY for other in ranked)
            yield Candidate(
                passage, Text.of(passage.text), cosines.get(passage.id, 0.0), ahead, near, previous
            )


def _ranked(
    query: Query, vector: NDArray[np.float32], corpus: VisibleCorpus, count: int
) -> tuple[dict[int, float], dict[int, Neighbours], dict[int, float], list[int]]:
    bm25: defaultdict[int, float] = defaultdict(float)
    for term in query.terms:
        for passage, weight in term.holders.items():
            bm25[passage] += _WORDS * term.share * weight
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
