"""The audit projection: every read, what it disclosed, and the cause of every abstention."""

from sqlalchemy import Boolean, Column, Connection, Integer, Table, Text, bindparam, select

from attestmem.ledger.events.erasure import KeysDestroyed
from attestmem.ledger.events.log import KeysRetired
from attestmem.ledger.events.reads import (
    AbstentionResolved,
    AnswerChecked,
    CauseAttributed,
    RecallAnswered,
    RecordsRead,
)
from attestmem.ledger.events.trials import RecallTried
from attestmem.ledger.log import Entry
from attestmem.ledger.storage.database import chunks
from attestmem.ledger.storage.prepared import Prepared
from attestmem.ledger.storage.schema import Number
from attestmem.projections.fold import Projection

PROJECTION = Projection("reads", layout=3)

NAME_ONLY = ""
"""In place of a record, where a read gave out the subject's name alone."""

reads = Table(
    "reads",
    PROJECTION.metadata,
    Column("position", Number, primary_key=True, autoincrement=False),
    Column("receipt", Text, nullable=False, unique=True),
    Column("time", Number, nullable=False),
    Column("principal", Text, nullable=False),
    Column("operation", Text, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("cause", Text),
    Column("basis", Text),
    Column("possibly_erased", Boolean),
    Column("resolution", Text),
    Column("tried_by", Text),
)
disclosures = Table(
    "disclosures",
    PROJECTION.metadata,
    Column("position", Number, nullable=False, index=True),
    Column("subject", Text, nullable=False, index=True),
    Column("record", Text, nullable=False),
    Column("version", Integer, nullable=False),
)
unattributed = Table(
    "unattributed",
    PROJECTION.metadata,
    Column("position", Number, primary_key=True, autoincrement=False),
    Column("slot", Number, nullable=False),
)
checked_reads = Table(
    "checked_reads",
    PROJECTION.metadata,
    # The position of a recall or a brief, and of a check of an answer against it.
    Column("read", Number, primary_key=True),
    Column("position", Number, primary_key=True),
)
kept_queries = Table(
    "kept_queries",
    PROJECTION.metadata,
    Column("slot", Number, primary_key=True),
    # One row for each subject that the query or the answer is about, or one with "" if it is about none.
    Column("subject", Text, primary_key=True, index=True),
    Column("position", Number, nullable=False),
    Column("time", Number, nullable=False, index=True),
)

_READ, _DISCLOSED, _QUEUED = (Prepared(table.insert()) for table in (reads, disclosures, unattributed))


@PROJECTION.on(RecallAnswered, RecordsRead, AnswerChecked)
def _read(connection: Connection, entry: Entry[RecallAnswered | RecordsRead]) -> None:
    event, place = entry.event, {"position": entry.position}
    operation = event.operation if isinstance(event, RecordsRead) else "recall"
    row = {"receipt": event.receipt, "time": entry.time, "principal": event.by, "outcome": event.outcome}
    _READ.run(connection, **place, **row, operation=operation)
    if event.disclosed:
        given = [
            {"subject": each.subject, "record": each.record, "version": each.version}
            for each in event.disclosed
        ]
        _DISCLOSED.run_each(connection, (place | each for each in given))
    if isinstance(event, RecallAnswered):
        named = ({**place, "subject": each, "record": NAME_ONLY, "version": 0} for each in event.named)
        _DISCLOSED.run_each(connection, named)
    if "request" in entry.slots:
        _QUEUED.run(connection, **place, slot=entry.slots["request"])
    if isinstance(event, AnswerChecked):
        connection.execute(checked_reads.insert(), [{**place, "read": each} for each in event.reads])
    if isinstance(event, RecallAnswered | AnswerChecked) and event.kept_slot is not None:
        kept = {**place, "slot": event.kept_slot, "time": entry.time}
        connection.execute(
            kept_queries.insert(), [{**kept, "subject": each} for each in event.kept_about or [""]]
        )


_ATTRIBUTE = Prepared(reads.update().where(reads.c.position == bindparam("read")))
_UNQUEUE = Prepared(unattributed.delete().where(unattributed.c.position == bindparam("read")))


@PROJECTION.on(CauseAttributed)
def _attributed(connection: Connection, entry: Entry[CauseAttributed]) -> None:
    _ATTRIBUTE.run(connection, **entry.event.model_dump())
    _UNQUEUE.run(connection, read=entry.event.read)


@PROJECTION.on(AbstentionResolved)
def _resolved(connection: Connection, entry: Entry[AbstentionResolved]) -> None:
    event = entry.event
    connection.execute(
        reads.update().where(reads.c.position == event.read).values(resolution=event.resolution)
    )


@PROJECTION.on(RecallTried)
def _tried(connection: Connection, entry: Entry[RecallTried]) -> None:
    connection.execute(reads.update().filter_by(position=entry.event.read).values(tried_by=entry.event.by))


@PROJECTION.on(KeysDestroyed, KeysRetired)
def _forgotten(connection: Connection, entry: Entry[KeysDestroyed | KeysRetired]) -> None:
    event = entry.event
    for chunk in chunks(event.slots):
        connection.execute(kept_queries.delete().where(kept_queries.c.slot.in_(chunk)))
    if isinstance(event, KeysRetired) and event.before is not None:
        expired = select(reads.c.position).where(reads.c.time < event.before)
        for table in (disclosures, unattributed):
            connection.execute(table.delete().where(table.c.position.in_(expired)))
        connection.execute(checked_reads.delete().where(checked_reads.c.read.in_(expired)))
        connection.execute(reads.delete().where(reads.c.time < event.before))
