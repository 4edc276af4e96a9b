"""The calls that the index makes to a Qdrant server. It talks to no other address."""

import ssl
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import httpx
import numpy as np
from numpy.typing import NDArray
from qdrant_client import QdrantClient, models
from qdrant_client.common.client_exceptions import QdrantException
from qdrant_client.http.exceptions import ApiException, ResponseHandlingException, UnexpectedResponse

from attestmem.ledger.errors import ServiceUnavailable
from attestmem.ledger.log import END
from attestmem.projections.index.points import Point
from attestmem.projections.index.slices import Slice

TIMEOUT = 10
REST = 2.0
"""After waiting in vain, calls fail at once for this long, so that they do not pile up."""
_PAGE = 256
# A partition's mark is a point with no vector. Passages have smaller ids, and JSON keeps these exact.
_MARKS = 2**52
_IN_ORDER, _EVERY_REPLICA = models.WriteOrdering.STRONG, models.ReadConsistencyType.ALL


class Gone(Exception):
    """The collection or alias was deleted meanwhile."""


def _among(key: str, values: Sequence[int]) -> models.FieldCondition:
    return models.FieldCondition(key=key, match=models.MatchAny(any=list(values)))


def _filter(part: Slice) -> models.Filter:
    must: list[models.Condition] = [_among("partition", [part.partition.id])]
    if part.segments is not None:
        must.append(_among("segment", sorted(part.segments)))
    if part.only is not None:
        must.append(models.HasIdCondition(has_id=[*sorted(part.only)]))
    if part.until != END:
        must.append(models.FieldCondition(key="position", range=models.Range(lt=part.until)))
    left_out = models.HasIdCondition(has_id=[*sorted(part.excluded)])
    return models.Filter(must=must, must_not=[left_out] if part.excluded else None)


