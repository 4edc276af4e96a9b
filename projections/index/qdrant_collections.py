"""Making collections on a Qdrant server, and removing them so that no file keeps a vector.

Deleting a collection is not enough. Qdrant answers as soon as it has moved the files to `storage/.deleted`,
where a crash leaves them for good, and it does not wait for a node that is away. So a collection is deleted
only once it has been emptied, by a call that removes the shard's files before it returns:

- A single server restores the shard from the snapshot of a collection that never has a point.
- In a cluster the one shard has a shard key. That is deleted, and every node must report having applied it.

Hence a collection that is still listed may hold vectors, and one that is no longer listed holds none.
Behind a load balancer, no two requests are assumed to reach the same node.
"""

import io
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import cast

from qdrant_client import QdrantClient, models

from attestmem.ledger.errors import ServiceUnavailable
from attestmem.projections.index.qdrant_connection import TIMEOUT, Connection, Gone, Refused

_SHARD_KEY, _EMPTY = "all", "attestmem-empty-"
# Strict mode refuses a filter on a field with no index. Each kind of index costs memory mappings, of which
# the kernel allows a process 65,530, so a field has only the kind that its filter needs.
_BY_VALUE = models.IntegerIndexParams(type=models.IntegerIndexType.INTEGER, lookup=True, range=False)
_BY_RANGE = models.IntegerIndexParams(type=models.IntegerIndexType.INTEGER, lookup=False, range=True)
_INDEXES = {"partition": _BY_VALUE, "segment": _BY_VALUE, "position": _BY_RANGE}
_PAUSE = 0.1


def _peers(client: QdrantClient) -> int:
    """0 if the server is not in cluster mode."""
    return len(getattr(client.cluster_status(), "peers", ()))


def _rounds(peers: int) -> range:
    """Enough requests for a round-robin load balancer to send one to each node, twice over."""
    return range(max(1, 2 * peers))


