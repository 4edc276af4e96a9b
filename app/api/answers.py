"""The calls of `Memory` that check what an agent says, and that calibrate and evaluate that check."""

from collections.abc import Callable, Iterator, Sequence
from typing import Annotated

from pydantic import Field

from attestmem.api.operation import ANYONE, OVERSEERS, OWNERS, Group, operation
from attestmem.inputs.arguments import AnswerText, Receipts
from attestmem.ledger.clock import from_micros
from attestmem.recall.answers import check, labelled, threshold
from attestmem.recall.answers.check import AnswerCheck
from attestmem.recall.answers.judge import Judgement
from attestmem.recall.answers.labelled import LabelledAnswer
from attestmem.recall.calibration.parameters import Calibration, TradeOff
from attestmem.recall.calibration.profiles import set_calibration
from attestmem.recall.fitting.evaluation import Evaluation, Trial, summarise
from attestmem.recall.fitting.fit import TOLERANCES
from attestmem.recall.question import Question

Progress = Callable[[int, int], None]
Tolerance = Annotated[float, Field(strict=True, ge=1e-6, lt=1)]
Answers = Annotated[Sequence[LabelledAnswer], Field(min_length=1)]

_TOLERANCE = 0.05


class CalibrationVersion(Calibration):
    """A calibration as a store has it. Version 0 is the shipped default.

    `notice` says what to run if the store's own calibration no longer applies.
    """

    version: int
    notice: str | None = None


class AnswerCalls(Group):
    _progress: Progress | None = None

    @operation("check_answer", ANYONE, pace="read", repeatable=True)
    def check_answer(self, answer: AnswerText, *, receipts: Receipts) -> AnswerCheck:
        """Whether the evidence of the caller's own recalls and briefs bears out each claim of an answer.

        A claim is `supported`, `contradicted`, `outdated` or, where the evidence is silent, `unsupported`.
        Greetings, apologies, questions and "I do not know" are no claims. An abstention is no evidence, and
        nor is a record that the caller may no longer see. The limits are 8,000 characters, 100 claims and 20
        receipts.

        Raises `NotFound` for a receipt that is unknown or another principal's, `ServiceUnavailable` for an
        outage, and `ModelMismatch` if the reader is not a shipped one.
        """
        runtime = self._runtime
        return check.check_answer(
            self._store,
            runtime.models,
            self._principal,
            answer,
            receipts,
            min_trust=runtime.config.min_trust,
            keep=runtime.config.keep_queries,
        )

    @operation("answer_calibration", OVERSEERS, repeatable=True)
    def answer_calibration(self) -> CalibrationVersion:
        """The calibration in force for `check_answer`. A supported answer counts as answerable."""
        with self._store.reading() as reading:
            version, found = threshold.in_force(reading, self._runtime.models)
        return CalibrationVersion(version=version, **dict(found))

    @operation("evaluate_answers", OWNERS, repeatable=True, log_read=True)
    def evaluate_answers(self, answers: Answers) -> Evaluation:
        """Put labelled answers to the check, and sum up. A supported one counts as an answerable question.

        A trial's outcome is the verdict on its weakest claim. These checks count in no report.
        """
        in_force = self._in_force()
        return summarise(
            [
                Trial(
                    id=each.id or str(number),
                    kind=each.kind,
                    answerable=each.supported,
                    outcome="supported" if weakest.confidence >= in_force.threshold else weakest.otherwise,
                    confidence=weakest.confidence,
                    hit=None,
                )
                for number, (each, weakest) in enumerate(self._weakest(answers, in_force), 1)
            ]
        )

    @operation("answer_trade_off", OWNERS, repeatable=True, log_read=True)
    def answer_trade_off(self, answers: Answers) -> list[TradeOff]:
        """What calibrating the check on these answers would give at each tolerance. Nothing is changed."""
        good, wrong = self._confidences(answers, TOLERANCES[-1])
        return [threshold.trade_off(good, wrong, each) for each in TOLERANCES]

    @operation("fit_answer_calibration", OWNERS)
    def fit_answer_calibration(
        self, answers: Answers, *, max_unsupported: Tolerance | None = None
    ) -> CalibrationVersion:
        """Choose the threshold of `check_answer` on labelled answers, and put it in force.

        `max_unsupported` is the tolerated share of wrong answers that pass, 0.05 by default. Raises
        `CalibrationError` if the answers are too few for it.
        """
        tolerance = max_unsupported or _TOLERANCE
        today = from_micros(self._store.ledger.time.read()).date()
        start = self._in_force().model_copy(
            update={"data": "the store's own labelled answers", "fitted_on": today}
        )
        fitted = threshold.fitted(start, *self._confidences(answers, tolerance), tolerance)
        with self._store.writing() as writing:
            version = set_calibration(writing, self._by(writing), fitted)
        return CalibrationVersion(version=version, **dict(fitted))

    def _in_force(self) -> Calibration:
        with self._store.reading() as reading:
            return threshold.in_force(reading, self._runtime.models)[1]

    def _confidences(
        self, answers: Sequence[LabelledAnswer], tolerance: float
    ) -> tuple[list[float], list[float]]:
        """Those of the supported answers, and of the wrong ones."""
        answers = labelled.distinct(answers)
        threshold.require_enough([each.supported for each in answers], tolerance)
        good, wrong = list[float](), list[float]()
        for each, weakest in self._weakest(answers, self._in_force()):
            (good if each.supported else wrong).append(weakest.confidence)
        return good, wrong

    def _weakest(
        self, answers: Sequence[LabelledAnswer], calibration: Calibration
    ) -> Iterator[tuple[LabelledAnswer, Judgement]]:
        config = self._runtime.config
        like = Question("", profile=config.profile, min_trust=config.min_trust)
        every = labelled.judged(
            self._store, self._runtime.models, self._principal, answers, like, calibration.combiner
        )
        for number, (each, claims) in enumerate(zip(answers, every, strict=True), 1):
            yield each, min(claims, key=lambda claim: claim.confidence, default=Judgement(1.0))
            if self._progress:
                self._progress(number, len(answers))
