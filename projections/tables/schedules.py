"""What retention goes by. It is folded before the records, and so sees them as they were before an event."""

from typing import Any

from sqlalchemy import (
    Boolean,
    Column,
    ColumnElement,
    Connection,
    Index,
    Integer,
    Table,
    Text,
    bindparam,
    exists,
    func,
    literal,
    select,
)

from attestmem.ledger.events.erasure import KeysDestroyed, PartitionsRebuilt, RecordsWithdrawn
from attestmem.ledger.events.log import KeysRetired, NameRegistered
from attestmem.ledger.events.oversight import QuarantineLifted, VersionsQuarantined
from attestmem.ledger.events.people import PersonRegistered, SubjectsUnlinked
from attestmem.ledger.events.records import MemoryCorrected, MemoryWritten
from attestmem.ledger.events.schedules import (
    ApprovalRequired,
    DatesErased,
    DestructionApproved,
    EventMarked,
    ImportFinished,
    MinimumOverridden,
    RecordsBackfilled,
)
from attestmem.ledger.events.settings import RetentionPolicySet
from attestmem.ledger.log import END, Entry
from attestmem.ledger.storage.prepared import Prepared, among
from attestmem.ledger.storage.schema import Number
from attestmem.projections.fold import Projection
from attestmem.projections.tables.erasures import erasures, spared_records
from attestmem.projections.tables.names import names
from attestmem.projections.tables.people import registrations, with_linked
from attestmem.projections.tables.quarantine import positions_at
from attestmem.projections.tables.record_tables import links, records, versions

PROJECTION = Projection("schedules", layout=4)

STALE = 1
"""The time in an entry of the agenda that must be worked out again."""
UNREGISTERED = -1
"""In place of the time at which a subject's names were last registered."""

marks = Table(
    "marks",
    PROJECTION.metadata,
    Column("position", Number, primary_key=True, autoincrement=False),
    Column("subject", Text, nullable=False, index=True),
    Column("time", Number, nullable=False),
)
approvals = Table(
    "approvals",
    PROJECTION.metadata,
    Column("record", Text, primary_key=True),
    Column("position", Number, primary_key=True),
    Column("subject", Text, nullable=False, index=True),
    Column("version", Integer, nullable=False),
    Column("due", Number, nullable=False),
    Column("by", Text, nullable=False),
)

# Records that wait for an approval if they are due by `due_by`. Those of an import have its `run`.
doubts = Table(
    "doubts",
    PROJECTION.metadata,
    Column("record", Text, primary_key=True),
    Column("position", Number, primary_key=True),
    Column("subject", Text, nullable=False, index=True),
    Column("due_by", Number, nullable=False),
    Column("run", Text, index=True),
)

# Records that waited for their erasure when one of their sources went, with the ground on which it did.
lost_sources = Table(
    "lost_sources",
    PROJECTION.metadata,
    Column("record", Text, nullable=False, index=True),
    Column("ground", Text, nullable=False),
)
# The newest of the records that an erasure took. That must not bring the others' date forward unseen.
taken_back = Table(
    "taken_back",
    PROJECTION.metadata,
    Column("subject", Text, primary_key=True),
    Column("scope", Text, primary_key=True),
    Column("position", Number, primary_key=True),
    Column("turn", Number, nullable=False),
    Column("logged_at", Number, nullable=False),
)
overrides = Table(
    "overrides",
    PROJECTION.metadata,
    Column("position", Number, primary_key=True, autoincrement=False),
    Column("erasure", Text, nullable=False, index=True),
    Column("records", Integer, nullable=False),
    Column("reason_given", Boolean, nullable=False),
)
scopes = Table("scopes", PROJECTION.metadata, Column("handle", Text, primary_key=True))
# The subjects that have no record, so that a sweep looks for unused names among these alone.
idle_names = Table(
    "idle_names",
    PROJECTION.metadata,
    Column("handle", Text, primary_key=True),
    Column("slot", Number, nullable=False, index=True),
    Column("since", Number, nullable=False),
    Column("registered_at", Number, nullable=False),
    Index("idle_names_by_age", "registered_at", "since"),
)
# Filled by `schedules.agenda`, because dates are sealed and a fold has no keys. The fold only voids entries.
agenda = Table(
    "agenda",
    PROJECTION.metadata,
    Column("created", Number, primary_key=True, autoincrement=False),
    Column("subject", Text, nullable=False, index=True),
    Column("due", Number, nullable=False, index=True),
    Column("ends", Number, nullable=False, index=True),
    info={"from_sealed_parts": True},
)
# No row, or one with the position before which every record under a schedule is in the agenda.
agenda_end = Table(
    "agenda_end",
    PROJECTION.metadata,
    Column("position", Number, primary_key=True, autoincrement=False),
    info={"from_sealed_parts": True},
)

