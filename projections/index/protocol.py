"""What recall and erasure need of a vector index.

An index is disposable. It holds vectors, segment numbers and positions, but no text. Before it searches
a partition it makes sure that its copy has the partition's generation and all its points.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from attestmem.projections.index.slices import Slice
from attestmem.projections.session import Reading
from attestmem.projections.tables import placement
from attestmem.projections.tables.placement import Partition


class Moved(Exception):
    """The partition has a newer generation than the one asked for. Select again."""


def require_current(reading: Reading, partition: Partition) -> None:
    """Also called after points were read, since a split meanwhile would have left some out."""
    current = placement.partition(reading.connection, partition.id)
    if current is None or current.generation != partition.generation:
        raise Moved


class Index(Protocol):
    def nearest(
        self, reading: Reading, part: Slice, vector: NDArray[np.float32], limit: int
    ) -> list[tuple[int, float]]:
        """The points with the highest dot product, by exact search, best first."""

    def postings(self, reading: Reading, part: Slice, dimensions: Sequence[int]) -> list[dict[int, float]]:
        """For each sparse dimension, every point that has it, with its weight."""

    def refresh(self, reading: Reading, partition: Partition, *, flush: bool = False) -> None:
        """Take in the partition's new points. Without `flush` this may be put off until it is searched."""

    def prepare(self, reading: Reading, successor: Partition) -> None:
        """Build a partition's next generation afresh, while its current one goes on serving."""

    def retire(self, reading: Reading, *, everywhere: bool = False) -> None:
        """Remove what is left of past generations; with `everywhere`, also from other processes' copies."""

    def contents(self, reading: Reading, partitions: Sequence[int]) -> Iterator[Path | bytes]:
        """What a scan for these partitions' vectors must read: files, or else what a server gives back."""

    @property
    def checked(self) -> tuple[str, ...]:
        """What `retire` makes sure of beyond such a scan, as sentences for the certificate."""

    @property
    def unchecked(self) -> tuple[str, ...]:
        """What such a scan does not reach, as sentences for the certificate."""

    def encode(self, vector: NDArray[np.float32]) -> bytes:
        """A vector as `contents` holds it."""

    def drop_untrusted(self, reading: Reading) -> None:
        """On opening: remove whatever a crash, an old copy or another history has left."""

    def clear(self) -> None:
        """Remove this process's copy."""

    def close(self) -> None: ...
