"""Fits a calibration: weights on some questions, and a threshold on others that the weights never saw.

The threshold is an order statistic of the held-out unanswerable questions, so its bound holds for a finite
sample, whatever the scores' distribution. The scale is monotone, and so may be fitted on every question.
"""

import hashlib
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from attestmem.ledger.errors import CalibrationError
from attestmem.recall.calibration.parameters import REFUSED_SHARE, Calibration, Combiner, Counts, Profile
from attestmem.recall.fitting.binomial import allowed_errors, trials_needed
from attestmem.recall.fitting.weights import Example, fit_scale, fit_weights
from attestmem.recall.gate.directions import DIRECTIONS

ASSURANCE = 0.9
_FEWEST_ANSWERABLE = 20
_HELD_OUT_SHARE = 1 / 3
# With this many unanswerable questions of its own, a file is taken to show the mix of real traffic.
_OWN_MIX_COUNT, _OWN_MIX_SHARE = 20, 0.1
_ALWAYS = 0.8
# Probabilities are rounded to eight places.
_STEP = 1e-8


@dataclass(frozen=True, slots=True)
class Prior:
    """The weights to start from, and how hard they are held."""

    weights: Mapping[str, float]
    stiffness: float = 4.0


def check_enough(answerable: int, unanswerable: int, tolerance: float) -> None:
    """`unanswerable` includes the hard negatives. Cheap, so it can come before any model is run."""
    if tolerance >= _ALWAYS:
        raise CalibrationError(
            f"The threshold would almost always fire: it could answer {tolerance:.0%} of unanswerable "
            "questions. Lower the tolerance."
        )
    if answerable < _FEWEST_ANSWERABLE:
        raise CalibrationError(
            f"Too little data: calibration needs at least {_FEWEST_ANSWERABLE} different answerable "
            f"questions, and there are {answerable}."
        )
    if unanswerable < (needed := trials_needed(tolerance, ASSURANCE)):
        raise CalibrationError(
            f"Too little data: a tolerance of {tolerance:g} needs at least {needed} different questions "
            f"that are unanswerable or name their evidence, and there are {unanswerable}. Add questions, "
            "or raise the tolerance."
        )


def fit(
    examples: Sequence[Example],
    *,
    profile: Profile,
    digests: Mapping[str, str],
    tolerance: float,
    prior: Prior,
    data: str,
    today: date,
    like_traffic: bool = True,
) -> Calibration:
    """Raises `CalibrationError` with the reason.

    `data` says in general words what the questions were, and `like_traffic` whether their share of
    unanswerable ones is to be expected in use.
    """
    labels = Counter(example.answerable for example in examples)
    check_enough(labels[True], labels[False], tolerance)
    training, held_out = _split(examples, tolerance)
    weights = train(training, prior)
    combiner = fit_scale(weights, _traffic(examples) if like_traffic else examples)
    scored = [(example, _confidence(example, combiner)) for example in held_out]
    answerable = [score for example, score in scored if example.answerable]
    unanswerable = [score for example, score in scored if not example.answerable]
    threshold = _threshold(scored, tolerance)
    answered, unsupported = (
        sum(s >= threshold for s in side) / len(side) for side in (answerable, unanswerable)
    )
    if answered <= tolerance:
        raise CalibrationError(
            f"The threshold would almost never fire: within a tolerance of {tolerance:g} it passes "
            f"{answered:.0%} of the held-out answerable questions. Check the labels, and that `evidence` "
            "lists every record that answers, or raise the tolerance."
        )
    hard = sum(example.hard_negative for example in examples)
    return Calibration(
        profile=profile,
        digests=dict(digests),
        combiner=combiner,
        threshold=threshold,
        tolerance=tolerance,
        assurance=ASSURANCE,
        unsupported_rate=round(unsupported, 4),
        abstention_rate=round(1 - answered, 4),
        counts=Counts(
            answerable=labels[True],
            unanswerable=labels[False] - hard,
            hard_negatives=hard,
            held_out_answerable=len(answerable),
            held_out_unanswerable=len(unanswerable),
        ),
        data=data,
        fitted_on=today,
    )


def train(examples: Sequence[Example], prior: Prior) -> dict[str, float]:
    """Each question counts twice: for which candidate answers it, and for whether any does."""
    unplaced = [Example(example.candidates, example.answerable) for example in examples]
    return fit_weights([*examples, *unplaced], prior.weights, 2 * prior.stiffness, DIRECTIONS)


def _split(examples: Sequence[Example], tolerance: float) -> tuple[list[Example], list[Example]]:
    """The bound has first call on the questions. With few of them, all are held out and the prior stands."""
    groups: dict[str, list[Example]] = {}
    for example in examples:
        groups.setdefault(example.group, []).append(example)
    training: list[Example] = []
    held_out: list[Example] = []
    held: Counter[bool] = Counter()
    for group in sorted(groups, key=lambda name: hashlib.sha256(name.encode(errors="replace")).digest()):
        if (
            len(held_out) < _HELD_OUT_SHARE * len(examples)
            or held[False] < 2 * trials_needed(tolerance, ASSURANCE)
            or held[True] < _FEWEST_ANSWERABLE
        ):
            held_out += groups[group]
            held.update(example.answerable for example in groups[group])
        else:
            training += groups[group]
    return training, held_out


def _traffic(examples: Sequence[Example]) -> Sequence[Example]:
    """The questions whose share of answerable ones the probabilities should reflect."""
    asked = [example for example in examples if not example.hard_negative]
    unanswerable = sum(not example.answerable for example in asked)
    return asked if unanswerable >= max(_OWN_MIX_COUNT, _OWN_MIX_SHARE * len(asked)) else examples


def _confidence(example: Example, combiner: Combiner) -> float:
    return max((combiner.probability(c.signals, refused=c.refused) for c in example.candidates), default=0.0)


def _threshold(scored: Sequence[tuple[Example, float]], tolerance: float) -> float:
    negatives = sorted(((s, e.hard_negative) for e, s in scored if not e.answerable), reverse=True)
    stopped = max(REFUSED_SHARE, negatives[allowed_errors(len(negatives), tolerance, ASSURANCE)][0])
    # Easy questions of one sort must not buy room for errors on the other.
    for sort in (True, False):
        scores = [score for score, hard in negatives if hard is sort]
        if len(scores) * tolerance >= 1:
            stopped = max(stopped, scores[int(len(scores) * tolerance)])
    # Any higher threshold keeps the bound, and up to the next answerable question it costs nothing.
    following = min((s for e, s in scored if e.answerable and s > stopped), default=None)
    if following is None or stopped >= 1 - 2 * _STEP:
        return math.inf
    return min(1 - _STEP, max(stopped + _STEP, round((stopped + following) / 2, 8)))