_IDLE = Prepared(idle_names.insert())
_IN_USE = Prepared(idle_names.delete().where(idle_names.c.handle == bindparam("subject")))
_NAMED = Prepared(
    idle_names.update()
    .where(idle_names.c.handle == bindparam("subject"))
    .values(registered_at=bindparam("time"))
)
_KEYLESS = Prepared(idle_names.delete().where(among(idle_names.c.slot, "slots")))


def _void(connection: Connection, which: ColumnElement[bool]) -> None:
    connection.execute(agenda.update().where(which).values(due=STALE, ends=STALE))


def _void_people(connection: Connection, which: ColumnElement[bool]) -> None:
    """For the subjects of some records, and those linked to them, who share their last record."""
    if connection.scalar(select(agenda_end.c.position)) is not None:
        _void(connection, agenda.c.subject.in_(with_linked(select(records.c.subject).where(which))))


@PROJECTION.on(NameRegistered)
def _registered(connection: Connection, entry: Entry[NameRegistered]) -> None:
    event = entry.event
    if event.kind == "subject":
        _IDLE.run(
            connection, handle=event.handle, slot=event.slot, since=entry.time, registered_at=UNREGISTERED
        )
    elif event.kind == "scope":
        connection.execute(scopes.insert(), {"handle": event.handle})


@PROJECTION.on(PersonRegistered)
def _named(connection: Connection, entry: Entry[PersonRegistered]) -> None:
    _NAMED.run(connection, subject=entry.event.subject, time=entry.time)


@PROJECTION.on(KeysDestroyed, KeysRetired)
def _keys_gone(connection: Connection, entry: Entry[Any]) -> None:
    _KEYLESS.run(connection, slots=list(entry.event.slots))


@PROJECTION.on(MemoryWritten)
def _written(connection: Connection, entry: Entry[MemoryWritten]) -> None:
    _IN_USE.run(connection, subject=entry.event.subject)


@PROJECTION.on(MemoryCorrected, VersionsQuarantined, QuarantineLifted)
def _corrected(connection: Connection, entry: Entry[Any]) -> None:
    _void_people(connection, records.c.id == entry.event.record)


@PROJECTION.on(SubjectsUnlinked)
def _unlinked(connection: Connection, entry: Entry[SubjectsUnlinked]) -> None:
    parted = select(names.c.handle).filter_by(handle=entry.event.subject)
    _void(connection, agenda.c.subject.in_(with_linked(parted)))


@PROJECTION.on(ApprovalRequired, RecordsBackfilled)
def _doubted(connection: Connection, entry: Entry[ApprovalRequired | RecordsBackfilled]) -> None:
    event = entry.event
    theirs = select(records.c.id, records.c.subject, records.c.created).where(records.c.id.in_(event.records))
    terms = {"position": entry.position, "due_by": event.due_by or END, "run": getattr(event, "run", None)}
    if rows := connection.execute(theirs).all():
        connection.execute(
            doubts.insert(), [{"record": row.id, "subject": row.subject} | terms for row in rows]
        )
        _void(connection, agenda.c.created.in_([row.created for row in rows]))


@PROJECTION.on(ImportFinished)
def _import_finished(connection: Connection, entry: Entry[ImportFinished]) -> None:
    _void(connection, agenda.c.subject.in_(select(doubts.c.subject).filter_by(run=entry.event.run)))
    connection.execute(doubts.delete().filter_by(run=entry.event.run))


