"""The part of one partition that a search may touch."""

from dataclasses import dataclass

from attestmem.ledger.log import END
from attestmem.projections.tables.placement import Partition


@dataclass
class Slice:
    partition: Partition
    segments: set[int] | None
    """None stands for all of them."""
    excluded: set[int]
    until: int = END
    """Only points of versions before this position count."""
    only: frozenset[int] | None = None
    """If given, only these points count."""
    keep_open: bool = True
    """Whether more searches of the partition are likely. A check of them all must not fill the memory."""

    def has(self, segment: int) -> bool:
        return self.segments is None or segment in self.segments
