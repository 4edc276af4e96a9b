"""The index on a Qdrant server: a fixed number of buckets, each an alias for one collection.

A delete on the server leaves the vector on its disks, so no point is ever deleted. A collection is named
`ALIAS-STATE-NONCE`, where the state is a digest of the generations of the bucket's partitions. When one
changes, the alias is swapped to a fresh collection and the old one is dropped.

Processes need no lock. They work out the same state from the ledger, and adding a point twice is
harmless. The alias only tells them which collection to use: points are written and searched under the
collection's own name, which is chosen before any vector is read and is never used again. So a process
that stalls across an erasure finds its collection gone, and cannot bring a vector back.
"""

import secrets
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from hashlib import sha256
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from attestmem.ledger import signing
from attestmem.ledger.errors import ErasureIncomplete, ServiceUnavailable
from attestmem.projections.index import terms
from attestmem.projections.index.points import read_points
from attestmem.projections.index.progress import mark_at, trusted_position
from attestmem.projections.index.protocol import Moved, require_current
from attestmem.projections.index.qdrant_server import Gone, QdrantServer
from attestmem.projections.index.slices import Slice
from attestmem.projections.session import Reading
from attestmem.projections.tables import placement
from attestmem.projections.tables.placement import Partition

T = TypeVar("T")

BUCKETS = 64
_TRIES = 5
_NOT_QDRANT = "qdrant_url does not lead to a Qdrant server's REST interface"


def _stem(collection: str) -> str:
    return collection.rpartition("-")[0]


