"""The calls of `Memory` that calibrate and evaluate recall."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, cast

from attestmem.access.sight import acting
from attestmem.api.answers import AnswerCalls, CalibrationVersion, Progress, Tolerance
from attestmem.api.operation import (
    OVERSEERS,
    OWNERS,
    composite,
    operation,
)
from attestmem.api.records.recall import RecallingCalls
from attestmem.api.records.writes import WritingCalls
from attestmem.ledger.clock import from_micros
from attestmem.ledger.errors import InvalidInput, ModelMismatch
from attestmem.ledger.events.log import OWNER
from attestmem.models.embedding import require_same_embedder
from attestmem.recall.calibration import profiles
from attestmem.recall.calibration.parameters import (
    Calibration,
    Profile,
    TradeOff,
    shipped,
    shipped_for,
)
from attestmem.recall.fitting import evaluation, fit
from attestmem.recall.fitting.evaluation import Evaluation
from attestmem.recall.fitting.examples import make_examples
from attestmem.recall.fitting.questions import LabelledQuestion, distinct
from attestmem.recall.fitting.weights import Example

if TYPE_CHECKING:
    from attestmem.importing.questions.files import Questions, QuestionSet

_TOLERANCES: dict[Profile, float] = {"careful": 0.05, "strict": 0.02, "fast": 0.05}
_BATCH = 1_000


def _own(questions: "Questions") -> "QuestionSet":
    from attestmem.importing.questions.files import read_questions

    given = read_questions(questions)
    if given.records:
        raise InvalidInput(
            "This file brings its own records. Calibrate on questions about the store's records."
        )
    return given


class CalibratingCalls(AnswerCalls):
    @composite
    def calibrate(
        self,
        questions: "Questions",
        *,
        max_unsupported: float | None = None,
        profile: Profile | None = None,
        progress: Progress | None = None,
    ) -> CalibrationVersion:
        """`fit_calibration`, with the questions from a file or from mappings.

        Given labelled answers, it is `fit_answer_calibration`.
        """
        calls, given = self._reporting(progress), _own(questions)
        if given.answers:
            return calls.fit_answer_calibration(given.answers, max_unsupported=max_unsupported)
        return calls.fit_calibration(given.questions, max_unsupported=max_unsupported, profile=profile)

    @composite
    def preview_calibration(
        self, questions: "Questions", *, profile: Profile | None = None, progress: Progress | None = None
    ) -> list[TradeOff]:
        """`trade_off` or `answer_trade_off`, with the questions or answers from a file or from mappings."""
        calls, given = self._reporting(progress), _own(questions)
        return (
            calls.answer_trade_off(given.answers)
            if given.answers
            else calls.trade_off(given.questions, profile=profile)
        )

    def _reporting(self, progress: Progress | None) -> "CalibratingCalls":
        calls = self._group(CalibratingCalls)
        calls._progress = progress
        return calls

    @operation("trade_off", OWNERS, repeatable=True)
    def trade_off(
        self, questions: Sequence[LabelledQuestion], *, profile: Profile | None = None
    ) -> list[TradeOff]:
        """What calibrating on these questions would give at each tolerance, or how many more it would need.

        Nothing is changed. Raises `CalibrationError` if they are too few for any tolerance.
        """
        profile = profile or self._runtime.config.profile
        return list(fit.preview(*self._examples(questions, profile, fit.TOLERANCES[-1])))

    @operation("fit_calibration", OWNERS)
    def fit_calibration(
        self,
        questions: Sequence[LabelledQuestion],
        *,
        max_unsupported: Tolerance | None = None,
        profile: Profile | None = None,
    ) -> CalibrationVersion:
        """Fit a profile on questions about this store's records, and put it in force.

        `max_unsupported` is the tolerated share of unanswerable questions that get evidence. Gives the new
        version. Raises `CalibrationError` if the questions are too few for it.
        """
        config = self._runtime.config
        profile = profile or config.profile
        tolerance = max_unsupported or _TOLERANCES[profile]
        examples, prior = self._examples(questions, profile, tolerance)
        fitted = fit.fit(
            examples,
            profile=profile,
            digests=self._runtime.models.digests(profile),
            tolerance=tolerance,
            prior=prior,
            data="labelled questions about the store's own records",
            today=from_micros(self._store.ledger.time.read()).date(),
            languages=config.languages,
        )
        with self._store.writing() as writing:
            version = profiles.set_calibration(writing, self._by(writing), fitted)
        return CalibrationVersion(version=version, **dict(fitted))

    def _examples(
        self, questions: Sequence[LabelledQuestion], profile: Profile, tolerance: float
    ) -> tuple[list[Example], fit.Prior]:
        """What to fit on, and the shipped fit to start from."""
        models, languages, asked = self._runtime.models, self._runtime.config.languages, distinct(questions)
        negatives = sum(bool(each.evidence) or not each.answerable for each in asked.values())
        fit.check_enough(sum(each.answerable for each in asked.values()), negatives, tolerance)
        with self._store.reading() as reading:
            require_same_embedder(reading, models)
        examples = make_examples(
            self._store, models, self._principal, asked, profile, languages, self._progress
        )
        start = shipped_for(profile, models.digests(profile)) or shipped(profile, languages)
        return examples, fit.Prior(start.combiner)

    @operation("calibration", OVERSEERS, repeatable=True)
    def calibration(self, profile: Profile | None = None) -> CalibrationVersion:
        """The calibration in force for a profile."""
        runtime = self._runtime
        with self._store.reading() as reading:
            version, found, notice = profiles.calibration_in_force(
                reading, runtime.models, profile or runtime.config.profile
            )
        return CalibrationVersion(version=version, notice=notice, **dict(found))

    @composite
    def evaluate(
        self, questions: "Questions", *, profile: Profile | None = None, progress: Progress | None = None
    ) -> Evaluation:
        """Put labelled questions to `recall`, as the caller, and sum up the outcomes.

        A file that brings its own records is run in a temporary store, with this one's calibration. Given
        labelled answers, it is `evaluate_answers`.
        """
        from attestmem.importing.questions.files import read_questions

        given = read_questions(questions)
        if given.answers:
            return self._reporting(progress).evaluate_answers(given.answers)
        trials = []
        with self._holding(given, profile) as (reader, chosen):
            for number, each in enumerate(given.questions, 1):
                result = reader.recall(
                    each.question,
                    subject=each.subject,
                    limit=evaluation.TOP,
                    leads=True,
                    profile=chosen,
                    conversation=each.conversation or None,
                )
                trials.append(evaluation.trial(number, each, result))
                if progress:
                    progress(number, len(given.questions))
        return evaluation.summarise(trials)

    @contextmanager
    def _holding(
        self, given: "QuestionSet", profile: Profile | None
    ) -> Iterator[tuple[RecallingCalls, Profile | None]]:
        """The store that has the questions' records."""
        if not given.records:
            yield self._group(RecallingCalls), profile
            return
        from attestmem.runtime.scratch import scratch_runtime

        in_force = self.calibration(profile)
        chosen = cast(Profile, in_force.profile)
        with scratch_runtime(self._local.models if self._local else None) as runtime:
            if runtime.models.digests(chosen) != in_force.digests:
                raise ModelMismatch(
                    "the server has other models than those configured here, where this file is run"
                )
            with runtime.store.writing() as writing:
                copy = Calibration(**{name: getattr(in_force, name) for name in Calibration.model_fields})
                profiles.set_calibration(writing, acting(writing, OWNER).principal, copy)
            for start in range(0, len(given.records), _BATCH):
                WritingCalls(runtime, OWNER).remember_many(given.records[start : start + _BATCH])
            yield RecallingCalls(runtime, OWNER), chosen
