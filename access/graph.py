"""How records and subjects hang together: by links, mentions and derivation.

- A *person* is a subject and all that any number of links in force join to it.
- A record *mentions* each subject that one of its versions lists, or that an officer confirmed. A version
  that an officer put in quarantine lists no one, unless the record has no version outside quarantine.
- A record *derives* from the stored records in its `derived_from`, and from all that those derive from.
"""

from collections.abc import Callable, Container, Iterable, Sequence

from sqlalchemy import Connection, bindparam, select

from attestmem.ledger.log import END
from attestmem.ledger.storage.prepared import Prepared, among
from attestmem.ledger.storage.schema import Number
from attestmem.projections.tables.names import names
from attestmem.projections.tables.people import with_linked
from attestmem.projections.tables.record_tables import RecordRow, records
from attestmem.projections.tables.records import by_ids, linked_to

_ONE = select(names.c.handle).where(names.c.handle == bindparam("subject"))
_PERSON = Prepared(with_linked(_ONE, bindparam("at", type_=Number)))
_ABOUT = Prepared(select(records).where(among(records.c.subject, "subjects")).order_by(records.c.created))


class Graph:
    """Lookups that change nothing, for as long as their reading lasts. Links are those at position `at`."""

    def __init__(self, connection: Connection, at: int = END) -> None:
        self._connection, self._at = connection, at
        self._people: dict[str, list[str]] = {}

    def stored(self, rows: Iterable[RecordRow]) -> list[RecordRow]:
        """Every row that is looked up passes through here, so that a preview can suppose another state."""
        return list(rows)

    def rows(self, ids: Sequence[str]) -> dict[str, RecordRow]:
        return {row.id: row for row in self.stored(by_ids(self._connection, ids).values())}

    def person(self, subject: str) -> list[str]:
        """This subject first. Those whose names are erased are among them."""
        if subject not in self._people:
            linked = _PERSON.tuples(self._connection, subject=subject, at=self._at)
            self._people[subject] = [subject, *sorted(each for (each,) in linked if each != subject)]
        return self._people[subject]

    def about(self, subjects: Iterable[str]) -> list[RecordRow]:
        return self.stored(map(RecordRow._make, _ABOUT.tuples(self._connection, subjects=list(subjects))))

    def mentioning(self, subjects: Iterable[str]) -> list[RecordRow]:
        return self.stored(sorted(set(linked_to(self._connection, subjects))))

    def concerning(self, subjects: Sequence[str]) -> list[RecordRow]:
        """The records that are about one of the subjects, or mention one."""
        return sorted({*self.about(subjects), *self.mentioning(subjects)})

    def with_derived(
        self, rows: Iterable[RecordRow], follows: Callable[[RecordRow], bool] = lambda _: True
    ) -> list[RecordRow]:
        """The rows, and what derives from them by way of records that `follows`. Oldest first."""
        found: dict[str, RecordRow] = {}
        while new := {row.id: row for row in rows if row.id not in found}:
            found.update(new)
            rows = filter(follows, self.stored(linked_to(self._connection, new)))
        return sorted(found.values())

    def ancestry(self, row: RecordRow, known: Container[str]) -> list[tuple[RecordRow, list[RecordRow]]]:
        """The row and what it derives from, short of `known` ids, each with its sources and after them."""
        found, new = {}, {row.id: row}
        while new:
            found.update(new)
            unknown = (each for each in new.values() if each.id not in known)
            new = self.rows([id for each in unknown for id in each.sources.split() if id not in found])
        return [
            (each, [found[id] for id in each.sources.split() if id in found])
            for each in sorted(found.values())
            if each.id not in known
        ]