@PROJECTION.on(EventMarked)
def _marked(connection: Connection, entry: Entry[EventMarked]) -> None:
    subject = entry.event.subject
    connection.execute(marks.insert(), {"position": entry.position, "subject": subject, "time": entry.time})
    _void(connection, agenda.c.subject == subject)


@PROJECTION.on(DestructionApproved)
def _approved(connection: Connection, entry: Entry[DestructionApproved]) -> None:
    given = {each.record: each.model_dump() for each in entry.event.approvals}
    theirs = select(records.c.id, records.c.subject, records.c.created).where(records.c.id.in_(given))
    rows, common = connection.execute(theirs).all(), {"position": entry.position, "by": entry.event.by}
    connection.execute(
        approvals.insert(), [given[row.id] | common | {"subject": row.subject} for row in rows]
    )
    _void(connection, agenda.c.created.in_([row.created for row in rows]))


@PROJECTION.on(MinimumOverridden)
def _overridden(connection: Connection, entry: Entry[MinimumOverridden]) -> None:
    row = entry.event.model_dump(exclude={"by"})
    connection.execute(overrides.insert(), {**row, "position": entry.position})


@PROJECTION.on(RetentionPolicySet)
def _policy_set(connection: Connection, entry: Entry[RetentionPolicySet]) -> None:
    connection.execute(agenda.delete())
    connection.execute(agenda_end.delete())


@PROJECTION.on(DatesErased)
def _dates_erased(connection: Connection, entry: Entry[DatesErased]) -> None:
    common = {"position": entry.position, "logged_at": -END}
    connection.execute(taken_back.insert(), [each.model_dump() | common for each in entry.event.dates])


@PROJECTION.on(RecordsWithdrawn)
def _withdrawn(connection: Connection, entry: Entry[RecordsWithdrawn]) -> None:
    erasure = connection.execute(select(erasures).filter_by(id=entry.event.erasure)).first()
    if erasure is None or erasure.state == "held":
        return
    if erasure.ground == "writer":
        # Formats 1 and 2 have no `DatesErased`, and kept the date only of what a writer took back.
        free = exists().where(
            versions.c.created == records.c.created, versions.c.position.not_in(positions_at())
        )
        file, dates = (records.c.subject, records.c.scope), (records.c.turn, records.c.created_at)
        newest = select(*file, literal(entry.position, Number), *map(func.max, dates))
        newest = newest.where(records.c.id.in_(entry.event.records), free).group_by(*file)
        connection.execute(taken_back.insert().from_select(list(taken_back.c), newest))
    else:
        derived = select(records.c.id, literal(erasure.ground, Text)).join(
            links, links.c.record == records.c.id
        )
        derived = derived.where(links.c.target.in_(entry.event.records), records.c.erasure.is_not(None))
        connection.execute(lost_sources.insert().from_select(list(lost_sources.c), derived))


@PROJECTION.on(PartitionsRebuilt)
def _purged(connection: Connection, entry: Entry[PartitionsRebuilt]) -> None:
    erasure, other = entry.event.erasure, records.alias()
    erased = select(records).where(records.c.erasure == erasure).subquery()
    connection.execute(agenda.delete().where(agenda.c.created.in_(select(erased.c.created))))
    _void_people(connection, records.c.erasure == erasure)
    for table in (approvals, doubts, lost_sources, spared_records):
        connection.execute(table.delete().where(table.c.record.in_(select(erased.c.id))))
    # A name lasts as long as the tombstones of its records, which were left no earlier than this.
    since = select(erasures.c.requested_at).filter_by(id=erasure).scalar_subquery()
    named = select(func.coalesce(func.max(registrations.c.time), UNREGISTERED))
    named_at = named.where(registrations.c.subject == names.c.handle).scalar_subquery()
    emptied = select(names.c.handle, names.c.slot, since, named_at).where(
        names.c.handle.in_(select(erased.c.subject)),
        names.c.erasure.is_(None),
        ~exists().where(other.c.subject == names.c.handle, other.c.erasure.is_distinct_from(erasure)),
    )
    connection.execute(idle_names.insert().from_select(list(idle_names.c), emptied))
