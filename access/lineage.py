"""Records as a caller sees them. Which value of a fact is current is worked out among visible records."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from typing import Literal

from pydantic import Field
from sqlalchemy import bindparam, select

from attestmem.access.sight import Sight
from attestmem.ledger.clock import DAY, from_micros
from attestmem.ledger.storage.database import AnyRow
from attestmem.ledger.storage.prepared import Prepared, among
from attestmem.projections import content
from attestmem.projections.content import Content, Sealed
from attestmem.projections.session import Reading
from attestmem.projections.tables import names
from attestmem.projections.tables.record_tables import RecordRow, versions
from attestmem.projections.tables.records import by_id, by_ids, by_tag
from attestmem.projections.turns import TURN_UNIT, turn_offset

_SLOT = select(names.names.c.slot).where(names.names.c.handle == bindparam("handle"))
_VERSIONS = Prepared(
    select(versions).where(among(versions.c.created, "created")).order_by(versions.c.position)
)

Closed = Literal["erasure", "restriction", "objection"]


class Record(Content):
    """One version of a record."""

    id: str
    version: int
    recorded_at: datetime
    """When the store logged this version. `occurred_at` is only the writer's claim."""
    written_by: str
    superseded_by: str | None = None
    """The record whose current version replaces this one: its own id after a correction."""
    reason: str | None = Field(default=None, exclude_if=lambda reason: reason is None)
    """Why this version was written, if it is a correction that gave a reason."""
    closed: Closed | None = Field(default=None, exclude_if=lambda closed: closed is None)
    """For the owner alone: why agents, or some of them, may not read it. An import leaves such a row out."""

    @classmethod
    def of(cls, written: Content, **more: object) -> "Record":
        return cls.model_validate(vars(written) | more)

    def __eq__(self, other: object) -> bool:
        """It is the same version whether or not it has been closed since."""
        return isinstance(other, Record) and vars(self) | {"closed": None} == vars(other) | {"closed": None}


