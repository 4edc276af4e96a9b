"""The versions that are kept out of reads. A row keeps its start and end, so the past can be judged."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sqlalchemy import Column, Connection, Select, Table, select

from attestmem.ledger.events.oversight import QuarantineLifted, VersionsQuarantined
from attestmem.ledger.log import END, Entry
from attestmem.ledger.storage.schema import Number
from attestmem.projections.fold import Projection
from attestmem.projections.tables.access import in_force
from attestmem.projections.tables.record_tables import records, versions

PROJECTION = Projection("quarantine", layout=2)

quarantine = Table(
    "quarantine",
    PROJECTION.metadata,
    # The position of the event that wrote the version.
    Column("written", Number, primary_key=True),
    Column("began", Number, primary_key=True),
    Column("began_at", Number, nullable=False),
    Column("ended", Number, nullable=False, default=END),
)


@dataclass(frozen=True)
class Quarantined:
    versions: frozenset[int] = frozenset()
    """By position."""
    first_free: Mapping[int, int] = field(default_factory=dict)
    """By a record's first position: that of its first version outside quarantine, or `END`."""


def positions_at(at: int = END) -> Select[int]:
    return select(quarantine.c.written).where(in_force(quarantine, at))


def quarantined_at(connection: Connection, at: int) -> Quarantined:
    kept_out = frozenset(connection.scalars(positions_at(at)))
    first_free: dict[int, int] = {}
    # A record is known by the position of its first version.
    theirs = select(versions.c.created, versions.c.position).where(versions.c.created.in_(positions_at(at)))
    for created, position in connection.execute(theirs) if kept_out else ():
        first_free[created] = min(first_free.get(created, END), END if position in kept_out else position)
    return Quarantined(kept_out, first_free)


def _named(event: VersionsQuarantined | QuarantineLifted) -> Select[int]:
    """A restore may repeat the event on a log that lacks some of these."""
    theirs = select(versions.c.position).join(records, records.c.created == versions.c.created)
    return theirs.where(records.c.id == event.record, versions.c.version.in_(event.versions))


@PROJECTION.on(VersionsQuarantined)
def _quarantined(connection: Connection, entry: Entry[VersionsQuarantined]) -> None:
    for position in connection.scalars(_named(entry.event)).all():
        row = {"written": position, "began": entry.position, "began_at": entry.time}
        connection.execute(quarantine.insert(), row)


@PROJECTION.on(QuarantineLifted)
def _lifted(connection: Connection, entry: Entry[QuarantineLifted]) -> None:
    rows = quarantine.update().where(quarantine.c.written.in_(_named(entry.event)), quarantine.c.ended == END)
    connection.execute(rows.values(ended=entry.position))
