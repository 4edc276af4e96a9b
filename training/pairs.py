"""Lays each request beside the passages of its case."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from attestmem.models.wording import Wording, word_passage
from training.cases import Case, Request


@dataclass(frozen=True, slots=True)
class Pair:
    """`span` is the answer's place in the passage, and `weight` the pair's share in the loss."""

    question: str
    passage: str
    answers: bool
    span: tuple[int, int] | None = None
    weight: float = 1.0


@dataclass(frozen=True, slots=True)
class Task:
    """A request, or a part of one, with a passage for each record of its case."""

    case: Case
    request: Request
    passages: tuple[Wording, ...]

    def pair(self, index: int, weight: float = 1.0) -> Pair:
        request, passage = self.request, self.passages[index]
        span = None
        if request.answer and index == request.records[0]:
            start = passage.text.index(request.answer, passage.start)
            span = (start, start + len(request.answer))
        return Pair(request.text, passage.text, index in request.records, span, weight)


def tasks(cases: Sequence[Case]) -> list[Task]:
    """A request of several parts is asked whole, in case a plan does not split it, and part by part."""
    found = []
    for case in cases:
        passages = tuple(_passages(case))
        found += [Task(case, asked, passages) for whole in case.requests for asked in (whole, *whole.parts)]
    return found


def _passages(case: Case) -> Iterator[Wording]:
    for before, record in zip((None, *case.records), case.records, strict=False):
        previous = before.text if before and record.speaker and before.speaker != record.speaker else None
        yield word_passage(record.text, label=record.speaker, previous=previous)
