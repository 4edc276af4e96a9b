"""The versions that are kept out of reads. A row keeps its start and end, so the past can be judged.

The fold also takes their mentions and their time out of the record's row, so that nothing that goes by the
tables needs to know of quarantine.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

from sqlalchemy import Boolean, Column, Connection, Select, Table, and_, bindparam, select

from attestmem.ledger.events.oversight import QuarantineLifted, VersionsQuarantined
from attestmem.ledger.events.records import MemoryCorrected
from attestmem.ledger.log import END, Entry
from attestmem.ledger.storage.prepared import Prepared
from attestmem.ledger.storage.schema import Number
from attestmem.projections.fold import Projection
from attestmem.projections.session import Reading
from attestmem.projections.tables.access import in_force
from attestmem.projections.tables.record_tables import links, records, reviews, versions
from attestmem.projections.tables.records import by_id

PROJECTION = Projection("quarantine", layout=3)

quarantine = Table(
    "quarantine",
    PROJECTION.metadata,
    # The position of the event that wrote the version.
    Column("written", Number, primary_key=True),
    Column("began", Number, primary_key=True),
    Column("began_at", Number, nullable=False),
    Column("ended", Number, nullable=False, default=END),
    # No officer named it, but it carries over what a named version stated.
    Column("carried", Boolean, nullable=False),
)


@dataclass(frozen=True)
class Quarantined:
    versions: frozenset[int] = frozenset()
    """By position."""
    first_free: Mapping[int, int] = field(default_factory=dict)
    """By a record's first position: that of its first version outside quarantine, or `END`."""
    named: frozenset[int] = frozenset()
    """The versions that an officer named. What the others state themselves still counts."""

    @property
    def carried(self) -> frozenset[int]:
        return self.versions - self.named


def positions_at(at: int = END) -> Select[int]:
    return select(quarantine.c.written).where(in_force(quarantine, at))


_IN_FORCE = Prepared(
    select(quarantine.c.written, quarantine.c.carried).where(
        in_force(quarantine, bindparam("at", type_=Number))
    )
)


def _load(connection: Connection, at: int) -> Quarantined:
    kept_out: dict[int, bool] = dict(_IN_FORCE.tuples(connection, at=at))
    if not kept_out:
        return Quarantined()
    first_free: dict[int, int] = {}
    # A record is known by the position of its first version.
    theirs = select(versions.c.created, versions.c.position).where(versions.c.created.in_(positions_at(at)))
    for created, position in connection.execute(theirs):
        first_free[created] = min(first_free.get(created, END), END if position in kept_out else position)
    named = frozenset(position for position, carried in kept_out.items() if not carried)
    return Quarantined(frozenset(kept_out), first_free, named)


def quarantined_at(reading: Reading, at: int = END) -> Quarantined:
    load = partial(_load, reading.connection, at)
    return reading.cached("quarantined", load) if at == END else load()


def _recount(connection: Connection, record: str) -> None:
    """Set the row's mentions and time from the versions that count. If all are in quarantine, all do."""
    if (row := by_id(connection, record)) is None:
        return
    out = and_(quarantine.c.written == versions.c.position, quarantine.c.ended == END)
    theirs = select(versions, quarantine.c.carried).outerjoin(quarantine, out)
    history = connection.execute(theirs.where(versions.c.created == row.created).order_by("position")).all()
    any_free = any(each.carried is None for each in history)
    counted = [each for each in history if each.carried is not False or not any_free]
    reviewed = connection.execute(select(reviews).filter_by(record=record).order_by("subject")).all()
    dismissed = {each.subject: each.version for each in reviewed if not each.confirmed}
    stated = (
        who for each in counted for who in each.mentions.split() if each.version > dismissed.get(who, 0)
    )
    mentions = dict.fromkeys((*stated, *(each.subject for each in reviewed if each.confirmed)))
    turn = next((each.turn for each in reversed(counted) if each.turn is not None), history[0].turn)
    connection.execute(
        links.delete().where(links.c.record == record, links.c.target.in_(row.mentions.split()))
    )
    if mentions:
        connection.execute(links.insert(), [{"record": record, "target": each} for each in mentions])
    connection.execute(records.update().filter_by(id=record).values(mentions=" ".join(mentions), turn=turn))


def _named(event: VersionsQuarantined | QuarantineLifted) -> Select[int]:
    """A restore may repeat the event on a log that lacks some of these."""
    theirs = select(versions.c.position).join(records, records.c.created == versions.c.created)
    return theirs.where(records.c.id == event.record, versions.c.version.in_(event.versions))


@PROJECTION.on(VersionsQuarantined, QuarantineLifted)
def _changed(connection: Connection, entry: Entry[VersionsQuarantined | QuarantineLifted]) -> None:
    event = entry.event
    rows = quarantine.update().where(quarantine.c.written.in_(_named(event)), quarantine.c.ended == END)
    connection.execute(rows.values(ended=entry.position))
    if isinstance(event, VersionsQuarantined):
        began = {"began": entry.position, "began_at": entry.time, "carried": event.carried}
        for position in connection.scalars(_named(event)).all():
            connection.execute(quarantine.insert(), {"written": position, **began})
    _recount(connection, event.record)


@PROJECTION.on(MemoryCorrected)
def _corrected(connection: Connection, entry: Entry[MemoryCorrected]) -> None:
    """The new version may be the record's only one outside quarantine."""
    theirs = select(records.c.created).filter_by(id=entry.event.record)
    if connection.scalar(positions_at().where(quarantine.c.written.in_(theirs))):
        _recount(connection, entry.event.record)
