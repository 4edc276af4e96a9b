"""The corpus of one caller: the index, filtered to a sight, with every hit resolved through the vault.

Every score is a function of a corpus alone, which is how hidden records stay out of it. Passage ids grow with
the order of writing, so they may break ties. Their values differ between stores with the same visible
records, so nothing else may depend on them.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import bindparam, select, tuple_

from attestmem.access.lineage import Lineage
from attestmem.access.selection import Selection, select_visible
from attestmem.access.sight import Sight
from attestmem.inputs.outline import heading_at, own_words
from attestmem.ledger.clock import DAY, from_micros, to_micros
from attestmem.ledger.storage.database import chunks
from attestmem.ledger.storage.prepared import Prepared, among
from attestmem.projections import content
from attestmem.projections.content import Vectors
from attestmem.projections.index.points import TermHasher, locate, point_ids
from attestmem.projections.index.protocol import Index, Moved
from attestmem.projections.index.slices import Slice
from attestmem.projections.session import Reading
from attestmem.projections.tables import names
from attestmem.projections.tables.record_tables import RecordRow, records, versions
from attestmem.projections.turns import TURN_UNIT
from attestmem.recall.question import Bounds
from attestmem.records.people.register import names_for
from attestmem.records.read import matching, visible_rows

_PLACED = select(versions.c.position, versions.c.vectors, versions.c.passages, records).join(
    records, records.c.created == versions.c.created
)
_VERSIONS = Prepared(_PLACED.where(among(versions.c.position, "positions")))
_HOMES = Prepared(select(versions.c.partition).where(among(versions.c.position, "positions")))
_PLACE, _FROM = tuple_(records.c.turn, records.c.created), tuple_(bindparam("turn"), bindparam("created"))
_THREAD = select(records).where(records.c.thread_tag == bindparam("thread")).limit(bindparam("count"))
_LATER = Prepared(_THREAD.where(_PLACE > _FROM).order_by(records.c.turn, records.c.created))
_EARLIER = Prepared(_THREAD.where(_PLACE < _FROM).order_by(records.c.turn.desc(), records.c.created.desc()))
_FILE = select(records).where(records.c.subject == bindparam("subject")).limit(bindparam("count"))
_WRITTEN_LATER = Prepared(_FILE.where(records.c.created > bindparam("created")).order_by(records.c.created))
_WRITTEN_EARLIER = Prepared(
    _FILE.where(records.c.created < bindparam("created")).order_by(records.c.created.desc())
)
_OPENING = 5
_LONG_AGO, _EPOCH = datetime.min.replace(tzinfo=UTC), date(1970, 1, 1)


@dataclass(frozen=True, slots=True)
class Passage:
    """A stretch of one record's text, from offset `start`. A short record is a single passage."""

    id: int
    record: str
    subject: str
    text: str
    written_at: datetime
    start: int = 0
    speaker: str | None = None
    occurred_at: datetime | None = None
    key: str | None = None
    heading: str | None = None
    own: int | None = None
    """How much of `text` its writer wrote, if the rest is the quoted history of a mail."""

    @property
    def is_quoted(self) -> bool:
        return self.own == 0

    @property
    def age(self) -> tuple[datetime, int]:
        """Sorts the newest last. Quoted history has no time of its own, and counts as older than all else."""
        return _LONG_AGO if self.is_quoted else self.occurred_at or self.written_at, self.id

    @property
    def pieces(self) -> list["Passage"]:
        """The passage, or else its writer's own words and the quoted history, which are judged apart."""
        if not self.own:
            return [self]
        quoted = replace(self, text=self.text[self.own :], start=self.start + self.own, own=0)
        return [replace(self, text=self.text[: self.own], own=None), quoted]


@dataclass(frozen=True, slots=True)
class Neighbours:
    """The visible turns around a passage in its thread, nearest first. Empty without a thread."""

    before: tuple[int, ...] = ()
    after: tuple[int, ...] = ()


def _united(selections: Sequence[Selection]) -> Selection:
    """Selections of different subjects as one, with a single slice for each partition."""
    slices: dict[int, Slice] = {}
    for part in (part for selection in selections for part in selection.slices):
        if (first := slices.setdefault(part.partition.id, part)) is not part:
            if first.partition.generation != part.partition.generation:
                raise Moved
            first.segments = {*(first.segments or ()), *(part.segments or ())}
            first.excluded |= part.excluded
            first.partition = part.partition
    return Selection(list(slices.values()), sum(selection.size for selection in selections))


