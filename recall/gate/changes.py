"""How likely a later record is to change an earlier one, for one request or claim.

The models are quick to see a change in any later news, so likeness and nearness have a say too.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from attestmem.models.heads import Relation
from attestmem.models.inference import Judge, Scoring

CHANGES: tuple[Relation, ...] = ("replaces", "amends", "retracts", "disputes")
# The reader is asked only about changes that have at least these log-odds without it.
_WORTH_READING = -4.0

Shares = Mapping[Relation, float]


class Compared(NamedTuple):
    """Two records as the models are shown them. `relevance` is the later one's, from 0 to 1."""

    worded: tuple[str, str]
    cosine: float
    just_before: bool
    relevance: float


class Change(NamedTuple):
    """`place` is the pair's among those that were compared."""

    place: int
    shares: Shares
    log_odds: float


class _Weights(NamedTuple):
    """A logistic model, rounded from a fit on the raw files that are kept out for choosing."""

    bias: float
    reranker: float
    reader: float
    cosine: float
    just_before: float
    relevance: float

    def log_odds(self, pair: Compared, small: Shares, large: Shares) -> float:
        signals = (
            1.0,
            *(_log_odds(sum(shares[kind] for kind in CHANGES)) for shares in (small, large)),
            pair.cosine,
            pair.just_before,
            _log_odds(min(0.95, max(0.01, pair.relevance))),
        )
        return sum(weight * signal for weight, signal in zip(self, signals, strict=True))


_UNREAD = _Weights(-2.3, 0.75, 0.0, 3.3, 1.0, 0.5)
_READ = _Weights(-2.8, 0.4, 0.85, 3.8, 1.4, 0.35)


def changes(pairs: Sequence[Compared], models: Scoring, judges: Sequence[Judge], most: int) -> list[Change]:
    """The first judge sees every pair. A second sees the `most` likeliest, and only those are given."""
    small = models.relate([pair.worded for pair in pairs], judges[0])
    judged = [Change(at, own, _UNREAD.log_odds(pairs[at], own, own)) for at, own in enumerate(small)]
    if not judges[1:]:
        return judged
    likeliest = sorted(judged, key=lambda each: -each.log_odds)[:most]
    read = [each.place for each in likeliest if each.log_odds >= _WORTH_READING]
    large = models.relate([pairs[at].worded for at in read], judges[1])
    return [
        Change(at, own, _READ.log_odds(pairs[at], small[at], own))
        for at, own in zip(read, large, strict=True)
    ]


def _log_odds(share: float) -> float:
    return math.log((share + 1e-4) / (1 - share + 1e-4))