class ServerIndex:
    """`prefix` begins the name of every collection and alias of this store, and of nothing else."""

    unchecked: tuple[str, ...] = (
        "The index is on a Qdrant server, and the scan read what that server gives back. Its disks were not "
        "checked. It moves a dropped collection to storage/.deleted and removes it from there in its own "
        "time; after a crash it stays there until an operator deletes it.",
        "Snapshots of the dropped collections and of their shards were deleted on the node that answered. "
        "Snapshots on other nodes, of the whole server, or copied elsewhere were not checked.",
    )

    def __init__(self, server: QdrantServer, prefix: str, buckets: int = BUCKETS) -> None:
        self._server, self._prefix, self._buckets = server, f"{prefix}-", buckets
        self._targets: dict[str, str] = {}
        # Only so that this process's threads do not do the same work twice.
        self._locks = [threading.Lock() for _ in range(buckets)]

    def _alias(self, partition: int) -> str:
        return f"{self._prefix}{partition % self._buckets:02d}"

    def _stems(self, reading: Reading, partitions: Sequence[Partition]) -> dict[str, str]:
        """By alias, how the name of a collection begins if it is fit for these generations."""
        origin = reading.cached("origin", lambda: signing.identity(reading.ledger, reading.connection).origin)
        states: dict[str, str] = {}
        for each in partitions:
            alias = self._alias(each.id)
            states[alias] = f"{states.get(alias, f'{origin} {terms.VERSION}')} {each.id}:{each.generation}"
        return {alias: f"{alias}-{sha256(each.encode()).hexdigest()[:16]}" for alias, each in states.items()}

    def _own(self) -> list[str]:
        try:
            return [name for name in self._server.collections() if name.startswith(self._prefix)]
        except Gone:
            raise ServiceUnavailable(_NOT_QDRANT) from None

    def _aliases(self) -> dict[str, str]:
        try:
            return {a: name for a, name in self._server.aliases().items() if a.startswith(self._prefix)}
        except Gone:
            raise ServiceUnavailable(_NOT_QDRANT) from None

    def _stem_for(self, reading: Reading, partition: Partition) -> str:
        current = placement.all_partitions(reading.connection)
        if not any((each.id, each.generation) == (partition.id, partition.generation) for each in current):
            raise Moved
        return self._stems(reading, current)[self._alias(partition.id)]

    def _find_or_create(self, reading: Reading, stem: str, partition: int) -> str | None:
        """None if there is no collection yet, and no point to put in one."""
        if ready := [name for name in self._own() if _stem(name) == stem]:
            return ready[0]
        batch = next(read_points(reading, partition), None)
        if batch is None:
            return None
        name = f"{stem}-{secrets.token_hex(6)}"
        self._server.create(name, len(batch[0].dense))
        return name

    def _collection(self, reading: Reading, partition: Partition) -> str | None:
        alias, name = self._alias(partition.id), self._targets.get(self._alias(partition.id))
        if name and _stem(name) == self._stem_for(reading, partition):
            return name
        # Asked before the ledger is, so that a target with another state is an older one.
        name = old = self._aliases().get(alias)
        stem = self._stem_for(reading, partition)
        if old is None or _stem(old) != stem:
            if (name := self._find_or_create(reading, stem, partition.id)) is None:
                return None
            self._server.point_alias(alias, name, exists=old is not None)
            if old is not None:
                self._server.drop(old)
        assert name is not None
        self._targets[alias] = name
        return name

    def _catch_up(self, reading: Reading, name: str, partition: Partition, *, serving: bool = True) -> None:
        """Send what is missing, until every replica has the mark that follows it."""
        for _ in range(_TRIES):
            mark = self._server.mark(name, partition.id)
            position = -1 if mark is None else trusted_position(reading, mark)
            if position is None:
                self._server.drop(name)
                raise Gone
            if position >= partition.latest:
                return
            for batch in read_points(reading, partition.id, position):
                self._server.add(name, partition.id, batch)
                position = batch[-1].position
            if serving:
                require_current(reading, partition)
            self._server.set_mark(name, partition.id, mark_at(reading, max(position, partition.latest)))
        raise ServiceUnavailable("a replica on the Qdrant server is behind the others")

    def _use(self, reading: Reading, partition: Partition, work: Callable[[str], T], empty: T) -> T:
        for _ in range(_TRIES):
            try:
                with self._locks[partition.id % self._buckets]:
                    if (name := self._collection(reading, partition)) is None:
                        return empty
                    self._catch_up(reading, name, partition)
                return work(name)
            except Gone:
                self._targets.pop(self._alias(partition.id), None)
        raise ServiceUnavailable("the index's collection keeps being deleted from the Qdrant server")

    def nearest(
        self, reading: Reading, part: Slice, vector: NDArray[np.float32], limit: int
    ) -> list[tuple[int, float]]:
        return self._use(
            reading, part.partition, lambda name: self._server.search(name, part, [vector], limit)[0], []
        )

    def postings(self, reading: Reading, part: Slice, dimensions: Sequence[int]) -> list[dict[int, float]]:
        def every_hit(name: str) -> list[dict[int, float]]:
            # Another process may have added points since this one read the partition's size.
            limit = part.partition.points + 1
            while limit in map(len, found := self._server.search(name, part, dimensions, limit)):
                limit *= 2
            return [dict(hits) for hits in found]

        return self._use(reading, part.partition, every_hit, [{} for _ in dimensions])

    def refresh(self, reading: Reading, partition: Partition, *, flush: bool = False) -> None:
        # A write does not wait for the server, and succeeds while it is down.
        if flush:
            self._use(reading, partition, lambda _: None, None)

    def prepare(self, reading: Reading, successor: Partition) -> None:
        current = placement.all_partitions(reading.connection)
        following = [successor if each.id == successor.id else each for each in current]
        stem = self._stems(reading, following)[self._alias(successor.id)]
        with suppress(Gone):
            if name := self._find_or_create(reading, stem, successor.id):
                self._catch_up(reading, name, successor, serving=False)

    def retire(self, reading: Reading, *, everywhere: bool = False) -> None:
        """Without `everywhere`, a collection that no alias names is spared: an erasure may be filling it."""
        for _ in range(_TRIES):
            aliases, names = self._aliases(), self._own()
            stems = self._stems(reading, placement.all_partitions(reading.connection))
            for alias, old in aliases.items():
                if _stem(old) != stems.get(alias):
                    if ready := [name for name in names if _stem(name) == stems.get(alias)]:
                        with suppress(Gone):
                            self._server.point_alias(alias, ready[0], exists=True)
                    self._server.drop(old)
            if not everywhere:
                return
            for name in names:
                # Two processes that began a bucket at the same moment leave a twin.
                twin = name not in aliases.values() and _stem(name) in map(_stem, aliases.values())
                if twin or _stem(name) not in stems.values():
                    self._server.drop(name)
            names = self._own()
            stems = self._stems(reading, placement.all_partitions(reading.connection))
            if all(_stem(name) in stems.values() for name in names):
                return
        raise ErasureIncomplete("the records are unreadable, but the Qdrant server keeps an old collection")

    def contents(self, reading: Reading, partitions: Sequence[int]) -> Iterator[bytes]:
        for name in self._own():
            if held := [number for number in partitions if name.startswith(f"{self._alias(number)}-")]:
                with suppress(Gone):
                    yield from map(self.encode, self._server.vectors(name, held))

    def encode(self, vector: NDArray[np.float32]) -> bytes:
        return vector.astype("<f4").tobytes()

    def drop_untrusted(self, reading: Reading) -> None:
        # Each use checks its collection too, so a store can open while the server is down.
        with suppress(ServiceUnavailable):
            self.retire(reading)

    def clear(self) -> None:
        for name in self._own():
            self._server.drop(name)

    def close(self) -> None:
        self._server.close()
