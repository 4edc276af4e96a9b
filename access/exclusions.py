"""The uses that people have objected to or had restricted: by scope, by a grant's purpose, or by record.

A person's are looked up when first needed, so a call costs the same however many others have objected.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

from sqlalchemy import Connection, bindparam, select

from attestmem.access.graph import Graph
from attestmem.ledger.log import Ledger
from attestmem.ledger.storage.database import AnyRow
from attestmem.ledger.storage.prepared import Prepared, among
from attestmem.ledger.storage.schema import Number
from attestmem.projections.session import Reading
from attestmem.projections.tables.access import grants, in_force, restrictions
from attestmem.projections.tables.erasures import erasures
from attestmem.projections.tables.names import names
from attestmem.projections.tables.people import subject_links
from attestmem.projections.tables.record_tables import RecordRow
from attestmem.projections.tables.requests import exclusions, kept_objections, objectors

# A search across subjects asks about each. After this many, one query for everyone is cheaper.
_MOST_ONE_BY_ONE = 64

_AT = bindparam("at", type_=Number)
# An erasure's notices go by the exclusions too, so they count until its keys are destroyed.
_BEGUN = select(erasures.c.id).filter_by(state="requested")
_STANDING = (
    select(exclusions)
    .join(names, names.c.handle == exclusions.c.subject)
    .where(in_force(exclusions, _AT), names.c.erasure.is_(None) | names.c.erasure.in_(_BEGUN))
)
_KEPT = (
    select(kept_objections, objectors.c.subject)
    .join(objectors, objectors.c.mark == kept_objections.c.mark)
    .where(in_force(kept_objections, _AT))
)
_EVERYONES = Prepared(_STANDING), Prepared(_KEPT)
_THEIRS = (
    Prepared(_STANDING.where(among(exclusions.c.subject, "subjects"))),
    Prepared(_KEPT.where(among(objectors.c.subject, "subjects"))),
)
_ANY = Prepared(select(exclusions.c.id).where(in_force(exclusions, _AT)).limit(1)), Prepared(_KEPT.limit(1))
_ANY_RESTRICTION = Prepared(_STANDING.where(exclusions.c.objection == False).limit(1))  # noqa: E712
_BY_RECORD = Prepared(_STANDING.where(exclusions.c.by_record == True))  # noqa: E712
_LINKED = Prepared(select(subject_links.c.subject).where(in_force(subject_links, _AT)))
_WHOLE = Prepared(select(restrictions).where(in_force(restrictions, _AT)))
_GRANTED = Prepared(select(grants.c.began).where(grants.c.id == bindparam("id")))

# By the id of a grant or an exclusion. A purpose never changes, and only its keyed tag is kept.
_PURPOSES: WeakKeyDictionary[Ledger, dict[str, str | None]] = WeakKeyDictionary()


class Exclusion(NamedTuple):
    """An objection or a restriction. With neither a scope, a purpose nor records, it is on `everything`."""

    id: str
    began: int
    objection: bool = False
    everything: bool = True
    scope: str | None = None
    purpose: str | None = None
    """As `purpose_tag` gives it."""
    records: frozenset[str] = frozenset()

    def closes(self, row: RecordRow) -> bool:
        """Whether it keeps this record of its person from every grant, whatever the purpose."""
        return self.everything or row.scope == self.scope or row.id in self.records

    def bars(self, scope: str | None, purpose: str | None) -> bool:
        """Whether it keeps all its person's records in a scope from a grant with this purpose."""
        by_scope, by_purpose = scope and scope == self.scope, purpose and purpose == self.purpose
        return bool(self.everything or by_scope or by_purpose)


@dataclass(frozen=True)
class Exclusions:
    """Those in force, but for the restrictions of whole persons."""

    by_subject: Callable[[str], Sequence[Exclusion]] | None = None
    """Gives those of a subject's person. None if there are none at all."""
    by_record: Mapping[str, Mapping[str, Sequence[Exclusion]]] = field(default_factory=dict)
    """Those that name records, by each record's subject and id."""
    restricting: bool = False
    """Whether any is a restriction."""
    purpose_of: Callable[[str], str | None] = lambda grant: None

    def of(self, subject: str) -> Sequence[Exclusion]:
        return self.by_subject(subject) if self.by_subject else ()

    def bars(self, subject: str, scope: str, grant: str) -> bool:
        """Whether the person is out of this grant, for the records of this scope."""
        theirs = self.of(subject)
        return bool(theirs) and any(each.bars(scope, self.purpose_of(grant)) for each in theirs)


