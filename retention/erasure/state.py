"""The store at one moment, as `reach` sees it. Every method looks up, and none changes anything."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import ColumnElement, select

from attestmem.access.limits import Limits
from attestmem.access.schedules import agenda
from attestmem.access.sight import limits
from attestmem.ledger.events.erasure import ErasureGround
from attestmem.ledger.storage.prepared import Prepared, among
from attestmem.projections import restores
from attestmem.projections.session import Reading
from attestmem.projections.tables import names
from attestmem.projections.tables.access import grants, roles
from attestmem.projections.tables.erasures import erased_names, erasures
from attestmem.projections.tables.noted import LOST, noted
from attestmem.projections.tables.record_tables import RecordRow, records
from attestmem.projections.tables.schedules import lost_sources
from attestmem.records.people.register import declared_principals, identities

_WAITING = Prepared(select(erasures).filter_by(state="held").order_by(erasures.c.requested))
_ROWS = Prepared(select(records).where(among(records.c.erasure, "ids")).order_by(records.c.created))
_NAMES = Prepared(select(erased_names).where(among(erased_names.c.erasure, "ids")))
_AWAITED = Prepared(select(noted.c.erasure, noted.c.record).where(among(noted.c.erasure, "ids"), LOST))
_LOST = Prepared(select(lost_sources).where(among(lost_sources.c.record, "ids")))


class Waiting(NamedTuple):
    """An erasure that something keeps back, with what was asked for and the records that it has withdrawn."""

    id: str
    ground: ErasureGround
    about: str | None
    scope: str | None
    asked: int
    names: list[str]
    rows: list[RecordRow]
    lost: list[str]
    """The ids of those that a restore has lost, and that may come back."""


@dataclass(frozen=True)
class State:
    reading: Reading
    limits: Limits
    now: int
    everywhere: bool = False
    """Whether to look at every record for what is due, as under a policy for which there is no agenda."""

    @classmethod
    def of(cls, reading: Reading) -> "State":
        # An erasure on request goes on while the clock is in doubt, but ends no minimum by that clock.
        return cls(reading, limits(reading), min(reading.now, reading.ledger.time.believed or reading.now))

    @property
    def awaits_restore(self) -> bool:
        return restores.unconfirmed(self.reading) is not None

    def minimum_unknown(self, row: RecordRow) -> bool:
        """Whether a record that a restore lost, and that may come back, could prolong this one's minimum."""
        rules = schedule.rules if (schedule := self.limits.policy.schedule_of(row.scope)) else ()
        return any(rule.minimum and rule.start == "last_record" for rule in rules) and self.awaits_restore

    def waiting(self) -> list[Waiting]:
        """Oldest first."""
        connection = self.reading.connection
        found = {
            row.id: Waiting(row.id, row.ground, row.about, row.scope, row.asked, [], [], [])
            for row in _WAITING.rows(connection)
        }
        if found:
            for row in map(RecordRow._make, _ROWS.tuples(connection, ids=list(found))):
                found[str(row.erasure)].rows.append(row)
            for erasure, handle in _NAMES.tuples(connection, ids=list(found)):
                found[erasure].names.append(handle)
            for erasure, record in _AWAITED.tuples(connection, ids=list(found)):
                found[erasure].lost.append(record)
        return list(found.values())

    def lost_sources(self, rows: Sequence[RecordRow]) -> set[tuple[str, str]]:
        """The id of each row whose source was erased while it waited, with the ground of that erasure."""
        return set(map(tuple, _LOST.tuples(self.reading.connection, ids=[row.id for row in rows])))

    def perhaps_due(self) -> list[RecordRow]:
        """At least all that are due, whether or not something keeps them or an erasure has them."""
        conditions: list[ColumnElement[bool]] = [records.c.created >= 0]
        if not self.everywhere:
            conditions = agenda.candidates(self.limits.policy, "due", self.now)
        execute = self.reading.connection.execute
        found = {RecordRow._make(row) for each in conditions for row in execute(select(records).where(each))}
        return self.limits.graph.stored(sorted(found))

    def principals(self, subjects: Collection[str]) -> dict[str, str]:
        """The principals that are this person, as names by handle.

        They are those of whom an officer said so, and any that is called as one of the subjects or
        identifiers and was never given a role, or a grant on anyone else. That one has nothing to lose.
        """
        reading = self.reading
        declared = declared_principals(reading, subjects)
        alike = [name for subject in subjects if (name := names.reveal(reading, subject))]
        alike += [
            each for identity in identities(reading, subjects).values() for each in identity.identifiers
        ]
        found = {}
        for name in dict.fromkeys((*declared, *alike)):
            if known := names.find(reading, "principal", name):
                on = set(
                    reading.connection.scalars(select(grants.c.subject).filter_by(principal=known.handle))
                )
                role = reading.connection.scalar(
                    select(roles.c.role).filter_by(principal=known.handle).limit(1)
                )
                if name in declared or (on.issubset(subjects) and role is None):
                    found[known.handle] = name
        return found

    def names(self, subjects: Sequence[str]) -> list[str]:
        """The handles that a person's erasure takes: the subjects not yet erased, then the principals."""
        living = [each for each in subjects if names.by_handle(self.reading, each)]
        return [*living, *self.principals(living)]
