"""How well confidences separate answerable questions from the others, and how true they are."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.float64]
Labels = NDArray[np.bool_]

BINS = 10
_RESAMPLES = 400


def auc(scores: Scores, labels: Labels) -> float:
    """The chance that a true case outscores a false one, with ties as half. Both must be present."""
    others = np.sort(scores[~labels])
    below = np.searchsorted(others, scores[labels], "left") + np.searchsorted(others, scores[labels], "right")
    return float(below.mean() / (2 * len(others)))


def bin_of(scores: Scores) -> NDArray[np.int64]:
    return np.minimum((scores * BINS).astype(np.int64), BINS - 1)


def calibration_error(scores: Scores, labels: Labels) -> float:
    """The mean gap between confidence and the share of true cases, over ten bins of equal width."""
    return float(np.abs(np.bincount(bin_of(scores), scores - labels, BINS)).sum() / len(scores))


def resampled(
    measure: Callable[[Scores, Labels], float], scores: Scores, labels: Labels
) -> tuple[float, float]:
    """A 95% bootstrap interval, with each label's count kept, widened to hold the measure itself."""
    random = np.random.default_rng(0)
    sides = [side for side in (np.flatnonzero(labels), np.flatnonzero(~labels)) if len(side)]
    samples = (np.concatenate([random.choice(side, len(side)) for side in sides]) for _ in range(_RESAMPLES))
    low, high = np.percentile([measure(scores[rows], labels[rows]) for rows in samples], (2.5, 97.5))
    value = measure(scores, labels)
    return min(value, float(low)), max(value, float(high))


def risk_coverage(scores: Scores, labels: Labels) -> list[tuple[float, float, float]]:
    """Each threshold, from the highest, with the share that passes and the share of those that is false."""
    order = np.argsort(-scores, kind="stable")
    ranked, wrong = scores[order], np.cumsum(~labels[order])
    ends = np.flatnonzero(np.append(ranked[1:] != ranked[:-1], True))
    return [(float(ranked[i]), float((i + 1) / len(ranked)), float(wrong[i] / (i + 1))) for i in ends]
