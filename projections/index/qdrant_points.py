"""Writing and searching the points of one collection on a Qdrant server.

Each replica of a partition has a mark, which says how far along the log it is. A replica can miss writes and
still answer, as one does just after a restart. So a mark moves on only where the one before it had arrived,
and a search reads the mark in the same request, and so from the same replica, as its hits.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from qdrant_client import models

from attestmem.ledger.log import END
from attestmem.projections.index.points import Point
from attestmem.projections.index.qdrant_connection import Connection
from attestmem.projections.index.slices import Slice

Mark = dict[str, Any]
Query = NDArray[np.float32] | int
"""A dense vector, or one sparse dimension."""
Hits = list[tuple[int, float]]

_PAGE = 256
# A partition's mark is a point with no vector. Passages have smaller ids, and JSON keeps these exact.
_MARKS = 2**52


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


def _mark_of(partition: int, *also: models.Condition) -> models.Filter:
    return models.Filter(must=[models.HasIdCondition(has_id=[_MARKS + partition]), *also])


class Collection:
    def __init__(self, connection: Connection, name: str, shard_key: str | None = None) -> None:
        self._calling, self.name, self._key = connection.calling, name, shard_key
        self.reached: dict[int, int] = {}
        """By partition, the position of the latest mark that this process has seen."""

    def mark(self, partition: int) -> Mark | None:
        with self._calling() as client:
            found = client.retrieve(self.name, [_MARKS + partition])
        return found[0].payload if found else None

    def move_mark(self, partition: int, start: int, mark: Mark) -> None:
        """After the points past position `start` were sent. If that is -1, they were all."""
        with self._calling() as client:
            if start < 0:
                point = models.PointStruct(id=_MARKS + partition, vector={}, payload=mark)
                client.upsert(self.name, [point], wait=True, shard_key_selector=self._key)
            else:
                between = models.Range(gte=start, lte=mark["position"])
                where = _mark_of(partition, models.FieldCondition(key="position", range=between))
                client.set_payload(self.name, mark, where, wait=True, shard_key_selector=self._key)

    def add(self, partition: int, points: Sequence[Point]) -> None:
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
            with self._calling() as client:
                client.upsert(self.name, structs, wait=True, shard_key_selector=self._key)

    def search(self, part: Slice, queries: Sequence[Query], limit: int) -> tuple[Mark | None, list[Hits]]:
        """The mark of the replica that answered, and the hits of each query."""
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
        mark = models.QueryRequest(filter=_mark_of(part.partition.id), limit=1, with_payload=True)
        with self._calling() as client:
            marked, *answers = client.query_batch_points(self.name, [mark, *requests])
        # JSON shortens a float32, and the embedded engine does not.
        hits = [[(int(hit.id), float(np.float32(hit.score))) for hit in each.points] for each in answers]
        return marked.points[0].payload if marked.points else None, hits

    def vectors(self, partitions: Sequence[int]) -> Iterator[NDArray[np.float32]]:
        """The dense vectors of these partitions, a page at a time; of all, if the field has no index."""
        with self._calling() as client:
            indexed = "partition" in client.get_collection(self.name).payload_schema
        where, offset = models.Filter(must=[_among("partition", partitions)]) if indexed else None, None
        while True:
            with self._calling() as client:
                page, offset = client.scroll(
                    self.name, where, limit=_PAGE, offset=offset, with_payload=False, with_vectors=["dense"]
                )
            named = [each.vector for each in page if isinstance(each.vector, dict)]
            yield np.array([each["dense"] for each in named if "dense" in each], "<f4")
            if offset is None:
                return
