"""One generation of one partition, as a folder of Qdrant's embedded engine.

The engine runs without its write-ahead log, so a folder is only trusted if it has a mark. The mark is
removed before the first change and written again after a flush; a folder without one is built anew.
"""

import json
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import qdrant_edge as edge
from numpy.typing import NDArray

from attestmem.ledger.files import durable
from attestmem.ledger.log import END
from attestmem.projections.folds.placement import Partition
from attestmem.projections.index.marks import mark_at, trusted_position
from attestmem.projections.index.points import Point, read_points
from attestmem.projections.index.selection import Slice
from attestmem.projections.session import Reading

_MARK = "position.json"
_FEW = 3


def marked_position(reading: Reading, folder: Path) -> int | None:
    """The position that the folder has reached, if it can be trusted."""
    with suppress(OSError, ValueError):
        return trusted_position(reading, json.loads((folder / _MARK).read_bytes()))
    return None


def remove_folder(folder: Path) -> None:
    with suppress(FileNotFoundError):
        (folder / _MARK).unlink(missing_ok=True)
        shutil.rmtree(folder)


def _filter(part: Slice) -> edge.Filter | None:
    must: list[edge.ConditionType] = []
    if part.segments is not None and 0 < len(part.segments) <= _FEW:
        # The engine sets up a match on a list anew for each search, which costs more than a short search.
        each = [edge.FieldCondition("segment", match=edge.MatchValue(segment)) for segment in part.segments]
        must.append(each[0] if len(each) == 1 else edge.Filter(should=[*each]))
    elif part.segments is not None:
        must.append(edge.FieldCondition("segment", match=edge.MatchAny(list(part.segments))))
    if part.only is not None:
        must.append(edge.HasIdCondition(set(part.only)))
    if part.until != END:
        must.append(edge.FieldCondition("position", range=edge.RangeFloat(lt=part.until)))
    must_not: list[edge.ConditionType] = [edge.HasIdCondition(set(part.excluded))] if part.excluded else []
    return edge.Filter(must=must or None, must_not=must_not or None) if must or must_not else None


class Shard:
    """Not safe for threads: the index holds a lock for each partition."""

    def __init__(self, reading: Reading, folder: Path, partition: Partition) -> None:
        self.folder, self.generation, self._number = folder, partition.generation, partition.id
        self._engine: edge.EdgeShard | None = None
        self._unflushed: dict[str, object] | None = None
        self._position, self._points = -1, 0
        if (position := marked_position(reading, folder)) is not None:
            with suppress(Exception):  # The engine raises plain Exception for a damaged folder.
                engine = edge.EdgeShard.load(str(folder))
                self._engine, self._position, self._points = (
                    engine,
                    position,
                    engine.count(edge.CountRequest()),
                )
        if self._engine is None:
            remove_folder(folder)
            # The folder exists before any vector is read, so an erasure elsewhere cannot miss this copy.
            folder.mkdir(mode=0o700, parents=True)

    def catch_up(self, reading: Reading, latest: int) -> bool:
        """Whether it had to read from the log."""
        if self._position >= latest:
            return False
        if self._unflushed is None and self._engine is not None:
            (self.folder / _MARK).unlink(missing_ok=True)
            durable.sync(self.folder)
        for batch in read_points(reading, self._number, self._position):
            self._add(batch)
            self._position = batch[-1].position
        self._position = max(self._position, latest)
        self._unflushed = mark_at(reading, self._position)
        return True

    def _add(self, batch: Sequence[Point]) -> None:
        if self._engine is None:
            cold = edge.Memory.Cold
            config = edge.EdgeConfig(
                vectors={"dense": edge.EdgeVectorParams(len(batch[0].dense), edge.Distance.Dot, memory=cold)},
                sparse_vectors={"sparse": edge.EdgeSparseVectorParams()},
                payload_memory=cold,
                max_search_threads=1,
                wal_enabled=False,
            )
            self._engine = edge.EdgeShard.create(str(self.folder), config)
            self._engine.update(
                edge.UpdateOperation.create_field_index("segment", edge.PayloadSchemaType.Integer)
            )
        points = [
            edge.Point(
                point.id,
                {
                    "dense": point.dense.tolist(),
                    "sparse": edge.SparseVector(list(point.sparse), list(point.sparse.values())),
                },
                {"segment": point.segment, "position": point.position},
            )
            for point in batch
        ]
        self._engine.update(edge.UpdateOperation.upsert_points(points))
        self._points += len(points)

    def _search(self, query: edge.Query, limit: int, where: edge.Filter | None) -> list[tuple[int, float]]:
        if self._engine is None:
            return []
        request = edge.SearchRequest(query, limit, filter=where, params=edge.SearchParams(exact=True))
        return [(hit.id, hit.score) for hit in self._engine.search(request)]  # type: ignore[misc]

    def nearest(self, part: Slice, vector: NDArray[np.float32], limit: int) -> list[tuple[int, float]]:
        return self._search(edge.Query.Nearest(vector.tolist(), "dense"), limit, _filter(part))

    def postings(self, part: Slice, dimensions: Sequence[int]) -> list[dict[int, float]]:
        where = _filter(part)
        queries = (
            edge.Query.Nearest(edge.SparseVector([dimension], [1.0]), "sparse") for dimension in dimensions
        )
        return [dict(self._search(query, self._points, where)) for query in queries]

    def flush(self) -> None:
        if self._engine is not None and self._unflushed is not None:
            self._engine.flush()
            durable.replace(self.folder / _MARK, json.dumps(self._unflushed).encode())
            self._unflushed = None

    def close(self, *, keep: bool) -> None:
        try:
            if keep:
                self.flush()
        except Exception:  # Whatever failed, the log has the points.
            keep = False
        engine, self._engine = self._engine, None
        if engine is not None:
            with suppress(Exception):
                engine.close()
        if not keep or engine is None:
            remove_folder(self.folder)