class QdrantServer:
    def __init__(self, url: str, api_key: str | None) -> None:
        self._resting_until = 0.0
        self._indexed: set[str] = set()
        # Without trust_env no proxy from the environment sees the vectors; SSL_CERT_FILE still counts.
        self._client = QdrantClient(
            url=url.rstrip("/"),
            port=None,
            api_key=api_key,
            timeout=TIMEOUT,
            check_compatibility=False,
            trust_env=False,
            verify=ssl.create_default_context(),
        )

    @contextmanager
    def _calling(self) -> Iterator[None]:
        if time.monotonic() < self._resting_until:
            raise ServiceUnavailable("the Qdrant server has stopped answering")
        try:
            yield
        except UnexpectedResponse as error:
            if error.status_code == 404:
                raise Gone from None
            # The body of a reply may quote a vector.
            hint = "; check qdrant_api_key" if error.status_code in (401, 403) else ""
            raise ServiceUnavailable(f"the Qdrant server answered {error.status_code}{hint}") from None
        except (ApiException, QdrantException, ValueError, AssertionError) as error:
            cause = error.source if isinstance(error, ResponseHandlingException) else error
            if isinstance(cause, httpx.TimeoutException):
                self._resting_until = time.monotonic() + REST
            raise ServiceUnavailable(f"the Qdrant server cannot be used: {type(cause).__name__}") from None

    def collections(self) -> list[str]:
        with self._calling():
            return sorted(each.name for each in self._client.get_collections().collections)

    def aliases(self) -> dict[str, str]:
        with self._calling():
            return {each.alias_name: each.collection_name for each in self._client.get_aliases().aliases}

    def create(self, name: str, dimensions: int) -> None:
        dense = models.VectorParams(size=dimensions, distance=models.Distance.DOT)
        with self._calling():
            self._client.create_collection(
                name,
                vectors_config={"dense": dense},
                sparse_vectors_config={"sparse": models.SparseVectorParams()},
                hnsw_config=models.HnswConfigDiff(m=0),  # Search is exact, so a graph would go unused.
                shard_number=1,  # So that a replica which has a mark has the points that were sent before it.
            )

    def _index_fields(self, name: str) -> None:
        """Strict mode refuses a filter on a field with no index, and the collection's maker may have died."""
        if name not in self._indexed:
            with self._calling():
                for field in ("partition", "segment", "position"):
                    self._client.create_payload_index(name, field, models.PayloadSchemaType.INTEGER)
            self._indexed.add(name)

    def point_alias(self, alias: str, name: str, *, exists: bool) -> None:
        """One request, which the server applies atomically."""
        delete = models.DeleteAliasOperation(delete_alias=models.DeleteAlias(alias_name=alias))
        create = models.CreateAliasOperation(
            create_alias=models.CreateAlias(collection_name=name, alias_name=alias)
        )
        with self._calling():
            self._client.update_collection_aliases([delete, create] if exists else [create])

    def drop(self, name: str) -> None:
        """Snapshots outlive their collection, and cannot be listed without it, so they go first."""
        client = self._client
        self._indexed.discard(name)
        with suppress(Gone), self._calling():
            for snapshot in client.list_snapshots(name):
                with suppress(Gone), self._calling():
                    client.delete_snapshot(name, snapshot.name, wait=True)
            for shard in client.collection_cluster_info(name).local_shards:
                for snapshot in client.list_shard_snapshots(name, shard.shard_id):
                    with suppress(Gone), self._calling():
                        client.delete_shard_snapshot(name, shard.shard_id, snapshot.name, wait=True)
            client.delete_collection(name)

    def mark(self, name: str, partition: int) -> dict[str, Any] | None:
        """None unless every replica has the same one, since a search may reach any of them."""
        with self._calling():
            found = self._client.retrieve(name, [_MARKS + partition], consistency=_EVERY_REPLICA)
        return found[0].payload if found else None

    def set_mark(self, name: str, partition: int, mark: dict[str, Any]) -> None:
        with self._calling():
            point = models.PointStruct(id=_MARKS + partition, vector={}, payload=mark)
            self._client.upsert(name, [point], wait=True, ordering=_IN_ORDER)

    def add(self, name: str, partition: int, points: Sequence[Point]) -> None:
        for start in range(0, len(points), _PAGE):
            structs = [
                models.PointStruct(
                    id=point.id,
                    vector={
                        "dense": point.dense.tolist(),
                        "sparse": models.SparseVector(
                            indices=list(point.sparse), values=list(point.sparse.values())
                        ),
                    },
                    payload={"partition": partition, "segment": point.segment, "position": point.position},
                )
                for point in points[start : start + _PAGE]
            ]
            with self._calling():
                self._client.upsert(name, structs, wait=True, ordering=_IN_ORDER)

    def search(
        self, name: str, part: Slice, queries: Sequence[NDArray[np.float32] | int], limit: int
    ) -> list[list[tuple[int, float]]]:
        """The hits of each query, which is a dense vector or one sparse dimension."""
        self._index_fields(name)
        where = _filter(part)
        requests = [
            models.QueryRequest(
                query=models.SparseVector(indices=[query], values=[1.0])
                if isinstance(query, int)
                else query.tolist(),
                using="sparse" if isinstance(query, int) else "dense",
                filter=where,
                params=models.SearchParams(exact=True),
                limit=limit,
                with_payload=False,
            )
            for query in queries
        ]
        with self._calling():
            answers = self._client.query_batch_points(name, requests) if requests else []
        # JSON shortens a float32, and the embedded engine does not.
        return [[(int(hit.id), float(np.float32(hit.score))) for hit in each.points] for each in answers]

    def vectors(self, name: str, partitions: Sequence[int]) -> Iterator[NDArray[np.float32]]:
        """Every dense vector of these partitions, a page at a time."""
        self._index_fields(name)
        where, offset = models.Filter(must=[_among("partition", partitions)]), None
        while True:
            with self._calling():
                page, offset = self._client.scroll(
                    name, where, limit=_PAGE, offset=offset, with_payload=False, with_vectors=["dense"]
                )
            yield np.array([each.vector["dense"] for each in page if isinstance(each.vector, dict)], "<f4")
            if offset is None:
                return

    def close(self) -> None:
        self._client.close()