class Lineage:
    """Lookups for one sight, remembered for as long as the call lasts."""

    def __init__(self, reading: Reading, sight: Sight) -> None:
        self.reading, self.sight = reading, sight
        self._values: dict[str, list[RecordRow]] = {}
        self._current: dict[str, dict[str, RecordRow]] = {}
        self._offsets: dict[str, int] = {}
        self._versions: dict[int, list[AnyRow]] = {}
        self._contents: dict[int, Sealed] = {}

    def row(self, record: str) -> RecordRow | None:
        row = by_id(self.reading.connection, record)
        return row if row and self.sight.sees(row) else None

    def rows(self, ids: Sequence[str]) -> dict[str, RecordRow]:
        found = by_ids(self.reading.connection, ids)
        return {record: row for record, row in found.items() if self.sight.sees(row)}

    def values(self, row: RecordRow) -> list[RecordRow]:
        """Every visible value of the row's fact, from any source, oldest first."""
        if row.key_tag is None:
            return [row]
        if row.key_tag not in self._values:
            visible = filter(self.sight.sees, by_tag(self.reading.connection, "key_tag", row.key_tag))
            self._values[row.key_tag] = sorted(visible, key=lambda each: (each.turn, each.created))
        return self._values[row.key_tag]

    def time_of(self, row: RecordRow) -> int:
        """When the record occurred, or else was written, to the millisecond. Nothing is unsealed for it."""
        if row.subject not in self._offsets:
            # By slot, since the owner still reads a subject whose erasure waits for a hold.
            slot = self.reading.connection.scalar(_SLOT, {"handle": row.subject})
            key = self.reading.vault.key(slot) if slot else None
            self._offsets[row.subject] = turn_offset(names.Known(row.subject, slot, key)) if key else 0
        return (row.turn - self._offsets[row.subject]) * TURN_UNIT

    def holding(self, values: Sequence[RecordRow], at: int) -> dict[str, RecordRow]:
        """Of a fact's values, oldest first, each source's newest that has begun by the day of `at`.

        If none of a source's has, its first is given, since nothing else is known.
        """
        held: dict[str, RecordRow] = {}
        for row in values:
            if row.source_tag not in held or self.time_of(row) // DAY <= at // DAY:
                held[row.source_tag] = row
        return held

    def current(self, row: RecordRow) -> RecordRow:
        """The value of the row's fact that holds today, by the row's source."""
        if row.key_tag is None:
            return row
        if row.key_tag not in self._current:
            self._current[row.key_tag] = self.holding(self.values(row), self.sight.now)
        return self._current[row.key_tag].get(row.source_tag, row)

    def successor(self, row: RecordRow) -> str | None:
        """The record that has replaced this one. A value that holds from a later day has none yet."""
        current = self.current(row)
        if (current.turn, current.created) > (row.turn, row.created):
            return current.id
        return stated[-1].id if (stated := self.replacements(row)) else None

    def replacements(self, row: RecordRow) -> list[RecordRow]:
        """The visible records that were written with `replaces` naming this one, oldest first."""
        stated = self.rows(row.replaced_by.split()).values()
        return sorted(each for each in stated if self.sight.sees_version(each.created))

    def versions(self, rows: Sequence[RecordRow]) -> list[list[AnyRow]]:
        """Each record's versions that the sight reaches, oldest first."""
        if missing := list({row.created for row in rows} - self._versions.keys()):
            self._versions.update((created, []) for created in missing)
            for version in _VERSIONS.rows(self.reading.connection, created=missing):
                if self.sight.sees_version(version.position):
                    self._versions[version.created].append(version)
        return [self._versions[row.created] for row in rows]

    def latest_version(self, row: RecordRow) -> AnyRow:
        return self.versions([row])[0][-1]

    def contents(self, positions: Sequence[int]) -> dict[int, Sealed]:
        self._contents.update(content.contents(self.reading, list(set(positions) - self._contents.keys())))
        return {position: self._contents[position] for position in positions if position in self._contents}

    @cached_property
    def _as_agent(self) -> Sight:
        return replace(self.sight, roles=frozenset(), held_files=frozenset())

    def _closed(self, row: RecordRow) -> Closed | None:
        sight = self.sight
        if row.erasure or (row.sources and self._as_agent.gone(row)):
            return "erasure"
        if not (stops := sight.limits.stops(row)):
            return None
        return "objection" if all(each.objection for each, _ in stops) else "restriction"

    def records(self, rows: Sequence[RecordRow], which: slice = slice(-1, None)) -> list[Record]:
        """The latest version of each row, or the versions in `which`. What was just erased is left out."""
        wanted = [
            (row, version, version is history[-1])
            for row, history in zip(rows, self.versions(rows), strict=True)
            for version in history[which]
        ]
        written = self.contents([version.position for _, version, _ in wanted])
        readable = self.rows([id for each in written.values() for id in (*each.derived_from, *each.replaces)])
        found = []
        for row, version, latest in wanted:
            if (sealed := written.get(version.position)) is not None:
                successor = self.successor(row) if latest else row.id
                found.append(
                    Record.of(
                        sealed,
                        id=row.id,
                        version=version.version,
                        recorded_at=from_micros(version.time),
                        written_by=names.principal_name(self.reading, version.writer),
                        superseded_by=successor,
                        closed=self._closed(row) if self.sight.is_owner else None,
                        derived_from=tuple(source for source in sealed.derived_from if source in readable),
                        replaces=tuple(earlier for earlier in sealed.replaces if earlier in readable),
                    )
                )
        return found

    def own_values(self, row: RecordRow) -> list[RecordRow]:
        """Every visible value that the row's source has given for its fact, oldest first."""
        return [each for each in self.values(row) if each.source_tag == row.source_tag]

    def history(self, row: RecordRow) -> list[Record]:
        """Every version of those values, oldest first."""
        return self.records(self.own_values(row), slice(None))
