"""The index on a Qdrant server: a fixed number of buckets of partitions, each in one collection.

A delete on the server leaves the vector on its disks, so no point is ever deleted. A collection is named
`BUCKET-STATE-NONCE`, where the state is a digest of the generations of the bucket's partitions. When one
changes, a fresh collection is filled and the old one is dropped.

Processes need no lock. They work out the same state from the ledger, and adding a point twice is harmless.
A collection's name is chosen before any vector is read, and is never used again. So a process that stalls
across an erasure finds its collection gone, and cannot bring a vector back.
"""

import secrets
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from hashlib import sha256

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select

from attestmem.ledger import signing
from attestmem.ledger.errors import ErasureIncomplete, ServiceUnavailable
from attestmem.projections.index import terms
from attestmem.projections.index.points import read_points
from attestmem.projections.index.progress import mark_at, trusted_position
from attestmem.projections.index.protocol import Moved, require_current
from attestmem.projections.index.qdrant_collections import Collections
from attestmem.projections.index.qdrant_connection import Connection, Full, Gone
from attestmem.projections.index.qdrant_points import Collection, Hits, Mark, Query
from attestmem.projections.index.slices import Slice
from attestmem.projections.session import Reading
from attestmem.projections.tables import placement
from attestmem.projections.tables.erasures import UNDER_WAY, erasures
from attestmem.projections.tables.placement import Partition

_TRIES = 5
_SPARE_ONE_IN = 50
_BEHIND = "a replica on the Qdrant server is behind the others, or its collection keeps being deleted"
_ERASING = select(erasures.c.id).where(erasures.c.state.in_(UNDER_WAY)).limit(1)


def _stem(collection: str) -> str:
    return collection.rpartition("-")[0]


