"""The shortlist: dense and BM25 search fused, with credit for neighbouring turns, names and dates."""

import heapq
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from attestmem.recall.gate.passages import Corpus, Neighbours, Passage
from attestmem.recall.gate.query import Query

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
    query: Query, vector: NDArray[np.float32], corpus: Corpus, count: int, *, seeds: int, rivals: int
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

    spoken = spoke[0].keys() if len(spoke) == 1 else set[int]().union(*spoke)

    def lexical(passage: int) -> float:
        return _WORDS * bm25.get(passage, 0.0) + bonus.get(passage, 0.0) + _SPEAKER * (passage in spoken)

    cosines = dict(corpus.nearest(vector, 2 * seeds))
    floor = min(cosines.values(), default=0.0)
    matches = _best({p: lexical(p) + cosines.get(p, floor) for p in {*bm25, *bonus, *cosines}}, seeds)
    around = dict(corpus.neighbours(matches, 2))
    for seed in matches:
        # A reply may share no word with the query, so the turn after a match is a candidate too.
        near = around.setdefault(seed, Neighbours())
        if near.after:
            around.setdefault(near.after[0], Neighbours((seed, *near.before[:1]), near.after[1:]))
    for _, holders in fixed[1:]:
        if len(holders) <= _FEW:
            around.update({p: Neighbours() for p in holders if p not in around and p not in spoken})
    adjacent = {p for near in around.values() for p in (*near.before[:1], *near.after[:1])}
    if unknown := sorted((adjacent | around.keys()) - cosines.keys()):
        cosines.update(corpus.cosines(vector, unknown))
    # Two indexes differ in the last bits.
    cosines = {passage: round(cosine, 4) for passage, cosine in cosines.items()}

    def own(passage: int) -> float:
        return cosines.get(passage, 0.0) + _WORDS * bm25.get(passage, 0.0)

    topic = [(term.weight, term.postings.keys()) for term in query.terms]
    scores = {}
    for passage, near in around.items():
        window = (passage, *near.before, *near.after[:1])
        covered = sum([weight for weight, holding in topic if not holding.isdisjoint(window)]) / total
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
        chosen += _best({p: own(p) for p in scores if p not in chosen and p not in spoken}, rivals)
    context = [p for c in chosen for p in (*around[c].before[:1], *around[c].after[: not around[c].before])]
    passages = corpus.passages(list(dict.fromkeys(chosen + context)))
    return [
        Candidate(
            passages[p],
            scores[p] - bonus.get(p, 0.0) - _SPEAKER * (p in spoken),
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
    ranked = [(-int(score * 10_000 + 0.5), passage) for passage, score in scores.items()]
    return [passage for _, passage in heapq.nsmallest(count, ranked)]
