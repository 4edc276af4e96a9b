"""Labelled answers, judged as `check_answer` would. These checks count in no report."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Annotated, Self

from pydantic import Field, model_validator

from attestmem.access.lineage import Lineage
from attestmem.access.sight import sight_of
from attestmem.inputs.arguments import MAX_LINKS, AnswerText, Name, QueryText, Text
from attestmem.ledger.errors import InvalidInput
from attestmem.ledger.frozen import Frozen
from attestmem.models.embedding import require_same_embedder
from attestmem.models.inference import Models
from attestmem.models.passages import split
from attestmem.projections.store import Store
from attestmem.projections.tables import names
from attestmem.recall.answers.check import statements
from attestmem.recall.answers.evidence import Gathering, Given
from attestmem.recall.answers.judge import Judgement, judge
from attestmem.recall.answers.sources import Source
from attestmem.recall.calibration.parameters import Combiner
from attestmem.recall.calibration.profiles import calibration_in_force
from attestmem.recall.question import Question
from attestmem.recall.recall import search
from attestmem.records.read import visible_rows

_UNDATED = datetime.min.replace(tzinfo=UTC)


class LabelledAnswer(Frozen, extra="forbid", hide_input_in_errors=True):
    """What an agent said, and whether its evidence supports all of it.

    The evidence is the texts in `evidence`, or else what `question` recalls, or else all of `subject`.
    """

    answer: AnswerText
    supported: bool
    id: Name | None = None
    kind: Name | None = None
    subject: Name | None = None
    question: QueryText | None = None
    evidence: Annotated[tuple[Text, ...], Field(max_length=MAX_LINKS)] = ()

    @model_validator(mode="after")
    def _has_evidence(self) -> Self:
        if not (self.evidence or self.question or self.subject):
            raise ValueError("an answer needs a question, a subject or evidence to be checked against")
        return self


def distinct(answers: Sequence[LabelledAnswer]) -> list[LabelledAnswer]:
    """A repeat would inflate a bound."""
    return list({(e.answer.casefold(), e.subject, e.question, e.evidence): e for e in answers}.values())


def judged(
    store: Store,
    models: Models,
    principal: str,
    answers: Sequence[LabelledAnswer],
    like: Question,
    combiner: Combiner,
) -> Iterator[list[Judgement]]:
    """Each answer's claims. `like` is a question with the store's settings."""
    for number, each in enumerate(answers, 1):
        sources = (
            _of_texts(each.evidence, models)
            if each.evidence
            else _stored(store, models, principal, each, like)
        )
        if sources is None:
            raise InvalidInput(f"Answer {number} is about a subject that the store does not know.")
        yield judge(statements(each.answer), sources, models, combiner)


def _of_texts(texts: Sequence[str], models: Models) -> list[Source]:
    pieces = [
        (str(number), text[start:end]) for number, text in enumerate(texts) for start, end in split(text)
    ]
    vectors = models.embed([text for _, text in pieces])
    return [Source(record, text, vectors[at], (_UNDATED, at)) for at, (record, text) in enumerate(pieces)]


def _stored(
    store: Store, models: Models, principal: str, answer: LabelledAnswer, like: Question
) -> list[Source] | None:
    with store.reading() as reading:
        require_same_embedder(reading, models)
        sight = sight_of(reading, principal)
        subject = answer.subject and names.handle(reading, "subject", answer.subject)
        if subject == names.UNKNOWN:
            return None
        if answer.question is None:
            lineage = Lineage(reading, sight)
            rows = [row for row in visible_rows(reading, sight, subject) if not lineage.successor(row)]
            given = [
                Given(row.id, versions[-1].version)
                for row, versions in zip(rows, lineage.versions(rows), strict=True)
            ]
        else:
            question = replace(
                like, query=answer.question, subjects=(answer.subject,) if answer.subject else ()
            )
            calibration = calibration_in_force(reading, models, like.profile).calibration
            verdict, _ = search(
                store, reading, models, sight, [subject] if subject else None, question, calibration
            )
            given = [
                Given(e.row.id, e.evidence.record.version) for role, e in verdict.shown if role == "evidence"
            ]
            given += [Given(each.row.id, None) for each in verdict.outdated if given]
        return list(Gathering(store, reading, sight, given, like.min_trust).sources())