class VisibleCorpus:
    """`subjects` are handles, or None for all. Superseded versions are in it, so old wording matches."""

    def __init__(
        self,
        reading: Reading,
        index: Index,
        sight: Sight,
        subjects: Sequence[str] | None,
        bounds: Bounds | None = None,
        now: int | None = None,
    ) -> None:
        self.reading, self.sight, self.lineage = reading, sight, Lineage(reading, sight)
        self.now = sight.now if now is None else now
        self._index, self._bounds = index, bounds or Bounds()
        self._scope = self._bounds.scope and names.handle(reading, "scope", self._bounds.scope)
        each_subject: Sequence[str | None] = subjects or (None,)
        selections = {each: select_visible(reading, sight, each) for each in each_subject}
        self._seen = [each for each, selection in selections.items() if each and selection.size]
        self._selection, self._subjects = _united(list(selections.values())), each_subject
        self._matching: set[int] | None = None
        if self._bounds.where:
            rows = filter(self._within, self._every_row())
            self._matching = {row.created for row in matching(self.lineage, rows, self._bounds.where)}
        if self._bounds != Bounds():
            self._narrow()
        self._rows: dict[int, RecordRow | None] = {}
        self._layout: dict[int, tuple[int, int]] = {}
        """By a version's position: where its vectors are, and how many passages it has."""
        self._vectors: dict[int, Vectors] = {}
        self._labels: dict[str, tuple[str, tuple[str, ...]]] = {}
        self._openings: dict[str, list[Passage]] = {}

    def _within(self, row: RecordRow) -> bool:
        since, until = self._bounds.since, self._bounds.until
        return (
            self._scope in (None, row.scope)
            and (since is None or self.lineage.time_of(row) > to_micros(since) - TURN_UNIT)
            and (until is None or self.lineage.time_of(row) <= to_micros(until))
        )

    def _admits(self, row: RecordRow) -> bool:
        return self.sight.sees(row) and self._counts(row)

    def _counts(self, row: RecordRow) -> bool:
        return self._within(row) and (self._matching is None or row.created in self._matching)

    def _every_row(self) -> Iterator[RecordRow]:
        return (row for each in self._subjects for row in visible_rows(self.reading, self.sight, each))

    def _narrow(self) -> None:
        """Take what lies outside the bounds out of the selection, so that it has no say in any score."""
        size = self._selection.size
        for part in self._selection.slices:
            theirs = _PLACED.where(
                versions.c.partition == part.partition.id, versions.c.position < part.until
            )
            if part.segments is not None:
                theirs = theirs.where(versions.c.segment.in_(part.segments))
            for position, _, passages, *row in self.reading.connection.execute(theirs).all():
                if not self._counts(RecordRow._make(row)):
                    outside = set(point_ids(position, passages)) - part.excluded
                    part.excluded |= outside
                    size -= len(outside)
        self._selection = Selection(self._selection.slices if size > 0 else [], max(size, 0))

    def size(self) -> int:
        """The number of visible passages."""
        return self._selection.size

    def values(self, row: RecordRow, at: datetime | None = None) -> list[RecordRow]:
        """Each source's value of the row's fact, as it holds now, or at another time."""
        values = [each for each in self.lineage.values(row) if self._within(each)]
        holding = self.lineage.holding(values, self.now if at is None else to_micros(at))
        return [each for each in holding.values() if self._counts(each)]

    def replacements(self, row: RecordRow, at: datetime | None = None) -> list[RecordRow]:
        """The records that say they replace this one, and have done so by the day asked about."""
        moment = min(to_micros(each) if each else self.now for each in (at, self._bounds.until))
        return [
            each
            for each in self.lineage.replacements(row)
            if self.lineage.time_of(each) // DAY <= moment // DAY
        ]

    def row(self, passage: int) -> RecordRow:
        """The record of a passage that `passages` has given."""
        row = self._rows[locate(passage)[0]]
        assert row is not None
        return row

    def nearest(self, vector: NDArray[np.float32], limit: int) -> list[tuple[int, float]]:
        """Passage ids with their cosine, by exact search: best first, then in order of writing."""
        # Backwards, since `postings` has just been through them, and the last are the ones still open.
        hits = [
            hit for part in reversed(self._selection.slices) for hit in self._nearest(part, vector, limit)
        ]
        return sorted(hits, key=lambda hit: (-hit[1], hit[0]))[:limit]

    def _nearest(self, part: Slice, vector: NDArray[np.float32], limit: int) -> list[tuple[int, float]]:
        # The engine breaks ties by its own layout, which hidden points shape. So take every tied point.
        wanted = limit + 4
        while len(hits := self._index.nearest(self.reading, part, vector, wanted)) == wanted:
            if hits[-1][1] < hits[limit - 1][1]:
                break
            wanted *= 8
        return hits

    def cosines(self, vector: NDArray[np.float32], ids: Sequence[int]) -> Mapping[int, float]:
        slices = self._selection.slices if ids else []
        if len(slices) > 2:
            positions = [locate(point)[0] for point in ids]
            homes = {home for (home,) in _HOMES.tuples(self.reading.connection, positions=positions)}
            if not homes <= {part.partition.id for part in slices}:
                raise Moved
            slices = [part for part in slices if part.partition.id in homes]
        parts = (replace(part, only=frozenset(ids)) for part in slices)
        return dict(
            hit for part in parts for hit in self._index.nearest(self.reading, part, vector, len(ids))
        )

    def postings(self, terms: Sequence[str]) -> Mapping[str, Mapping[int, float]]:
        """For each term, every visible passage that has it, with its weight from `term_weights`."""
        dimensions = list(map(TermHasher(self.reading.vault), terms))
        found: dict[str, dict[int, float]] = {term: {} for term in terms}
        for part in self._selection.slices:
            for term, points in zip(terms, self._index.postings(self.reading, part, dimensions), strict=True):
                found[term].update(points)
        return found

    def _admitted(self, ids: Sequence[int]) -> list[tuple[int, int, int]]:
        """Each visible passage, with its version's position and its number."""
        located = [(point, *locate(point)) for point in ids]
        if missing := list({position for _, position, _ in located} - self._rows.keys()):
            self._rows.update(dict.fromkeys(missing))
            for found in _VERSIONS.tuples(self.reading.connection, positions=missing):
                position, row = found[0], RecordRow._make(found[3:])
                if self.sight.sees_version(position) and self._admits(row):
                    self._rows[position], self._layout[position] = row, (found[1], found[2])
        return [each for each in located if self._rows[each[1]]]

    def _load_vectors(self, positions: set[int]) -> None:
        if wanted := {self._layout[position][0]: position for position in positions - self._vectors.keys()}:
            loaded = content.vectors(self.reading, list(wanted))
            self._vectors.update((wanted[at], vectors) for at, vectors in loaded.items())

    def passages(self, ids: Sequence[int]) -> Mapping[int, Passage]:
        """The passages by id. One that was erased since the search is left out."""
        located = self._admitted(ids)
        positions = {position for _, position, _ in located}
        written = self.lineage.contents(list(positions))
        self._load_vectors({position for position in positions if self._layout[position][1] > 1})
        found = {}
        for point, position, number in located:
            record, whole = written.get(position), self._layout[position][1] == 1
            if record is not None and (whole or position in self._vectors):
                start, end = (0, None) if whole else self._vectors[position].spans[number]
                text, own = record.text[start:end], max(0, own_words(record.text) - start)
                found[point] = Passage(
                    point,
                    self.row(point).id,
                    record.subject,
                    text,
                    from_micros(self.row(point).created_at),
                    start,
                    record.speaker,
                    record.occurred_at,
                    record.key,
                    heading_at(record.text, start, record.heading),
                    own if own < len(text) else None,
                )
        return found

    def neighbours(self, ids: Sequence[int], reach: int = 1) -> Mapping[int, Neighbours]:
        """Up to `reach` turns on each side of each passage."""
        found = {}
        for point, position, number in self._admitted(ids):
            row, own = self.row(point), point_ids(position, self._layout[position][1])
            if row.thread_tag is None:
                found[point] = Neighbours()
                continue
            earlier = (
                each for turn in self._turns(row, _EARLIER, reach) for each in reversed(self.points(turn))
            )
            later = (each for turn in self._turns(row, _LATER, reach) for each in self.points(turn))
            before, after = chain(reversed(own[:number]), earlier), chain(own[number + 1 :], later)
            found[point] = Neighbours(tuple(islice(before, reach)), tuple(islice(after, reach)))
        return found

    def current(self, ids: Sequence[int], at: datetime | None) -> list[int]:
        """The passages in order, with the start of its key's current value in the place of each older one."""
        found = []
        for point, _, _ in self._admitted(ids):
            row = self.row(point)
            for held in (
                self.points(each) for each in self.values(row, at) if each.source_tag == row.source_tag
            ):
                found.append(point if point in held else held[0])
        return [point for point, _, _ in self._admitted(list(dict.fromkeys(found)))]

    def successors(self, point: int, at: datetime | None) -> list[int]:
        """The start of each record that holds in the place of this one, by what their writers stated."""
        found, waiting = [], self.replacements(self.row(point), at)
        seen = {row.id for row in waiting}
        for row in waiting:
            further = self.replacements(row, at)
            waiting += [each for each in further if each.id not in seen]
            seen.update(each.id for each in further)
            found += [] if further else [self.points(row)[0]]
        return self.current(found, at)

    def beside(self, passage: Passage, count: int, *, later: bool) -> list[int]:
        """The nearest passage of the next records on one side: in its thread, or else in its subject."""
        row = self.row(passage.id)
        ways = (_EARLIER, _LATER) if row.thread_tag else (_WRITTEN_EARLIER, _WRITTEN_LATER)
        return [
            self.points(each)[0 if later else -1]
            for each in islice(self._turns(row, ways[later], count), count)
        ]

    def between(self, first: date, last: date) -> list[int]:
        """The start of each record from these days, oldest first."""
        days = range((first - _EPOCH).days, (last - _EPOCH).days + 1)
        timed = ((self.lineage.time_of(row), row) for row in self._every_row() if self._counts(row))
        return [self.points(row)[0] for _, row in sorted(each for each in timed if each[0] // DAY in days)]

    def newest_first(self, ids: Sequence[int]) -> list[int]:
        visible = [point for point, _, _ in self._admitted(ids)]
        return sorted(visible, key=lambda point: (self.lineage.time_of(self.row(point)), point), reverse=True)

    def siblings(self, passage: Passage) -> list[int]:
        """The other passages of its record."""
        return [point for point in self.points(self.row(passage.id)) if point != passage.id]

    def _akin(self, passage: Passage | None) -> list[str]:
        """The visible subjects that the caller asked about together, or else the passage's own."""
        return self._seen or ([self.row(passage.id).subject] if passage else [])

    def are_akin(self, one: Passage, other: Passage) -> bool:
        """Whether both are of one subject, or of subjects that the caller asked about together."""
        return bool(self._seen) or one.subject == other.subject

    def shares_subject(self, passage: Passage, ids: Collection[int]) -> bool:
        if self._seen:
            return bool(ids)
        # A subject's records tend to be written together, so one of the nearest few is mostly enough.
        ordered = sorted(ids, key=lambda point: abs(point - passage.id))
        rows = (self.row(point) for chunk in chunks(ordered, 64) for point, _, _ in self._admitted(chunk))
        return any(row.subject == self.row(passage.id).subject for row in rows)

    def labels(self, passage: Passage | None = None) -> list[str]:
        """What its subject is called: its key, and its registered names if the caller may read them."""
        return [
            label for each in self._akin(passage) for label in (self._called(each)[0], *self._called(each)[1])
        ]

    def _called(self, subject: str) -> tuple[str, tuple[str, ...]]:
        if subject not in self._labels:
            registered = names_for(self.reading, self.sight, [subject]).get(subject, ())
            self._labels[subject] = names.reveal(self.reading, subject) or "", registered
        return self._labels[subject]

    def opening(self, passage: Passage) -> list[Passage]:
        """The first records of its subject, which say who that is where the register does not."""
        for subject in (akin := dict.fromkeys(self._akin(passage))).keys() - self._openings.keys():
            rows = () if self._called(subject)[1] else visible_rows(self.reading, self.sight, subject)
            first = [self.points(row)[0] for row in islice(filter(self._counts, rows), _OPENING)]
            self._openings[subject] = list(self.passages(first).values())
        return [each for subject in akin for each in self._openings[subject]]

    def _turns(self, row: RecordRow, way: Prepared, count: int) -> Iterator[RecordRow]:
        """The visible turns on one side of the row, nearest first."""
        while True:
            place = {
                "thread": row.thread_tag,
                "subject": row.subject,
                "turn": row.turn,
                "created": row.created,
            }
            rows = list(map(RecordRow._make, way.tuples(self.reading.connection, **place, count=count)))
            yield from filter(self._admits, rows)
            if len(rows) < count:
                return
            row, count = rows[-1], min(4 * count, 500)

    def points(self, row: RecordRow) -> range:
        """The passages of the record's latest version."""
        if self.sight.sees_version(row.position):
            return point_ids(row.position, row.passages)
        version = self.lineage.latest_version(row)
        return point_ids(version.position, version.passages)
