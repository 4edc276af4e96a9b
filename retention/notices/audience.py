"""What each consumer may be told about a subject: no more than it could read, was given or wrote.

Anything more would tell it who was a patient, or of what. It *could read* a record if it has a grant to read
it, unless an objection or a restriction that is older than the record or the grant keeps it from that grant,
or the grant is newer than the record's withdrawal, or the record has no version outside quarantine. It
*knows* a subject if a grant of its names the subject, if it had a notice about them, or if it could read, was
given or wrote one of their records.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlalchemy import or_, select

from attestmem.access.limits import Limits
from attestmem.ledger.log import END
from attestmem.ledger.storage.database import AnyRow
from attestmem.projections.session import Reading
from attestmem.projections.tables.access import grants
from attestmem.projections.tables.notices import notices
from attestmem.projections.tables.reads import disclosures, reads
from attestmem.projections.tables.record_tables import RecordRow, records, versions


@dataclass
class Acquaintance:
    """What one consumer has to do with one subject."""

    subject: str
    grants: list[AnyRow] = field(default_factory=list)
    """Those in force that cover the subject. `ever` also has those that have ended."""
    ever: list[AnyRow] = field(default_factory=list)
    records: set[str] = field(default_factory=set)
    """Those that it was given or wrote."""
    told: set[str] = field(default_factory=set)
    """The kinds of the notices that it has had."""

    def reading(self, row: RecordRow) -> list[AnyRow]:
        return [grant for grant in self.grants if grant.read and grant.scope in (None, row.scope)]

    def sees(self, limits: Limits, row: RecordRow) -> bool:
        if row.id in self.records:
            return True
        return limits.quarantined.first_free.get(row.created) != END and any(
            grant.emergency
            or all(each.began > max(row.created, grant.began) for each in limits.barring(row, grant.id))
            for grant in self.reading(row)
            if grant.began < (row.withdrawn or END)
        )

    def knows(self, limits: Limits) -> bool:
        if self.told or self.records or any(grant.subject for grant in self.grants):
            return True
        return bool(self.grants) and any(self.sees(limits, row) for row in limits.graph.about([self.subject]))


def acquaintances(reading: Reading, consumers: Sequence[str], subject: str) -> dict[str, Acquaintance]:
    """By consumer."""
    connection, found = reading.connection, {consumer: Acquaintance(subject) for consumer in consumers}
    covering = select(grants).where(
        grants.c.principal.in_(consumers),
        # A grant to write about anyone shows nobody.
        or_(grants.c.subject == subject, grants.c.subject.is_(None) & grants.c.read),
    )
    for grant in connection.execute(covering):
        found[grant.principal].ever.append(grant)
        if grant.ended == END and reading.now < (grant.expires_at or END):
            found[grant.principal].grants.append(grant)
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
    told = select(notices.c.consumer, notices.c.kind).filter_by(subject=subject).distinct()
    for consumer, kind in connection.execute(told.where(notices.c.consumer.in_(consumers))):
        found[consumer].told.add(kind)
    return found
