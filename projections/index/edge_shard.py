"""One generation of one partition, as a folder of Qdrant's embedded engine.

The engine runs without its write-ahead log and checks nothing, so a folder is only trusted if it has a mark
with its checksum. The mark is removed before the first change and written again once the engine is closed; a
folder without one is built anew.
"""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import qdrant_edge as edge
from numpy.typing import NDArray

from attestmem.ledger import volumes
from attestmem.ledger.files import durable
from attestmem.projections.index.edge_folder import MARK, Watch, checksum
from attestmem.projections.index.points import PASSAGE_BITS, Point, read_points
from attestmem.projections.index.progress import mark_at, trusted_position
from attestmem.projections.index.slices import Slice
from attestmem.projections.session import Reading
from attestmem.projections.tables.placement import Partition

_ROOM = 8 << 20
"""An empty folder takes about 3 MB."""
# The engine writes as it closes, and this file gives it the room to.
_RESERVE, _RESERVE_SIZE = "reserve", 256 << 10
# Each point's id and segment. The engine's own index of a field would keep 3 MB of memory for each partition.
_SEGMENTS = "segments.npy"


def _mark(folder: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((folder / MARK).read_bytes()))
    return {}


def marked_position(reading: Reading, folder: Path) -> int | None:
    """The position that the folder has reached, if it is of this history."""
    return trusted_position(reading, _mark(folder).get("log", {}))


@contextmanager
def panics_as_errors() -> Iterator[None]:
    """The engine raises plain `Exception`, and for a panic a `BaseException` that cannot be imported."""
    try:
        yield
    except BaseException as error:
        if type(error).__module__ == "pyo3_runtime":
            raise RuntimeError("the engine panicked") from None
        raise


def remove_folder(folder: Path) -> None:
    with suppress(FileNotFoundError):
        (folder / MARK).unlink(missing_ok=True)
        shutil.rmtree(folder)