class ServerIndex:
    """`prefix` begins the name of each collection of this store. `most` is the limit of the whole server."""

    checked: tuple[str, ...] = (
        "The index is on a Qdrant server. Each of its nodes reported that it had removed the files of the "
        "old collections, with their write-ahead logs.",
        "Snapshots of those collections and of their shards were deleted, and there was none of a whole "
        "node, on each node that answered at the server's address.",
    )
    unchecked: tuple[str, ...] = (
        "The scan read what the Qdrant server gives back, and not its disks.",
        "Qdrant's snapshots on nodes that its address does not lead to, copies of snapshots or of its disks, "
        "and nodes that were removed from its cluster were not checked.",
    )

    def __init__(self, connection: Connection, prefix: str, buckets: int, most: int) -> None:
        self._connection, self._collections = connection, Collections(connection)
        self._prefix, self._buckets, self._most = f"{prefix}-", buckets, most
        self._in_use: dict[str, Collection] = {}
        # Only so that this process's threads do not do the same work twice.
        self._locks = [threading.Lock() for _ in range(buckets)]

    def _bucket(self, partition: int) -> str:
        return f"{self._prefix}{partition % self._buckets:02d}"

    def _stems(self, reading: Reading, partitions: Sequence[Partition]) -> dict[str, str]:
        """By bucket, how the name of a collection begins if it is fit for these generations."""
        origin = reading.cached("origin", lambda: signing.identity(reading.ledger, reading.connection).origin)
        states: dict[str, str] = {}
        for each in partitions:
            bucket = self._bucket(each.id)
            states[bucket] = f"{states.get(bucket, f'{origin} {terms.VERSION}')} {each.id}:{each.generation}"
        return {name: f"{name}-{sha256(each.encode()).hexdigest()[:16]}" for name, each in states.items()}

    def _stem_for(self, reading: Reading, partition: Partition) -> str:
        current = placement.all_partitions(reading.connection)
        if not any((each.id, each.generation) == (partition.id, partition.generation) for each in current):
            raise Moved
        return self._stems(reading, current)[self._bucket(partition.id)]

    def _own(self) -> list[str]:
        return [name for name in self._collections.names() if name.startswith(self._prefix)]

    def _open(self, reading: Reading, stem: str, partition: int, *, urgent: bool) -> Collection | None:
        """None if there is no collection yet, and no point to put in one.

        The last places under the server's limit are kept for `urgent` work, so that an erasure can end.
        """
        names = self._collections.names()
        if (name := next((each for each in names if _stem(each) == stem), None)) is None:
            if (batch := next(read_points(reading, partition), None)) is None:
                return None
            spare = max(1, self._most // _SPARE_ONE_IN)
            if len(names) >= self._most - (0 if urgent else spare):
                raise Full(
                    f"the Qdrant server has {len(names)} collections. qdrant_max_collections allows "
                    f"{self._most}, of which {spare} are kept for erasures"
                )
            self._collections.create(name := f"{stem}-{secrets.token_hex(6)}", len(batch[0].dense))
        return Collection(self._connection, name, self._collections.complete(name))

    def _current(self, reading: Reading, partition: Partition, *, urgent: bool) -> Collection | None:
        bucket = self._bucket(partition.id)
        if (known := self._in_use.get(bucket)) and _stem(known.name) == self._stem_for(reading, partition):
            return known
        # Listed before the ledger is read, so that none of them has a later state than the ledger's.
        names = [name for name in self._own() if name.startswith(f"{bucket}-")]
        stem = self._stem_for(reading, partition)
        if stem not in map(_stem, names):
            # The old one makes room for the new. If it cannot go now, `retire` comes back to it.
            with suppress(ServiceUnavailable):
                for name in names:
                    self._collections.drop(name)
        if collection := self._open(reading, stem, partition.id, urgent=urgent or bool(names)):
            self._in_use[bucket] = collection
        return collection

    def _position(self, reading: Reading, collection: Collection, mark: Mark | None) -> int:
        if (position := -1 if mark is None else trusted_position(reading, mark)) is None:
            self._collections.drop(collection.name)
            raise Gone
        return position

    def _catch_up(
        self, reading: Reading, collection: Collection, partition: Partition, *, serving: bool = True
    ) -> None:
        """Send what is missing, and then the mark that follows it."""
        start = position = self._position(reading, collection, collection.mark(partition.id))
        if start < partition.latest:
            for batch in read_points(reading, partition.id, start):
                collection.add(partition.id, batch)
                position = batch[-1].position
            if serving:
                require_current(reading, partition)
            position = max(position, partition.latest)
            collection.move_mark(partition.id, start, mark_at(reading, position))
        collection.reached[partition.id] = position

    def _search(
        self, reading: Reading, part: Slice, queries: Sequence[Query], limit: int, *, urgent: bool = False
    ) -> list[Hits]:
        partition = part.partition
        for _ in range(_TRIES):
            with suppress(Gone):
                with self._locks[partition.id % self._buckets]:
                    if (collection := self._current(reading, partition, urgent=urgent)) is None:
                        return [[] for _ in queries]
                    if collection.reached.get(partition.id, -1) < partition.latest:
                        self._catch_up(reading, collection, partition)
                mark, hits = collection.search(part, queries, limit)
                if self._position(reading, collection, mark) >= partition.latest:
                    return hits
            self._in_use.pop(self._bucket(partition.id), None)
        raise ServiceUnavailable(_BEHIND)

    def nearest(self, reading: Reading, part: Slice, vector: NDArray[np.float32], limit: int) -> Hits:
        return self._search(reading, part, [vector], limit)[0]

    def postings(self, reading: Reading, part: Slice, dimensions: Sequence[int]) -> list[dict[int, float]]:
        # Another process may have added points since this one read the partition's size.
        limit = part.partition.points + 1
        while limit in map(len, found := self._search(reading, part, dimensions, limit)):
            limit *= 2
        return [dict(hits) for hits in found]

    def refresh(self, reading: Reading, partition: Partition, *, flush: bool = False) -> None:
        # A write does not wait for the server, and succeeds while it is down.
        if flush:
            self._search(reading, Slice(partition, None, set()), [], 1, urgent=True)

    def prepare(self, reading: Reading, successor: Partition) -> None:
        # A collection that is made while a node is away lacks that replica, and the erasure must wait anyway.
        self._collections.await_every_node()
        current = placement.all_partitions(reading.connection)
        following = [successor if each.id == successor.id else each for each in current]
        stem = self._stems(reading, following)[self._bucket(successor.id)]
        with suppress(Gone, Full):  # Without room, it is built once the old one has gone.
            if collection := self._open(reading, stem, successor.id, urgent=True):
                self._catch_up(reading, collection, successor, serving=False)

    def _outdated(self, reading: Reading) -> list[str]:
        """Those of another state, and the twins that two processes make if they begin a bucket at once."""
        names = self._own()
        stems = self._stems(reading, placement.all_partitions(reading.connection)).values()
        first = {_stem(name): name for name in reversed(names)}
        return [name for name in names if _stem(name) not in stems or name != first[_stem(name)]]

    def retire(self, reading: Reading, *, everywhere: bool = False) -> None:
        if not everywhere:
            outdated = self._outdated(reading)
            # An erasure may be filling one of them, and drops the others itself.
            for name in () if reading.connection.scalar(_ERASING) else outdated:
                self._collections.drop(name)
            return
        for _ in range(_TRIES):
            self._collections.await_every_node()  # Or the node that lists the collections might lack one.
            if not (outdated := self._outdated(reading)):
                break
            for name in outdated:
                self._collections.drop(name)
        else:
            raise ErasureIncomplete(
                "the records are unreadable, but the Qdrant server keeps an old collection"
            )
        if snapshots := self._collections.full_snapshots():
            raise ErasureIncomplete(
                "a snapshot of the whole Qdrant server may hold the erased vectors, so no certificate is "
                f"signed until it is deleted: {', '.join(sorted(snapshots))}"
            )

    def contents(self, reading: Reading, partitions: Sequence[int]) -> Iterator[bytes]:
        for name in self._own():
            if held := [number for number in partitions if name.startswith(f"{self._bucket(number)}-")]:
                with suppress(Gone):
                    yield from map(self.encode, Collection(self._connection, name).vectors(held))

    def encode(self, vector: NDArray[np.float32]) -> bytes:
        return vector.astype("<f4").tobytes()

    def drop_untrusted(self, reading: Reading) -> None:
        # Each use checks its collection too, so a store can open while the server is down.
        with suppress(ServiceUnavailable):
            self.retire(reading)

    def clear(self) -> None:
        for name in self._own():
            self._collections.drop(name)
        self._in_use.clear()

    def close(self) -> None:
        self._connection.close()
