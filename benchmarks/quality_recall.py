"""Recall on a real store with some records left out, beside a plain cosine search of the same index."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from attestmem import Memory
from attestmem.importing import import_file
from attestmem.ledger.events.log import OWNER
from attestmem.projections import names
from attestmem.projections.sight import sight_of
from attestmem.question_files import read_questions
from attestmem.recall import metrics
from attestmem.recall.calibration import Calibration
from attestmem.recall.evaluation import TOP, Trial, trial
from attestmem.recall.models import Models
from attestmem.recall.questions import LabelledQuestion
from attestmem.recall.recalling import Question, search
from attestmem.recall.visible import VisibleCorpus
from attestmem.scratch import scratch_store


@dataclass(frozen=True)
class Asked:
    """`without` holds the refs of records that are treated as never written."""

    question: LabelledQuestion
    without: frozenset[str] = frozenset()
    principal: str = OWNER


def removed(question: LabelledQuestion, also: Iterable[str] = (), principal: str = OWNER) -> Asked:
    unanswerable = question.model_copy(update={"answerable": False, "kind": "removed", "evidence": ()})
    return Asked(unanswerable, frozenset([*question.evidence, *also]), principal)


class Bench:
    def __init__(self, memory: Memory, models: Models, questions: list[LabelledQuestion]) -> None:
        self.memory, self.models, self.questions = memory, models, questions
        self.records = {record.ref or record.id: record for record in memory.records()}

    def recall(self, asked: Asked, calibration: Calibration | None) -> Trial:
        """All that `Memory.recall` does but log it. With no calibration, the cosine baseline."""
        store, question = self.memory._store, asked.question
        with store.reading() as reading:
            left_out = frozenset(self.records[ref].id for ref in asked.without)
            sight = replace(sight_of(reading, asked.principal), left_out=left_out)
            subject = question.subject and names.handle(reading, "subject", question.subject)
            if calibration is None:
                return self._cosine(question, VisibleCorpus(reading, store.index, sight, subject))
            request = Question(question.question, question.subject, TOP, leads=True)
            verdict, _ = search(store, reading, self.models, sight, subject, request, calibration)
        return trial(0, question, verdict.result)

    def run(self, every: Iterable[Asked], calibration: Calibration | None) -> list[Trial]:
        return [self.recall(asked, calibration) for asked in every]

    def _cosine(self, question: LabelledQuestion, corpus: VisibleCorpus) -> Trial:
        hits = corpus.nearest(self.models.embed([question.question])[0], 4 * TOP)
        passages = corpus.passages([passage for passage, _ in hits])
        best = list(dict.fromkeys(passages[passage].record for passage, _ in hits))[:TOP]
        hit = any(self.records[ref].id in best for ref in question.evidence)
        return Trial(
            id=question.id or "",
            kind=question.kind,
            answerable=question.answerable,
            outcome="found",
            confidence=max(0.0, hits[0][1]),
            hit=hit if question.answerable else None,
        )


@contextmanager
def bench(folder: Path, models: Models) -> Iterator[Bench]:
    """A temporary store with the folder's records.jsonl, and its questions.jsonl."""
    with scratch_store(models) as memory:
        import_file(memory, folder / "records.jsonl")
        yield Bench(memory, models, read_questions(folder / "questions.jsonl").questions)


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
