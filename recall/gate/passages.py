"""What retrieval and the gate may know of a store: the passages that one caller can see.

Every score is a function of a `Corpus` alone, which is how hidden records stay out of it. Passage ids
grow with the order of writing, so they may break ties; their values differ between stores with the same
visible records, so nothing else may depend on them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, slots=True)
class Passage:
    """A stretch of one record's text, from offset `start`. A short record is a single passage."""

    id: int
    record: str
    subject: str
    text: str
    start: int = 0
    speaker: str | None = None
    thread: str | None = None
    occurred_at: datetime | None = None
    key: str | None = None


@dataclass(frozen=True, slots=True)
class Neighbours:
    """The visible turns around a passage in its thread, nearest first. Empty without a thread."""

    before: tuple[int, ...] = ()
    after: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class Judged:
    """A candidate, the probability that it answers the query, and the answering span of its passage."""

    passage: Passage
    answerability: float
    span: tuple[int, int] | None = None


@dataclass(frozen=True, slots=True)
class JudgedPart:
    """One thing that is asked, with its candidates, best first. `at` is the time that it asks about."""

    question: str
    candidates: list[Judged]
    wants_newest: bool = False
    at: datetime | None = None


class Corpus(Protocol):
    def size(self) -> int:
        """The number of visible passages."""

    def nearest(self, vector: NDArray[np.float32], limit: int) -> list[tuple[int, float]]:
        """Passage ids with their cosine, by exact search: best first, then in order of writing."""

    def postings(self, terms: Sequence[str]) -> Mapping[str, Mapping[int, float]]:
        """For each term, every visible passage that has it, with its weight from `term_weights`."""

    def passages(self, ids: Sequence[int]) -> Mapping[int, Passage]:
        """The passages by id. One that was erased since the search is left out."""

    def cosines(self, vector: NDArray[np.float32], ids: Sequence[int]) -> Mapping[int, float]:
        """Each passage's cosine with the vector, with the same omissions."""

    def neighbours(self, ids: Sequence[int], reach: int = 1) -> Mapping[int, Neighbours]:
        """Up to `reach` turns on each side of each passage."""