def purpose_tag(reading: Reading, purpose: str) -> str:
    """Purposes are the same if they differ only in letter case and spacing."""
    return reading.vault.tag("purpose", " ".join(purpose.casefold().split()))[:16].hex()


def _purposes(reading: Reading, part: str, began: Mapping[str, int]) -> dict[str, str | None]:
    """The tags that are known, with those of the events at these positions. Both are by id."""
    known = _PURPOSES.setdefault(reading.ledger, {})
    new = {id: position for id, position in began.items() if id not in known}
    sealed = reading.ledger.parts(reading.connection, part, list(new.values()))
    known.update(
        (id, purpose_tag(reading, sealed[at].decode()) if at in sealed else None) for id, at in new.items()
    )
    return known


def _purpose_of(reading: Reading, known: Mapping[str, str | None], grant: str) -> str | None:
    """A confined owner reads under a grant that was never logged, and has none."""
    if grant not in known and (began := _GRANTED.scalar(reading.connection, id=grant)) is not None:
        _purposes(reading, "note", {grant: began})
    return known.get(grant)


def _read(
    reading: Reading, rows: Sequence[AnyRow], kept: Sequence[AnyRow] = ()
) -> list[tuple[str, Exclusion]]:
    """Each with the subject under which it was logged."""
    purposes = _purposes(reading, "purpose", {row.id: row.began for row in rows if row.by_purpose})
    found = []
    for row in rows:
        terms = row.scope, purposes.get(row.id), frozenset(row.records.split())
        everything = not (row.scope or row.by_purpose or row.records)
        found.append((row.subject, Exclusion(row.id, row.began, bool(row.objection), everything, *terms)))
    for row in kept:
        everything = not (row.scope or row.purpose)
        found.append((row.subject, Exclusion(row.id, row.began, True, everything, row.scope, row.purpose)))
    return found


def _by_person(
    connection: Connection, at: int, found: Sequence[tuple[str, Exclusion]]
) -> dict[str, list[Exclusion]]:
    """Under every subject of each person."""
    graph, by_subject = Graph(connection, at), dict[str, list[Exclusion]]()
    many = len(found) > _MOST_ONE_BY_ONE
    linked = {subject for (subject,) in _LINKED.tuples(connection, at=at)} if many else None
    for first, exclusion in found:
        for subject in graph.person(first) if linked is None or first in linked else [first]:
            by_subject.setdefault(subject, []).append(exclusion)
    return by_subject


def restricted_at(connection: Connection, at: int) -> dict[str, list[Exclusion]]:
    """The restrictions of whole persons, under every subject of each."""
    whole = [(row.subject, Exclusion(row.id, row.began)) for row in _WHOLE.rows(connection, at=at)]
    return _by_person(connection, at, whole)


class Standing:
    """What has been looked up of the exclusions at one position. Calls share it until access changes."""

    def __init__(self, reading: Reading, at: int) -> None:
        connection = reading.connection
        self._any = any(each.tuples(connection, at=at) for each in _ANY)
        self._restricting = self._any and bool(_ANY_RESTRICTION.tuples(connection, at=at))
        self._by_subject: dict[str, list[Exclusion]] = {}
        self._complete = False
        self._by_record: dict[str, dict[str, list[Exclusion]]] = {}
        naming = [each for _, each in _read(reading, _BY_RECORD.rows(connection, at=at) if self._any else ())]
        rows = Graph(connection).rows([id for each in naming for id in each.records])
        for each in naming:
            for id in each.records & rows.keys():
                self._by_record.setdefault(rows[id].subject, {}).setdefault(id, []).append(each)

    def _of(self, reading: Reading, graph: Graph, at: int, subject: str) -> Sequence[Exclusion]:
        if not self._complete and subject not in self._by_subject:
            connection = reading.connection
            if len(self._by_subject) < _MOST_ONE_BY_ONE:
                rows = (each.rows(connection, at=at, subjects=graph.person(subject)) for each in _THEIRS)
                self._by_subject[subject] = [each for _, each in _read(reading, *rows)]
            else:
                rows = (each.rows(connection, at=at) for each in _EVERYONES)
                self._by_subject.update(_by_person(connection, at, _read(reading, *rows)))
                self._complete = True
        return self._by_subject.get(subject, ())

    def through(self, reading: Reading, graph: Graph, at: int) -> Exclusions:
        """For one reading, through which the rest is looked up."""
        if not self._any:
            return Exclusions()
        purpose_of = partial(_purpose_of, reading, _PURPOSES.setdefault(reading.ledger, {}))
        return Exclusions(
            partial(self._of, reading, graph, at), self._by_record, self._restricting, purpose_of
        )
