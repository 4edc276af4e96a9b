"""Recall on a real store with some records left out, beside a plain cosine search with its embedder."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from attestmem import Memory
from attestmem.access.sight import sight_of
from attestmem.importing import import_file
from attestmem.ledger.events.log import OWNER
from attestmem.memory import scratch_store
from attestmem.models.inference import Models
from attestmem.projections.tables import names
from attestmem.recall.calibration.parameters import Calibration
from attestmem.recall.fitting import metrics
from attestmem.recall.fitting.evaluation import TOP, Trial, trial
from attestmem.recall.fitting.questions import LabelledQuestion
from attestmem.recall.question import Question, said_in
from attestmem.recall.recall import search


@dataclass(frozen=True)
class Asked:
    """`without` holds the refs of records that are treated as never written."""

    question: LabelledQuestion
    without: frozenset[str] = frozenset()
    principal: str = OWNER


class Tried(Trial):
    """`right` is whether some of the question's evidence was given as evidence, and not only as a lead."""

    right: bool


def removed(question: LabelledQuestion, also: Iterable[str] = (), principal: str = OWNER) -> Asked:
    unanswerable = question.model_copy(update={"answerable": False, "kind": "removed", "evidence": ()})
    return Asked(unanswerable, frozenset([*question.evidence, *also]), principal)


class Bench:
    def __init__(self, memory: Memory, models: Models, questions: list[LabelledQuestion]) -> None:
        self.memory, self.models, self.questions = memory, models, questions
        self.records = {record.ref or record.id: record for record in memory.records()}
        self._vectors: dict[tuple[str, str | None], tuple[list[str], NDArray[np.float32]]] = {}

    def recall(self, asked: Asked, calibration: Calibration | None) -> Trial:
        """All that `Memory.recall` does but log it. With no calibration, the cosine baseline."""
        if calibration is None:
            return self._cosine(asked)
        store, question = self.memory._store, asked.question
        with store.reading() as reading:
            left_out = frozenset(self.records[ref].id for ref in asked.without)
            sight = replace(sight_of(reading, asked.principal), left_out=left_out)
            subjects = (question.subject,) if question.subject else ()
            handles = [names.handle(reading, "subject", each) for each in subjects] or None
            request = Question(
                question.question,
                subjects,
                limit=TOP,
                leads=True,
                conversation=said_in(question.conversation, question.question),
            )
            verdict, _ = search(store, reading, self.models, sight, handles, request, calibration)
        given = {each.record.ref for each in getattr(verdict.result, "evidence", ())}
        return Tried(
            **dict(trial(0, question, verdict.result)), right=not given.isdisjoint(question.evidence)
        )

    def run(self, every: Iterable[Asked], calibration: Calibration | None) -> list[Trial]:
        return [self.recall(asked, calibration) for asked in every]

    def _cosine(self, asked: Asked) -> Trial:
        question = asked.question
        if (view := (asked.principal, question.subject)) not in self._vectors:
            reader = self.memory if asked.principal == OWNER else self.memory.acting_as(asked.principal)
            visible = list(reader.records(question.subject))
            # With the speaker's name, as such a store would be given a turn.
            texts = [f"{each.speaker}: {each.text}" if each.speaker else each.text for each in visible]
            self._vectors[view] = [each.ref or each.id for each in visible], self.models.embed(texts)
        refs, vectors = self._vectors[view]
        cosines = vectors @ self.models.embed([question.question])[0]
        best = [i for i in np.argsort(-cosines) if refs[i] not in asked.without][:TOP]
        hit = any(refs[i] in question.evidence for i in best)
        return Trial(
            id=question.id or "",
            kind=question.kind,
            answerable=question.answerable,
            outcome="found",
            confidence=max(0.0, float(cosines[best[0]])),
            hit=hit if question.answerable else None,
        )


@contextmanager
def bench(folder: Path, models: Models) -> Iterator[Bench]:
    """A temporary store with the folder's records.jsonl, and its questions.jsonl."""
    with scratch_store(models) as memory:
        import_file(memory, folder / "records.jsonl")
        rows = map(json.loads, (folder / "questions.jsonl").read_text(encoding="utf-8").splitlines())
        fields = ({name: row[name] for name in row.keys() & LabelledQuestion.model_fields} for row in rows)
        yield Bench(memory, models, [LabelledQuestion(**each) for each in fields])


def arrays(trials: list[Trial]) -> tuple[metrics.Scores, metrics.Labels]:
    return np.array([each.confidence for each in trials]), np.array([each.answerable for each in trials])


def auc(trials: list[Trial]) -> float:
    return metrics.auc(*arrays(trials))


def table(title: str, columns: dict[str, dict[str, object]]) -> None:
    """Prints Markdown, with one column for each system."""

    def cell(value: object) -> str:
        return f"{value:.3f}" if isinstance(value, float) else str(value)

    print(f"\n| {title} | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}")
    for row in dict.fromkeys(name for column in columns.values() for name in column):
        print(
            f"| {row} | {' | '.join(cell(column.get(row, '')) for column in columns.values())} |", flush=True
        )
