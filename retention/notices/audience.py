"""What each consumer may be told about a subject: no more than it could read, was given or wrote.

Anything more would tell it who was a patient, or of what.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlalchemy import or_, select

from attestmem.projections.session import Reading
from attestmem.projections.tables.access import grants, in_force
from attestmem.projections.tables.notices import notices
from attestmem.projections.tables.reads import disclosures, reads
from attestmem.projections.tables.record_tables import RecordRow, records, versions


@dataclass
class Acquaintance:
    """What one consumer has to do with one subject."""

    knows: bool = False
    """Whether it knows, or could find out, that the store has the subject."""
    scopes: set[str | None] = field(default_factory=set)
    """Those of its grants. None stands for all."""
    records: set[str] = field(default_factory=set)
    """Those that it was given or wrote."""

    def covers(self, scope: str) -> bool:
        return not self.scopes.isdisjoint((None, scope))

    def sees(self, row: RecordRow) -> bool:
        return self.covers(row.scope) or row.id in self.records


def acquaintances(reading: Reading, consumers: Sequence[str], subject: str) -> dict[str, Acquaintance]:
    """By consumer, for those that know of the subject."""
    connection, found = reading.connection, {consumer: Acquaintance() for consumer in consumers}
    stored = set(connection.scalars(select(records.c.scope).filter_by(subject=subject).distinct()))
    held = select(grants).where(
        grants.c.principal.in_(consumers),
        in_force(grants),
        or_(grants.c.expires_at.is_(None), grants.c.expires_at > reading.now),
        # A grant to write about anyone shows nobody.
        or_(grants.c.subject == subject, grants.c.subject.is_(None) & grants.c.read),
    )
    for grant in connection.execute(held):
        found[grant.principal].scopes.add(grant.scope)
        found[grant.principal].knows |= grant.subject is not None
    given = select(reads.c.principal, disclosures.c.record).where(
        disclosures.c.subject == subject,
        reads.c.position == disclosures.c.position,
        reads.c.principal.in_(consumers),
    )
    written = select(versions.c.writer, records.c.id).where(
        records.c.subject == subject,
        versions.c.created == records.c.created,
        versions.c.writer.in_(consumers),
    )
    for consumer, record in connection.execute(given.union(written)):
        found[consumer].records.add(record)
    # The records that it wrote may have expired since.
    told = set(connection.scalars(select(notices.c.consumer).filter_by(subject=subject).distinct()))
    for consumer, each in found.items():
        each.knows |= consumer in told or bool(each.records) or any(map(each.covers, stored))
    return {consumer: each for consumer, each in found.items() if each.knows}
