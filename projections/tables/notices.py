"""The consumers, and what has become of each notice. The identifiers stay sealed in the log."""

from sqlalchemy import Column, Connection, Index, Integer, Table, Text

from attestmem.ledger.events.notices import (
    ConsumerRemoved,
    ConsumerSet,
    DeliveryFailed,
    NoticeClosed,
    NoticeIssued,
)
from attestmem.ledger.log import Entry
from attestmem.ledger.storage.schema import Number
from attestmem.projections.fold import Projection

PROJECTION = Projection("notices", layout=1)

consumers = Table(
    "consumers",
    PROJECTION.metadata,
    Column("consumer", Text, primary_key=True),
    Column("position", Number, nullable=False),
    Column("keep_days", Integer, nullable=False),
    Column("endpoint", Text),
)
notices = Table(
    "notices",
    PROJECTION.metadata,
    Column("position", Number, primary_key=True, autoincrement=False),
    Column("id", Text, nullable=False, unique=True),
    Column("consumer", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("subject", Text, nullable=False, index=True),
    Column("cause", Text, nullable=False, index=True),
    # Null only where a restore could not bring the identifiers back.
    Column("slot", Number),
    Column("issued_at", Number, nullable=False),
    Column("due_at", Number, nullable=False),
    Column("lapses_at", Number, nullable=False),
    # One of open, confirmed and lapsed.
    Column("state", Text, nullable=False, default="open"),
    Column("closed_at", Number),
    # The failed webhooks, with the status of the last and the time for the next.
    Column("failures", Integer, nullable=False, default=0),
    Column("status", Integer),
    Column("retry_at", Number, nullable=False, default=0),
    Index("notices_by_consumer", "consumer", "state", "position"),
    Index("notices_by_state", "state", "lapses_at"),
)

OPEN = notices.c.state == "open"


@PROJECTION.on(ConsumerRemoved)
def _removed(connection: Connection, entry: Entry[ConsumerRemoved | ConsumerSet]) -> None:
    connection.execute(consumers.delete().filter_by(consumer=entry.event.consumer))


@PROJECTION.on(ConsumerSet)
def _set(connection: Connection, entry: Entry[ConsumerSet]) -> None:
    _removed(connection, entry)
    terms = entry.event.model_dump(include={"consumer", "keep_days", "endpoint"})
    connection.execute(consumers.insert(), {**terms, "position": entry.position})
    waiting = notices.update().where(OPEN, notices.c.consumer == entry.event.consumer)
    connection.execute(waiting.values(failures=0, status=None, retry_at=0))


@PROJECTION.on(NoticeIssued)
def _issued(connection: Connection, entry: Entry[NoticeIssued]) -> None:
    event = entry.event
    terms = event.model_dump(exclude={"notice", "records", "whole", "scope"})
    row = {"position": entry.position, "id": event.notice, "slot": entry.slots.get("identifiers")}
    connection.execute(notices.insert(), {**row, **terms})


@PROJECTION.on(NoticeClosed)
def _closed(connection: Connection, entry: Entry[NoticeClosed]) -> None:
    notice = notices.update().where(notices.c.id == entry.event.notice, notices.c.state != "confirmed")
    state = "confirmed" if entry.event.confirmed else "lapsed"
    connection.execute(notice.values(state=state, closed_at=entry.time))


@PROJECTION.on(DeliveryFailed)
def _failed(connection: Connection, entry: Entry[DeliveryFailed]) -> None:
    event, notice = entry.event, notices.update().filter_by(id=entry.event.notice)
    failures = notices.c.failures + 1
    connection.execute(notice.values(failures=failures, status=event.status, retry_at=event.retry_at))
