"""The corpus of one caller: the index, filtered to a sight, with every hit resolved through the vault."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import bindparam, select, tuple_

from attestmem.ledger.database import chunks
from attestmem.projections import content
from attestmem.projections.content import Sealed, Vectors
from attestmem.projections.index import Index
from attestmem.projections.lineage import Lineage
from attestmem.projections.points import TermHasher, locate, point_ids
from attestmem.projections.selection import Slice, select_visible
from attestmem.projections.session import Reading
from attestmem.projections.sight import Sight
from attestmem.projections.tables import RecordRow, records, versions
from attestmem.recall.corpus import Neighbours, Passage

# Threads are read whole while they have no more turns than this in all; past that, around each passage.
_WHOLE_THREADS = 1_000
_VERSIONS = (
    select(versions.c.position, versions.c.vectors, versions.c.passages, records)
    .join(records, records.c.created == versions.c.created)
    .where(versions.c.position.in_(bindparam("positions", expanding=True)))
)
_THREADS = (
    select(records)
    .where(records.c.thread_tag.in_(bindparam("threads", expanding=True)))
    .order_by(records.c.thread_tag, records.c.turn, records.c.created)
    .limit(_WHOLE_THREADS + 1)
)
_PLACE, _FROM = tuple_(records.c.turn, records.c.created), tuple_(bindparam("turn"), bindparam("created"))
_THREAD = select(records).where(records.c.thread_tag == bindparam("thread")).limit(8)
_LATER = _THREAD.where(_PLACE > _FROM).order_by(records.c.turn, records.c.created)
_EARLIER = _THREAD.where(_PLACE < _FROM).order_by(records.c.turn.desc(), records.c.created.desc())


class VisibleCorpus:
    """`subject` is a handle, or None for all. Superseded versions are in it, so old wording still matches."""

    def __init__(self, reading: Reading, index: Index, sight: Sight, subject: str | None) -> None:
        self.reading, self.sight, self.lineage = reading, sight, Lineage(reading, sight)
        self._index = index
        self._selection = select_visible(reading, sight, subject)
        self._rows: dict[int, RecordRow | None] = {}
        self._layout: dict[int, tuple[int, int]] = {}
        """By a version's position: where its vectors are, and how many passages it has."""
        self._contents: dict[int, Sealed] = {}
        self._vectors: dict[int, Vectors] = {}

    def size(self) -> int:
        return self._selection.size

    def row(self, passage: int) -> RecordRow:
        """The record of a passage that `passages` has given."""
        row = self._rows[locate(passage)[0]]
        assert row is not None
        return row

    def nearest(self, vector: NDArray[np.float32], limit: int) -> list[tuple[int, float]]:
        hits = [hit for part in self._selection.slices for hit in self._nearest(part, vector, limit)]
        return sorted(hits, key=lambda hit: (-hit[1], hit[0]))[:limit]

    def _nearest(self, part: Slice, vector: NDArray[np.float32], limit: int) -> list[tuple[int, float]]:
        # The engine breaks ties by its own layout, which hidden points shape. So take every tied point.
        wanted = limit + 4
        while len(hits := self._index.nearest(self.reading, part, vector, wanted)) == wanted:
            if hits[-1][1] < hits[limit - 1][1]:
                break
            wanted *= 8
        return hits

    def postings(self, terms: Sequence[str]) -> Mapping[str, Mapping[int, float]]:
        dimensions = list(map(TermHasher(self.reading.vault), terms))
        found: dict[str, dict[int, float]] = {term: {} for term in terms}
        for part in self._selection.slices:
            for term, points in zip(terms, self._index.postings(self.reading, part, dimensions), strict=True):
                found[term].update(points)
        return found

    def _admitted(self, ids: Sequence[int]) -> list[tuple[int, int, int]]:
        """Each visible passage, with its version's position and its number."""
        located = [(point, *locate(point)) for point in ids]
        for chunk in chunks(list({position for _, position, _ in located} - self._rows.keys())):
            self._rows.update(dict.fromkeys(chunk))
            for found in self.reading.connection.execute(_VERSIONS, {"positions": chunk}):
                position, row = found[0], RecordRow._make(found[3:])
                if position < self.sight.until and self.sight.admits(row):
                    self._rows[position], self._layout[position] = row, (found[1], found[2])
        return [each for each in located if self._rows[each[1]]]

    def _load_vectors(self, positions: set[int]) -> None:
        if wanted := {self._layout[position][0]: position for position in positions - self._vectors.keys()}:
            loaded = content.vectors(self.reading, list(wanted))
            self._vectors.update((wanted[at], vectors) for at, vectors in loaded.items())

    def vectors(self, ids: Sequence[int]) -> Mapping[int, NDArray[np.float32]]:
        located = self._admitted(ids)
        self._load_vectors({position for _, position, _ in located})
        return {
            point: self._vectors[position].rows[number]
            for point, position, number in located
            if position in self._vectors
        }

    def passages(self, ids: Sequence[int]) -> Mapping[int, Passage]:
        located = self._admitted(ids)
        positions = {position for _, position, _ in located}
        self._contents.update(content.contents(self.reading, list(positions - self._contents.keys())))
        self._load_vectors({position for position in positions if self._layout[position][1] > 1})
        found = {}
        for point, position, number in located:
            record, whole = self._contents.get(position), self._layout[position][1] == 1
            if record is not None and (whole or position in self._vectors):
                start, end = (0, None) if whole else self._vectors[position].spans[number]
                found[point] = Passage(
                    point,
                    self.row(point).id,
                    record.subject,
                    record.text[start:end],
                    start,
                    record.speaker,
                    record.thread,
                    record.occurred_at,
                    record.key,
                )
        return found

    def neighbours(self, ids: Sequence[int], reach: int = 1) -> Mapping[int, Neighbours]:
        located = self._admitted(ids)
        threads = self._threads({self.row(point).thread_tag for point, _, _ in located} - {None})
        found = {}
        for point, position, number in located:
            row = self.row(point)
            if row.thread_tag is None:
                found[point] = Neighbours()
                continue
            if threads is None:
                earlier, later = (list(islice(self._turns(row, back), reach)) for back in (True, False))
            else:
                turns = threads.get(row.thread_tag, [])
                at = next((at for at, turn in enumerate(turns) if turn.created == row.created), 0)
                earlier, later = turns[max(0, at - reach) : at][::-1], turns[at + 1 : at + 1 + reach]
            own = point_ids(position, self._layout[position][1])
            before = [*own[:number][::-1], *(p for turn in earlier for p in self._points(turn)[::-1])]
            after = [*own[number + 1 :], *(p for turn in later for p in self._points(turn))]
            found[point] = Neighbours(tuple(before[:reach]), tuple(after[:reach]))
        return found

    def _threads(self, tags: set[str | None]) -> dict[str | None, list[RecordRow]] | None:
        rows = self.reading.connection.execute(_THREADS, {"threads": list(tags)}).all() if tags else []
        if len(rows) > _WHOLE_THREADS:
            return None
        threads: dict[str | None, list[RecordRow]] = {}
        for row in filter(self.sight.admits, map(RecordRow._make, rows)):
            threads.setdefault(row.thread_tag, []).append(row)
        return threads

    def _turns(self, row: RecordRow, back: bool) -> Iterator[RecordRow]:
        while True:
            place = {"thread": row.thread_tag, "turn": row.turn, "created": row.created}
            found = self.reading.connection.execute(_EARLIER if back else _LATER, place)
            if not (rows := [RecordRow._make(each) for each in found]):
                return
            yield from filter(self.sight.admits, rows)
            row = rows[-1]

    def _points(self, row: RecordRow) -> range:
        if row.position < self.sight.until:
            return point_ids(row.position, row.passages)
        version = self.lineage.versions([row])[0][-1]
        return point_ids(version.position, version.passages)
