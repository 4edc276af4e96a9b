"""Putting new points into the index.

A write is durable before it gets here, and a search catches up by itself, so nothing is lost if this is
late or fails. That lets a single write return at once, and leave its point to another thread.
"""

import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress

from sqlalchemy import select

from attestmem.ledger.errors import AttestmemError
from attestmem.ledger.storage.prepared import Prepared, among
from attestmem.projections.index.protocol import Index, Moved
from attestmem.projections.session import Reading
from attestmem.projections.tables.placement import Partition
from attestmem.projections.tables.record_tables import partitions, versions

logger = logging.getLogger(__name__)

_HOMES = Prepared(
    select(partitions).where(
        partitions.c.id.in_(select(versions.c.partition).where(among(versions.c.position, "positions")))
    )
)


class Indexer:
    def __init__(self, index: Index, reading: Callable[[], AbstractContextManager[Reading]]) -> None:
        self._index, self._reading = index, reading
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="attestmem-indexer")
        self._waiting: list[int] = []
        self._lock = threading.Lock()
        self._warm = False

    def add(self, positions: Sequence[int]) -> None:
        """Index the versions at these positions. A batch, or the first write, which opens files, waits."""
        if len(positions) == 1 and self._warm:
            with self._lock, suppress(RuntimeError):  # It is raised once the store is closing.
                self._waiting += positions
                if len(self._waiting) == 1:
                    self._thread.submit(self._drain)
        elif positions:
            self._refresh(list(positions))
            self._warm = True

    def _drain(self) -> None:
        with self._lock:
            positions, self._waiting = self._waiting, []
        self._refresh(positions)

    def _refresh(self, positions: list[int]) -> None:
        try:
            with self._reading() as reading:
                for row in _HOMES.tuples(reading.connection, positions=positions):
                    with suppress(Moved):
                        self._index.refresh(reading, Partition._make(row))
        except AttestmemError as error:
            logger.warning("The index is behind, and will catch up when it is searched: %s", error)

    def wait(self) -> None:
        """Return when every write so far has been dealt with."""
        self._thread.submit(lambda: None).result()

    def close(self) -> None:
        self._thread.shutdown()
        self._index.close()