class Shard:
    """Not safe for threads: the index holds a lock for each partition."""

    def __init__(self, reading: Reading, folder: Path, partition: Partition) -> None:
        self.folder, self.generation, self._number = folder, partition.generation, partition.id
        self._engine: edge.EdgeShard | None = None
        self._watch: Watch | None = None
        self._mark: dict[str, object] | None = None
        self._changed = self._unflushed = False
        self._position, self._points = -1, np.empty((2, 0), np.int64)
        volumes.require_room(folder, _ROOM)
        if (position := marked_position(reading, folder)) is not None:
            with suppress(Exception), panics_as_errors():
                self._load(position)
        if self._engine is None:
            remove_folder(folder)
            # The folder exists before any vector is read, so an erasure elsewhere cannot miss this copy.
            folder.mkdir(mode=0o700, parents=True)

    def _load(self, position: int) -> None:
        mark = _mark(self.folder)
        if mark["checksum"] == checksum(self.folder):
            points, engine = np.load(self.folder / _SEGMENTS), edge.EdgeShard.load(str(self.folder))
            if engine.count(edge.CountRequest()) != points.shape[1]:
                engine.close()
                return
            self._position, self._points, self._mark = position, points, mark["log"]
            self._started(engine)

    def _started(self, engine: edge.EdgeShard) -> None:
        self._engine, self._watch = engine, Watch(self.folder)
        self._watch.written = True
        (self.folder / _RESERVE).write_bytes(bytes(_RESERVE_SIZE))

    def is_intact(self, reading: Reading) -> bool:
        """Looked at once in each piece of work."""
        if self._watch is None or self._watch in reading.memo:
            return self.folder.exists()
        reading.memo[self._watch] = True
        return self._watch.is_intact()

    def _writing(self, size: int = 0) -> None:
        volumes.require_room(self.folder, _ROOM + size)
        if self._watch is not None:
            self._watch.written = True

    def catch_up(self, reading: Reading, latest: int) -> bool:
        """Whether it had to read from the log."""
        if self._position >= latest:
            return False
        if not self._changed and self._engine is not None:
            (self.folder / MARK).unlink(missing_ok=True)
            durable.sync(self.folder)
        self._changed = self._unflushed = True
        for batch in read_points(reading, self._number, self._position):
            self._add(batch)
            self._position = batch[-1].position
        self._position = max(self._position, latest)
        self._mark = mark_at(reading, self._position)
        return True

    def _add(self, batch: Sequence[Point]) -> None:
        self._writing(sum(2 * point.dense.nbytes for point in batch))
        engine = self._engine
        if engine is None:
            cold = edge.Memory.Cold
            config = edge.EdgeConfig(
                vectors={"dense": edge.EdgeVectorParams(len(batch[0].dense), edge.Distance.Dot, memory=cold)},
                sparse_vectors={"sparse": edge.EdgeSparseVectorParams()},
                payload_memory=cold,
                max_search_threads=1,
                wal_enabled=False,
            )
            self._engine = engine = edge.EdgeShard.create(str(self.folder), config)
        points = [
            edge.Point(
                point.id,
                {
                    "dense": point.dense.tolist(),
                    "sparse": edge.SparseVector(list(point.sparse), list(point.sparse.values())),
                },
            )
            for point in batch
        ]
        engine.update(edge.UpdateOperation.upsert_points(points))
        if not self._points.size:  # The engine makes some of its files for the first point.
            self._started(engine)
        self._points = np.hstack((self._points, np.array([(each.id, each.segment) for each in batch]).T))

    def _filter(self, part: Slice) -> edge.Filter | None:
        ids, segments = self._points
        wanted = ids >> PASSAGE_BITS < part.until
        for column, chosen, inside in (
            (segments, part.segments, True),
            (ids, part.only, True),
            (ids, part.excluded or None, False),
        ):
            if chosen is not None:
                wanted &= np.isin(column, list(chosen), kind="sort") == inside
        if wanted.all():
            return None
        if 2 * wanted.sum() > len(ids):
            return edge.Filter(must_not=[edge.HasIdCondition(set(ids[~wanted].tolist()))])
        return edge.Filter(must=[edge.HasIdCondition(set(ids[wanted].tolist()))])

    def _search(self, query: edge.Query, limit: int, where: edge.Filter | None) -> list[tuple[int, float]]:
        if self._engine is None:
            return []
        request = edge.SearchRequest(query, limit, filter=where, params=edge.SearchParams(exact=True))
        return [(hit.id, hit.score) for hit in self._engine.search(request)]  # type: ignore[misc]

    def nearest(self, part: Slice, vector: NDArray[np.float32], limit: int) -> list[tuple[int, float]]:
        return self._search(edge.Query.Nearest(vector.tolist(), "dense"), limit, self._filter(part))

    def postings(self, part: Slice, dimensions: Sequence[int]) -> list[dict[int, float]]:
        where = self._filter(part)
        queries = (
            edge.Query.Nearest(edge.SparseVector([dimension], [1.0]), "sparse") for dimension in dimensions
        )
        return [dict(self._search(query, self._points.shape[1], where)) for query in queries]

    def flush(self) -> None:
        if self._engine is not None and self._unflushed:
            self._writing()
            self._engine.flush()
            self._unflushed = False

    def close(self, *, keep: bool) -> None:
        engine, self._engine = self._engine, None
        if engine is not None:
            watch = self._watch or Watch(self.folder)
            keep = keep and watch.is_intact() and volumes.has_room(self.folder, _ROOM)
            watch.regrow()
            # Whatever fails, the log has the points.
            with suppress(Exception), panics_as_errors():
                # An engine that is left open writes its files whenever it is collected.
                with closing(engine):
                    (self.folder / _RESERVE).unlink(missing_ok=True)
                    if keep:
                        engine.flush()
                if keep:
                    np.save(self.folder / _SEGMENTS, self._points)
                    mark = {"log": self._mark, "checksum": checksum(self.folder)}
                    (self.folder / MARK).write_text(json.dumps(mark))
                    return
        remove_folder(self.folder)
