"""Lays each request beside the passages of its case."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from attestmem.inputs.outline import own_words
from attestmem.models.heads import Need
from attestmem.models.passages import split
from attestmem.models.wording import Wording, questions_in, word_passage, word_request
from attestmem.projections.index.terms import terms
from training.cases import Case, Record, Request


@dataclass(frozen=True, slots=True)
class Pair:
    """`span` is the answer's place in the passage, and `weight` the pair's share in the loss.

    A pair for another `head` than answering has the `labels` of which any is right. `needs` has those of
    that head's outputs that are known.
    """

    question: str
    passage: str
    answers: bool
    span: tuple[int, int] | None = None
    weight: float = 1.0
    head: str | None = None
    labels: tuple[str, ...] = ()
    needs: tuple[tuple[Need, bool], ...] = ()


@dataclass(frozen=True, slots=True)
class Task:
    """A request, or a part of one, with a passage for each record of its case.

    `bare` has the same passages with only the questions of the turn before.
    """

    case: Case
    request: Request
    passages: tuple[Wording, ...]
    bare: tuple[Wording, ...]

    @property
    def question(self) -> str:
        return word_request(self.request.text, self.request.conversation)

    @property
    def listed(self) -> tuple[int, ...]:
        """The records that answer, whether or not they still hold."""
        return self.request.records + self.request.outdated

    def pair(self, index: int, weight: float = 1.0, *, bare: bool = False) -> Pair:
        request, passage = self.request, (self.bare if bare else self.passages)[index]
        span, answers = None, index in self.listed
        if request.answer and index == request.records[0]:
            start = passage.text.find(request.answer, passage.start)
            span = (start, start + len(request.answer)) if start >= 0 else None
        return Pair(self.question, passage.text, answers, span, weight, needs=tuple(self._needs(answers)))

    def _needs(self, answers: bool) -> Iterator[tuple[Need, bool]]:
        kind = self.request.kind
        if self.request.records and kind not in ("topic", "parts", "part"):
            yield "every", kind == "set"
        if self.case.raw or kind == "latest":
            yield "past", kind == "past"
        if answers:
            yield "another", kind == "bridge"


@cache
def stems(text: str) -> frozenset[str]:
    return frozenset(terms(text))


def tasks(cases: Sequence[Case]) -> list[Task]:
    """A request of several parts is asked whole, in case a plan does not split it, and part by part."""
    found = []
    for case in cases:
        passages, bare = zip(*_passages(case), strict=True)
        found += [
            Task(case, asked, passages, bare) for whole in case.requests for asked in (whole, *whole.parts)
        ]
    return found


def _passages(case: Case) -> Iterator[tuple[Wording, Wording]]:
    answers = [(request.records[0], request.answer) for request in case.requests if request.answer]
    # Every other document has its title as the heading of its passages.
    titled = case.raw and len(case.subject.split()) > 3 and len(case.subject) % 2
    heading = case.subject if titled and not any(record.speaker for record in case.records) else None
    for index, record in enumerate(case.records):
        before = case.records[index - 1] if index else Record("")
        previous = before.text[: own_words(before.text)] if record.speaker and before.speaker else None
        text = record.text[: own_words(record.text)]
        # Of a long record, the passage with most of the answers stands for the whole.
        text = max(
            (text[start:end] for start, end in split(text)),
            key=lambda piece: sum(at == index and answer in piece for at, answer in answers),
        )
        yield (
            word_passage(text, label=record.speaker, previous=previous, heading=heading),
            word_passage(text, label=record.speaker, previous=questions_in(previous), heading=heading),
        )
