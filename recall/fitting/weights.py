"""Fits the weights that combine signals, and the scale that turns their sum into a probability."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from attestmem.recall.calibration.parameters import Combiner
from attestmem.recall.gate.gate import Assessed

_Array = NDArray[np.float64]


@dataclass(frozen=True, slots=True)
class Example:
    """One question's candidates. A question and the hard negative made from it share a `group`."""

    candidates: Sequence[Assessed]
    answerable: bool
    evidence: frozenset[str] = frozenset()
    group: str = ""
    hard_negative: bool = False


def fit_weights(
    examples: Sequence[Example],
    prior: Mapping[str, float],
    stiffness: float,
    signs: Mapping[str, int] | None = None,
) -> dict[str, float]:
    """A question is a choice between its candidates and "none of them". The right one is made likely.

    Weights are pulled towards `prior`, so a few questions move them little. `signs` keeps each named weight
    on one side of zero.
    """
    names = sorted({*prior, *(name for e in examples for c in e.candidates for name in c.signals)})
    column = {name: i for i, name in enumerate(names)}
    rows: list[_Array] = []
    right: list[bool] = []
    starts: list[int] = []
    for example in examples:
        allowed = [c for c in example.candidates if not c.refused]
        # With no evidence named, any candidate may be the answer.
        answers = [
            example.answerable and (not example.evidence or c.passage.record in example.evidence)
            for c in allowed
        ]
        if not allowed or (example.answerable and not any(answers)):
            continue
        starts.append(len(rows))
        right += [not example.answerable, *answers]
        rows.append(np.zeros(len(names)))
        for candidate in allowed:
            rows.append(np.zeros(len(names)))
            rows[-1][[column[name] for name in candidate.signals]] = list(candidate.signals.values())
    centre = np.array([prior.get(name, 0.0) for name in names])
    side = np.array([(signs or {}).get(name, 0) for name in names])
    weights = (
        _descend(np.array(rows), np.array(right), np.array(starts), centre, stiffness, side)
        if rows
        else centre
    )
    return {name: round(float(weight), 4) for name, weight in zip(names, weights, strict=True)}


def _descend(
    x: _Array,
    right: NDArray[np.bool_],
    starts: NDArray[np.int64],
    centre: _Array,
    stiffness: float,
    side: _Array,
) -> _Array:
    question = np.repeat(np.arange(len(starts)), np.diff([*starts, len(x)]))

    def evaluate(weights: _Array) -> tuple[float, _Array, _Array]:
        odds = np.exp(np.clip(x @ weights, -60, 60))
        every, correct = np.add.reduceat(odds, starts), np.add.reduceat(odds * right, starts)
        loss = np.log(every / correct).sum() + stiffness / 2 * ((weights - centre) ** 2).sum()
        return float(loss), odds / every[question], odds * right / correct[question]

    weights = centre.copy()
    loss, believed, wanted = evaluate(weights)
    for _ in range(60):
        gradient = x.T @ (believed - wanted) + stiffness * (weights - centre)
        means = np.add.reduceat(x * believed[:, None], starts)
        curvature = (x.T * believed) @ x - means.T @ means + stiffness * np.eye(len(weights))
        free = ~((weights == 0) & (side * gradient > 0))
        step = np.zeros_like(weights)
        step[free] = np.linalg.solve(curvature[np.ix_(free, free)], gradient[free])
        for length in 0.5 ** np.arange(12):
            trial = weights - length * step
            trial[trial * side < 0] = 0
            if (outcome := evaluate(trial))[0] < loss - 1e-5:
                weights, (loss, believed, wanted) = trial, outcome
                break
        else:
            break
    return weights


def fit_scale(start: Combiner, examples: Sequence[Example]) -> Combiner:
    """Platt scaling of each question's best score against its label, pulled towards `start`."""
    best = [
        (max(scores), example.answerable)
        for example in examples
        if (scores := [start.score(c.signals) for c in example.candidates if not c.refused])
    ]
    x = np.array([row for score, _ in best for row in ((0.0, 0.0), (score, 1.0))])
    right = np.array([flag for _, answerable in best for flag in (not answerable, answerable)])
    if not best:
        return start
    centre = np.array([start.slope, start.intercept])
    slope, intercept = _descend(x, right, np.arange(0, len(x), 2), centre, 1.0, np.zeros(2))
    return Combiner(weights=start.weights, slope=max(0.05, round(slope, 4)), intercept=round(intercept, 4))
