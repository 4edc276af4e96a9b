"""The shortlist: dense and BM25 search fused, with credit for neighbouring turns and for what the query fixes."""

import heapq
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from attestmem.recall.corpus import Corpus, Neighbours, Passage
from attestmem.recall.query import Query

_WORDS, _BEFORE, _AFTER, _WINDOW = 0.3, 0.4, 0.2, 0.55
_SPEAKER, _NAMED, _DATED, _IDENTIFIED = 0.4, 0.3, 0.4, 1.0
# A name or identifier with at most this many passages has them all compared with the query.
_FEW = 64


@dataclass(frozen=True, slots=True)
class Candidate:
    passage: Passage
    score: float
    cosine: float
    bm25: float
    around: Neighbours
    previous: Passage | None
    following: Passage | None


def shortlist(
    query: Query, vector: NDArray[np.float32], corpus: Corpus, count: int, *, rivals: int
) -> list[Candidate]:
    """The best `count` passages, and up to `rivals` more in which another speaker has the same topic."""
    total = sum(term.weight for term in query.terms) or 1.0
    bm25: defaultdict[int, float] = defaultdict(float)
    for term in query.terms:
        share = term.weight / total
        for passage, weight in term.postings.items():
            bm25[passage] += share * weight
    spoke = [party.spoke for party in query.speakers]
    fixed = [(_DATED, query.dated), *((_IDENTIFIED, holders) for holders in query.identifiers.values())]
    named = [p for p in query.parties if not p.spoke and not p.doubtful]
    fixed += [(_NAMED / len(named), dict.fromkeys([*p.named_in, *p.subject_of], 1.0)) for p in named]
    bonus: defaultdict[int, float] = defaultdict(float)
    for worth, holders in fixed:
        for passage, fit in holders.items():
            bonus[passage] += worth * (fit if holders is query.dated else 1.0)

    def by_speaker(passage: int) -> bool:
        return any(passage in turns for turns in spoke)

    def lexical(passage: int) -> float:
        return _WORDS * bm25.get(passage, 0.0) + bonus.get(passage, 0.0) + _SPEAKER * by_speaker(passage)

    cosines = dict(corpus.nearest(vector, 4 * count))
    floor = min(cosines.values(), default=0.0)
    worded = {passage: lexical(passage) for passage in (*bm25, *bonus, *cosines)}
    seeds = _best({p: score + cosines.get(p, floor) for p, score in worded.items()}, 2 * count)
    around = dict(corpus.neighbours(seeds, 2))
    for seed in seeds:
        # A reply may share no word with the query, so the turn after a match is a candidate too.
        near = around.setdefault(seed, Neighbours())
        if near.after:
            around.setdefault(near.after[0], Neighbours((seed, *near.before[:1]), near.after[1:]))
    for _, holders in fixed[1:]:
        if len(holders) <= _FEW:
            around.update({p: Neighbours() for p in holders if p not in around and not by_speaker(p)})
    adjacent = {p for near in around.values() for p in (*near.before[:1], *near.after[:1])}
    if unknown := sorted((adjacent | around.keys()) - cosines.keys()):
        cosines.update({p: float(row @ vector) for p, row in corpus.vectors(unknown).items()})
    # An index and a dot product here differ in the last bits.
    cosines = {passage: round(cosine, 4) for passage, cosine in cosines.items()}

    def own(passage: int) -> float:
        return cosines.get(passage, 0.0) + _WORDS * bm25.get(passage, 0.0)

    scores = {}
    for passage, near in around.items():
        window = (passage, *near.before, *near.after[:1])
        covered = sum(t.weight for t in query.terms if any(p in t.postings for p in window)) / total
        # A record with no neighbour stands in for one, so that notes and turns are on one scale.
        before = own(near.before[0]) if near.before else 0.7 * own(passage)
        after = own(near.after[0]) if near.after else 0.7 * own(passage)
        scores[passage] = (
            cosines.get(passage, 0.0)
            + lexical(passage)
            + _BEFORE * before
            + _AFTER * after
            + _WINDOW * covered
        )
    chosen = _best(scores, count)
    if spoke:
        chosen += _best({p: own(p) for p in scores if p not in chosen and not by_speaker(p)}, rivals)
    context = [p for c in chosen for p in (*around[c].before[:1], *around[c].after[: not around[c].before])]
    passages = corpus.passages(list(dict.fromkeys(chosen + context)))
    return [
        Candidate(
            passages[p],
            scores[p] - bonus.get(p, 0.0) - _SPEAKER * by_speaker(p),
            cosines.get(p, 0.0),
            bm25.get(p, 0.0),
            around[p],
            passages.get(around[p].before[0]) if around[p].before else None,
            passages.get(around[p].after[0]) if around[p].after and not around[p].before else None,
        )
        for p in chosen
        if p in passages
    ]


def _best(scores: Mapping[int, float], count: int) -> list[int]:
    return heapq.nsmallest(count, scores, key=lambda passage: (-round(scores[passage], 4), passage))