class Collections:
    def __init__(self, connection: Connection) -> None:
        self._calling, self._download = connection.calling, connection.download
        self._dropping = threading.Lock()

    def names(self) -> list[str]:
        """Those of everyone who uses the server."""
        with suppress(Gone), self._calling() as client:
            return sorted(each.name for each in client.get_collections().collections)
        raise ServiceUnavailable("qdrant_url does not lead to a Qdrant server's REST interface")

    def create(self, name: str, dimensions: int) -> None:
        with self._calling() as client:
            if not (keyed := bool(_peers(client))):
                self._empty_one(dimensions)  # Now, since the server may be full when it is needed.
        self._create(name, dimensions, keyed=keyed)

    def _empty_one(self, dimensions: int) -> str:
        """The name of a collection with no points, which all stores on the server share."""
        if (name := f"{_EMPTY}{dimensions}") not in self.names():
            with suppress(Refused):  # Another process was quicker.
                self._create(name, dimensions, keyed=False)
        return name

    def _create(self, name: str, dimensions: int, *, keyed: bool) -> None:
        dense = models.VectorParams(size=dimensions, distance=models.Distance.DOT)
        with self._calling() as client:
            client.create_collection(
                name,
                vectors_config={"dense": dense},
                sparse_vectors_config={"sparse": models.SparseVectorParams()},
                # Search is exact, so a graph would go unused, and each further segment would cost mappings.
                hnsw_config=models.HnswConfigDiff(m=0),
                optimizers_config=models.OptimizersConfigDiff(default_segment_number=1, indexing_threshold=0),
                wal_config=models.WalConfigDiff(wal_capacity_mb=2),
                shard_number=1,  # So that one replica answers the whole of a request.
                sharding_method=models.ShardingMethod.CUSTOM if keyed else None,
            )

    def complete(self, name: str) -> str | None:
        """Add the shard and the indexes, which its maker may have died before. Gives the shard's key."""
        with self._calling() as client:
            info = client.get_collection(name)
            keyed = info.config.params.sharding_method == models.ShardingMethod.CUSTOM
            if not keyed and _peers(client):  # Made before the cluster was, so it could not be emptied later.
                self.drop(name)
                raise Gone
            if keyed and not client.collection_cluster_info(name).shard_count:
                with suppress(Refused), self._calling():  # Another process was quicker.
                    client.create_shard_key(name, _SHARD_KEY)
            for field in sorted(_INDEXES.keys() - info.payload_schema.keys()):
                client.create_payload_index(name, field, _INDEXES[field])
        return _SHARD_KEY if keyed else None

    def drop(self, name: str) -> None:
        with self._dropping, suppress(Gone), self._calling() as client:
            peers = self.await_every_node()
            placed = client.collection_cluster_info(name)
            # Snapshots outlive their collection or shard, and cannot be listed without it, so they go first.
            self._delete_all(peers, client.list_snapshots, client.delete_snapshot, name)
            keys = {each.shard_id: each.shard_key for each in placed.local_shards}
            keys |= {each.shard_id: each.shard_key for each in placed.remote_shards}
            for shard in keys:
                self._delete_all(
                    peers, client.list_shard_snapshots, client.delete_shard_snapshot, name, shard
                )
            if not peers:
                self._restore_empty(name)
            elif any(keys.values()):
                client.delete_shard_key(name, _SHARD_KEY)
            self.await_every_node()
            client.delete_collection(name)

    def _restore_empty(self, name: str) -> None:
        try:
            with self._calling() as client:
                vectors = client.get_collection(name).config.params.vectors
            source = self._empty_one(cast(dict[str, models.VectorParams], vectors)["dense"].size)
        except ServiceUnavailable:
            # A shard that did not load, as after a crash in this very step, has no size but can be restored.
            if not (source := next((each for each in self.names() if each.startswith(_EMPTY)), "")):
                raise
        snapshot = io.BytesIO(self._download(f"/collections/{source}/shards/0/snapshot"))
        with self._calling() as client:
            restore = client.http.snapshots_api.recover_shard_from_uploaded_snapshot
            restore(name, 0, wait=True, snapshot=snapshot)

    def _delete_all(
        self,
        peers: int,
        listed: Callable[..., list[models.SnapshotDescription]],
        delete: Callable[..., object],
        *owner: str | int,
    ) -> None:
        """A snapshot lies on one node, and the others answer 400 or 404."""
        for snapshot in self._on_any_node(peers, partial(listed, *owner)):
            for _ in _rounds(peers):
                with suppress(Gone, Refused), self._calling():
                    delete(*owner, snapshot, wait=True)
        if self._on_any_node(peers, partial(listed, *owner)):
            raise ServiceUnavailable(f"a snapshot of {owner[0]} on the Qdrant server could not be deleted")

    def _on_any_node(self, peers: int, listed: Callable[[], list[models.SnapshotDescription]]) -> set[str]:
        found: set[str] = set()
        for _ in _rounds(peers):
            with suppress(Gone, Refused), self._calling():
                found.update(each.name for each in listed())
        return found

    def full_snapshots(self) -> set[str]:
        """The names of the snapshots of a whole node."""
        with self._calling() as client:
            return self._on_any_node(_peers(client), client.list_full_snapshots)

    def await_every_node(self) -> int:
        """Return once each node has applied all that the cluster had agreed on. Gives the number of peers."""
        deadline, agreed = time.monotonic() + TIMEOUT, None
        with self._calling() as client:
            peers = _peers(client)
            while peers:
                cluster = client.cluster_telemetry(timeout=TIMEOUT // 2).cluster
                nodes = [peer.details for peer in cluster.peers.values() if peer.details] if cluster else []
                if len(nodes) < peers or time.monotonic() > deadline:
                    raise ServiceUnavailable(
                        "a node of the Qdrant cluster is away or behind, and may hold erased vectors. "
                        "Bring it back, or wipe its disk and remove it from the cluster"
                    )
                applied = min(node.commit - node.num_pending_operations for node in nodes)
                # Never on the first reading: a node reports a commit a moment before it counts it as pending.
                if agreed is None:
                    agreed = max(node.commit for node in nodes)
                elif applied >= agreed:
                    break
                else:
                    time.sleep(_PAUSE)
        return peers
