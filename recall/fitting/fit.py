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
from attestmem.recall.calibration.parameters import (
    REFUSED_SHARE,
    Calibration,
    Combiner,
    Counts,
    ErrorCount,
    Languages,
    Profile,
    TradeOff,
)
from attestmem.recall.fitting.binomial import allowed_errors, trials_needed
from attestmem.recall.fitting.weights import Example, fit_scale, fit_weights

ASSURANCE = 0.9
TOLERANCES = (0.01, 0.02, 0.03, 0.05, 0.1, 0.15, 0.2, 0.3)
# No sample may teach that a mismatch is good, or a match bad.
DIRECTIONS = {
    **dict.fromkeys(("reranker", "reader", "cosine", "literal"), 1),
    **dict.fromkeys(("only_asks", "place", "rival"), -1),
    **dict.fromkeys(("name_unsaid", "other_named", "date_unsaid"), -1),
}
_FEWEST_ANSWERABLE = 20
# The threshold has first call on the questions. Only those beyond this many unanswerable ones move a weight.
_HELD_OUT_FEWEST, _HELD_OUT_SHARE = 300, 1 / 3
# With this many unanswerable questions of its own, a file is taken to show the mix of real traffic.
_OWN_MIX_COUNT, _OWN_MIX_SHARE = 20, 0.1
_ALWAYS = 0.8
# Probabilities are rounded to eight places.
_STEP = 1e-8

_Scored = Sequence[tuple[Example, float]]


@dataclass(frozen=True, slots=True)
class Prior:
    """The fit to start from, and how hard it is held. With no `stiffness`, its weights stay as they are."""

    combiner: Combiner
    stiffness: float | None = 4.0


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
            f"questions, and there are {answerable}. Add {_FEWEST_ANSWERABLE - answerable} more."
        )
    if unanswerable < (needed := trials_needed(tolerance, ASSURANCE)):
        enough = next((each for each in TOLERANCES if trials_needed(each, ASSURANCE) <= unanswerable), None)
        raise CalibrationError(
            f"Too little data: a tolerance of {tolerance:g} needs at least {needed} different questions "
            f"that are unanswerable or name their evidence, and there are {unanswerable}. "
            f"Add {needed - unanswerable} more{f', or raise the tolerance to {enough:g}' if enough else ''}."
        )


def preview(examples: Sequence[Example], prior: Prior) -> tuple[TradeOff, ...]:
    """What `fit` would give at each of the usual tolerances."""
    _, scored = _fitted(examples, prior, TOLERANCES[0], like_traffic=True)
    return tuple(_trade_off(scored, each) for each in TOLERANCES)


def fit(
    examples: Sequence[Example],
    *,
    profile: Profile,
    digests: Mapping[str, str],
    tolerance: float,
    prior: Prior,
    data: str,
    today: date,
    languages: Languages = "english",
    like_traffic: bool = True,
) -> Calibration:
    """Raises `CalibrationError` with the reason.

    `data` says in general words what the questions were, and `like_traffic` whether their share of
    unanswerable ones is to be expected in use.
    """
    labels = Counter(example.answerable for example in examples)
    check_enough(labels[True], labels[False], tolerance)
    combiner, scored = _fitted(examples, prior, tolerance, like_traffic=like_traffic)
    chosen, every = _trade_off(scored, tolerance), tuple(_trade_off(scored, each) for each in TOLERANCES)
    if chosen.threshold is None or (answered := 1 - (chosen.abstention_rate or 0)) <= tolerance:
        answered = 0.0 if chosen.threshold is None else answered
        others = [
            f"{e.tolerance:g} would refuse {e.abstention_rate:.0%}"
            for e in every
            if e.threshold and e.tolerance > tolerance
        ]
        raise CalibrationError(
            f"The threshold would almost never fire: within a tolerance of {tolerance:g} it passes "
            f"{answered:.0%} of the held-out answerable questions. Check the labels, and that `evidence` "
            f"lists every record that answers, or raise the tolerance"
            f"{': ' * bool(others)}{', '.join(others)}."
        )
    hard, held = sum(each.hard_negative for each in examples), Counter(each.answerable for each, _ in scored)
    return Calibration(
        profile=profile,
        digests=dict(digests),
        combiner=combiner,
        assurance=ASSURANCE,
        **chosen.model_dump(exclude={"more_needed"}),
        counts=Counts(
            answerable=labels[True],
            unanswerable=labels[False] - hard,
            hard_negatives=hard,
            held_out_answerable=held[True],
            held_out_unanswerable=held[False],
        ),
        data=data,
        fitted_on=today,
        languages=languages,
        trade_off=every,
        wrong_evidence=_wrong_evidence(scored, combiner, chosen.threshold),
    )


def _wrong_evidence(scored: _Scored, combiner: Combiner, threshold: float) -> ErrorCount | None:
    wrong = [
        all(
            combiner.probability(each.signals, refused=each.refused) < threshold
            for each in example.candidates
            if each.passage.record in example.evidence
        )
        for example, confidence in scored
        if example.evidence and confidence >= threshold
    ]
    return ErrorCount(errors=sum(wrong), questions=len(wrong)) if wrong else None


def train(examples: Sequence[Example], prior: Prior) -> dict[str, float]:
    """Each question counts twice: for which candidate answers it, and for whether any does."""
    if prior.stiffness is None:
        return prior.combiner.weights
    unplaced = [Example(example.candidates, example.answerable) for example in examples]
    return fit_weights([*examples, *unplaced], prior.combiner.weights, 2 * prior.stiffness, DIRECTIONS)


def _fitted(
    examples: Sequence[Example], prior: Prior, tolerance: float, *, like_traffic: bool
) -> tuple[Combiner, _Scored]:
    """The weights and the scale, and the confidence that they give each held-out question."""
    training, held_out = _split(examples, tolerance) if prior.stiffness else ([], examples)
    start = prior.combiner.model_copy(update={"weights": train(training, prior)})
    combiner = fit_scale(start, _traffic(examples) if like_traffic else examples)
    return combiner, [(example, _confidence(example, combiner)) for example in held_out]


def _trade_off(scored: _Scored, tolerance: float) -> TradeOff:
    answerable, unanswerable = ([s for e, s in scored if e.answerable is side] for side in (True, False))
    if (more := trials_needed(tolerance, ASSURANCE) - len(unanswerable)) > 0:
        return TradeOff(tolerance=tolerance, more_needed=more)
    if (threshold := _threshold(scored, tolerance)) == math.inf:
        return TradeOff(tolerance=tolerance)
    answered, unsupported = (
        sum(s >= threshold for s in side) / len(side) for side in (answerable, unanswerable)
    )
    return TradeOff(
        tolerance=tolerance,
        threshold=threshold,
        unsupported_rate=round(unsupported, 4),
        abstention_rate=round(1 - answered, 4),
    )


def _split(examples: Sequence[Example], tolerance: float) -> tuple[list[Example], list[Example]]:
    groups: dict[str, list[Example]] = {}
    for example in examples:
        groups.setdefault(example.group, []).append(example)
    training: list[Example] = []
    held_out: list[Example] = []
    held: Counter[bool] = Counter()
    for group in sorted(groups, key=lambda name: hashlib.sha256(name.encode(errors="replace")).digest()):
        if (
            len(held_out) < _HELD_OUT_SHARE * len(examples)
            or held[False] < max(_HELD_OUT_FEWEST, trials_needed(tolerance, ASSURANCE))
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


def _threshold(scored: _Scored, tolerance: float) -> float:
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
