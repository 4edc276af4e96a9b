"""The uses that people have objected to or had restricted: by scope, by a grant's purpose, or by record."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sqlalchemy import select

from attestmem.ledger.log import END
from attestmem.ledger.storage.database import AnyRow
from attestmem.projections.session import Reading
from attestmem.projections.tables.access import grants, in_force
from attestmem.projections.tables.names import names
from attestmem.projections.tables.people import subject_links, with_linked
from attestmem.projections.tables.record_tables import RecordRow
from attestmem.projections.tables.requests import exclusions


@dataclass(frozen=True, slots=True)
class Exclusion:
    id: str
    objection: bool
    everything: bool
    scope: str | None
    grants: frozenset[str]
    """The ids of those that have its purpose."""
    records: frozenset[str]

    def bars(self, scope: str, grant: str) -> bool:
        return self.everything or scope == self.scope or grant in self.grants


@dataclass(frozen=True)
class Exclusions:
    by_subject: Mapping[str, Sequence[Exclusion]] = field(default_factory=dict)
    """It has every subject of each person."""
    records: frozenset[str] = frozenset()
    """Those that are excluded one by one."""

    def bars(self, subject: str, scope: str, grant: str) -> bool:
        """Whether the person is out of this grant, for the records of this scope."""
        return any(each.bars(scope, grant) for each in self.by_subject.get(subject, ()))

    def preserves(self, row: RecordRow) -> bool:
        """Whether a restriction keeps the record from expiring. An objection never does."""
        return any(
            not each.objection and (row.scope == each.scope or row.id in each.records)
            for each in self.by_subject.get(row.subject, ())
        )


def purpose_key(purpose: str) -> str:
    """Purposes are the same if they differ only in letter case and spacing."""
    return " ".join(purpose.casefold().split())


def _purposes(reading: Reading, part: str, rows: Sequence[AnyRow]) -> dict[str, str]:
    """By the row's id."""
    sealed = reading.ledger.parts(reading.connection, part, [row.began for row in rows])
    return {row.id: purpose_key(sealed[row.began].decode()) for row in rows if row.began in sealed}


def exclusions_at(reading: Reading, at: int = END) -> Exclusions:
    """Those in force before a position. Purposes are matched here, so a later grant is covered too."""
    connection = reading.connection
    living = select(exclusions).join(names, names.c.handle == exclusions.c.subject)
    rows = connection.execute(living.where(in_force(exclusions, at), names.c.erasure.is_(None))).all()
    if not rows:
        return Exclusions()
    excluded = with_linked(select(exclusions.c.subject).where(in_force(exclusions, at)), at)
    purposes = _purposes(reading, "purpose", [row for row in rows if row.by_purpose])
    with_purpose: dict[str | None, set[str]] = {}
    if purposes:
        reaching = grants.c.subject.is_(None) | grants.c.subject.in_(excluded)
        standing = connection.execute(select(grants).where(reaching, in_force(grants, at))).all()
        for grant, purpose in _purposes(reading, "note", standing).items():
            with_purpose.setdefault(purpose, set()).add(grant)
    barred = {purpose: frozenset(ids) for purpose, ids in with_purpose.items()}
    links = select(subject_links.c.subject).where(in_force(subject_links, at))
    linked = set(connection.scalars(links.where(subject_links.c.subject.in_(excluded))))
    by_subject: dict[str, list[Exclusion]] = {}
    for row in rows:
        exclusion = Exclusion(
            id=row.id,
            objection=row.objection,
            everything=not (row.scope or row.by_purpose or row.records),
            scope=row.scope,
            grants=barred.get(purposes.get(row.id), frozenset()),
            records=frozenset(row.records.split()),
        )
        person = with_linked(select(names.c.handle).filter_by(handle=row.subject), at)
        for subject in connection.scalars(person).all() if row.subject in linked else [row.subject]:
            by_subject.setdefault(subject, []).append(exclusion)
    return Exclusions(by_subject, frozenset(record for row in rows for record in row.records.split()))
