"""What the legal holds in force keep."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from attestmem.ledger.storage.prepared import Prepared
from attestmem.ledger.storage.schema import Number
from attestmem.projections.tables.access import holds, in_force
from attestmem.projections.tables.people import subject_links
from attestmem.projections.tables.record_tables import RecordRow

_AT = bindparam("at", type_=Number)
_PLACED = select(holds.c.began, holds.c.subject).where(in_force(holds, _AT)).cte(recursive=True)
_LINKED = _PLACED.union(
    select(_PLACED.c.began, subject_links.c.other).where(
        subject_links.c.subject == _PLACED.c.subject, in_force(subject_links, _AT)
    )
)
_IN_FORCE = Prepared(
    select(holds.c.id, _LINKED.c.subject, holds.c.ground, holds.c.scope, holds.c.records)
    .join(_LINKED, _LINKED.c.began == holds.c.began)
    .order_by(holds.c.began)
)


class HoldRow(NamedTuple):
    """A hold, once for each subject of its person."""

    id: str
    subject: str
    ground: str
    scope: str | None
    records: frozenset[str]

    @property
    def on_all(self) -> bool:
        return self.scope is None and not self.records


class Held:
    def __init__(self, rows: Iterable[HoldRow]) -> None:
        rows = tuple(rows)
        self.by_subject: dict[str, list[HoldRow]] = {}
        """Every subject of each person on whose records, or some of them, there is a hold."""
        self._by_record: dict[str, list[HoldRow]] = {}
        for row in rows:
            self.by_subject.setdefault(row.subject, []).append(row)
            for record in row.records:
                self._by_record.setdefault(record, []).append(row)
        self.whole = frozenset(row.subject for row in rows if row.on_all)
        """Likewise, where it is on all of them."""

    @classmethod
    def at(cls, connection: Connection, position: int) -> "Held":
        found = _IN_FORCE.tuples(connection, at=position)
        return cls(HoldRow._make((*terms, frozenset(records.split()))) for *terms, records in found)

    @property
    def named(self) -> list[str]:
        """The ids of the records that holds name."""
        return list(self._by_record)

    def on(self, row: RecordRow) -> Iterator[HoldRow]:
        """The holds that name the record, or are on someone whom it is about or mentions."""
        yield from self._by_record.get(row.id, ())
        for subject in (row.subject, *row.mentions.split()):
            for hold in self.by_subject.get(subject, ()):
                if not hold.records and hold.scope in (None, row.scope):
                    yield hold
