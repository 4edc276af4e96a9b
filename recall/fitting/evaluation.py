"""What recall did with labelled questions, summed up."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from attestmem.ledger.errors import InvalidInput, ServiceUnavailable
from attestmem.ledger.frozen import Frozen
from attestmem.recall.fitting import binomial, metrics
from attestmem.recall.fitting.questions import LabelledQuestion
from attestmem.recall.results import Contested, Evidence, Found, Result, Stale, Unavailable

TOP = 5
_MOST_POINTS = 200


class Trial(Frozen):
    """One question's outcome. `hit` is whether its evidence was among the best five, where it names any."""

    id: str
    kind: str | None
    answerable: bool
    outcome: str
    confidence: float
    hit: bool | None

    @property
    def passed(self) -> bool:
        return self.outcome in ("found", "supported")


class Estimate(Frozen):
    """A figure, its 95% interval, and the number of questions that it rests on."""

    value: float
    low: float
    high: float
    questions: int


class OutcomeFigures(Frozen):
    """A figure is None where no question bears on it."""

    answerable: int
    unanswerable: int
    unsupported_answer_rate: Estimate | None
    unnecessary_abstention_rate: Estimate | None
    evidence_hit_rate: Estimate | None
    auc: Estimate | None
    calibration_error: Estimate | None


class Bin(Frozen):
    """Questions of like confidence: their mean confidence, and the share that is answerable."""

    confidence: float
    answerable: Estimate


class CoveragePoint(Frozen):
    """At this threshold, `coverage` of the questions are answered, and `risk` of those are unanswerable."""

    threshold: float
    coverage: float
    risk: float


class Evaluation(OutcomeFigures):
    """`abstention_score` is the share of unanswerable questions that was refused."""

    abstention_score: Estimate | None
    outcomes: dict[str, int]
    by_kind: dict[str, OutcomeFigures]
    reliability: list[Bin]
    risk_coverage: list[CoveragePoint]
    trials: list[Trial]

    def exceeded(
        self, *, max_unsupported: float | None = None, max_abstention: float | None = None
    ) -> list[str]:
        """A sentence for each bound that its error rate is past."""
        check_bounds(self.answerable, self.unanswerable, max_unsupported, max_abstention)
        rates = (
            ("unsupported-answer", self.unsupported_answer_rate, max_unsupported),
            ("unnecessary-abstention", self.unnecessary_abstention_rate, max_abstention),
        )
        return [
            f"The {name} rate is {rate.value:.4g}, past its bound of {bound:g}."
            for name, rate, bound in rates
            if rate and bound is not None and rate.value > bound
        ]


def check_bounds(
    answerable: int, unanswerable: int, max_unsupported: float | None, max_abstention: float | None
) -> None:
    """A bound on a rate that cannot be measured would never fail, so it is refused."""
    for name, bound, count, label in (
        ("unsupported answers", max_unsupported, unanswerable, "unanswerable"),
        ("abstentions", max_abstention, answerable, "answerable"),
    ):
        if bound is not None and not 0 <= bound <= 1:
            raise InvalidInput(f"The bound on {name} must be from 0 to 1, such as 0.05.")
        if bound is not None and not count:
            raise InvalidInput(f"The bound on {name} needs {label} questions, and there are none.")


def trial(number: int, question: LabelledQuestion, result: Result) -> Trial:
    """`result` is of a recall with leads."""
    if isinstance(result, Unavailable):
        raise ServiceUnavailable(f"Recall was unavailable at question {number}. An outage is no abstention.")
    given: Sequence[Evidence] = ()
    if isinstance(result, Found | Contested):
        given = result.evidence if isinstance(result, Found) else result.sides
    elif isinstance(result, Stale):
        given = (result.last_known,)
    best = {name for each in (*given, *result.leads)[:TOP] for name in (each.record.ref, each.record.id)}
    return Trial(
        id=question.id or str(number),
        kind=question.kind,
        answerable=question.answerable,
        outcome=result.outcome,
        confidence=result.confidence,
        hit=not best.isdisjoint(question.evidence) if question.answerable and question.evidence else None,
    )


def summarise(trials: Sequence[Trial]) -> Evaluation:
    if not trials:
        raise InvalidInput("There are no questions.")
    kinds: dict[str, list[Trial]] = {}
    for each in trials:
        if each.kind is not None:
            kinds.setdefault(each.kind, []).append(each)
    scores, labels = _arrays(trials)
    bins = metrics.bin_of(scores)
    curve = metrics.risk_coverage(scores, labels)
    shown = np.unique(np.linspace(0, len(curve) - 1, _MOST_POINTS).round().astype(int))
    return Evaluation(
        **dict(_figures(trials, trials)),
        abstention_score=_rate([not each.passed for each in trials if not each.answerable]),
        outcomes=dict(Counter(each.outcome for each in trials)),
        by_kind={kind: _figures(kinds[kind], trials) for kind in sorted(kinds)},
        reliability=[
            Bin(confidence=float(scores[bins == number].mean()), answerable=share)
            for number in range(metrics.BINS)
            if (share := _rate(labels[bins == number].tolist()))
        ],
        risk_coverage=[
            CoveragePoint(threshold=t, coverage=c, risk=r) for t, c, r in (curve[i] for i in shown)
        ],
        trials=list(trials),
    )


def _figures(own: Sequence[Trial], every: Sequence[Trial]) -> OutcomeFigures:
    """A kind with one label only takes its AUC against all questions of the other."""
    labels = Counter(each.answerable for each in own)
    compared = [*own, *(each for each in every if each.answerable not in labels)]
    separable = len({each.answerable for each in compared}) == 2
    return OutcomeFigures(
        answerable=labels[True],
        unanswerable=labels[False],
        unsupported_answer_rate=_rate([each.passed for each in own if not each.answerable]),
        unnecessary_abstention_rate=_rate([not each.passed for each in own if each.answerable]),
        evidence_hit_rate=_rate([each.hit for each in own if each.hit is not None]),
        auc=_measured(metrics.auc, compared) if separable else None,
        calibration_error=_measured(metrics.calibration_error, own),
    )


def _arrays(trials: Sequence[Trial]) -> tuple[metrics.Scores, metrics.Labels]:
    return np.array([each.confidence for each in trials]), np.array([each.answerable for each in trials])


def _rate(flags: Sequence[bool]) -> Estimate | None:
    if not flags:
        return None
    low, high = binomial.interval(sum(flags), len(flags))
    return Estimate(value=sum(flags) / len(flags), low=low, high=high, questions=len(flags))


def _measured(
    measure: Callable[[metrics.Scores, metrics.Labels], float], trials: Sequence[Trial]
) -> Estimate:
    scores, labels = _arrays(trials)
    low, high = metrics.resampled(measure, scores, labels)
    return Estimate(value=measure(scores, labels), low=low, high=high, questions=len(trials))
