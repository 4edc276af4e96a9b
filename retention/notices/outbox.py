"""Notices as their consumer reads them, and as an officer follows them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from sqlalchemy import exists, func, or_, select

from attestmem.ledger.clock import from_micros
from attestmem.ledger.events.notices import NoticeKind
from attestmem.ledger.frozen import Frozen
from attestmem.ledger.storage.database import AnyRow
from attestmem.projections.session import Reading
from attestmem.projections.tables import names
from attestmem.projections.tables.erasures import names_taken
from attestmem.projections.tables.notices import OPEN, notices
from attestmem.projections.tables.record_tables import records
from attestmem.records.pages import Page, rows_after
from attestmem.retention.notices.issue import Identifiers


class Notice(Frozen, defer_build=True):
    """What a downstream system must repeat on its own copies. It has no record's text."""

    id: str
    kind: NoticeKind
    subject: str
    refs: tuple[str, ...]
    records: tuple[str, ...]
    """The ids of the records, also of those that have no ref."""
    whole: bool
    """It is about the person, within `scope` or `purpose` if one is set, and not only about these records."""
    scope: str | None
    purpose: str | None
    issued_at: datetime
    lapses_at: datetime
    """When its identifiers are destroyed, if it is not confirmed before."""


class Delivery(Frozen, defer_build=True):
    """What has become of a notice. It names no subject."""

    notice: str
    consumer: str
    kind: NoticeKind
    state: Literal["open", "confirmed", "lapsed"]
    overdue: bool
    issued_at: datetime
    confirmed_at: datetime | None
    failures: int
    """How many of its webhooks failed. `status` is the last one's, or None if it got no answer."""
    status: int | None


def opened(reading: Reading, rows: Sequence[AnyRow]) -> list[Notice]:
    """Without any that was closed a moment ago."""
    sealed = reading.ledger.parts(reading.connection, "identifiers", [row.position for row in rows])
    entries = (reading.ledger.entry(reading.connection, row.position) for row in rows)
    return [
        Notice(
            id=entry.event.notice,
            **entry.event.model_dump(include={"kind", "records", "whole"}),
            **dict(Identifiers.model_validate_json(sealed[entry.position])),
            scope=entry.event.scope and names.reveal(reading, entry.event.scope),
            issued_at=from_micros(entry.event.issued_at),
            lapses_at=from_micros(entry.event.lapses_at),
        )
        for entry in entries
        if entry and entry.position in sealed
    ]


def waiting_for(reading: Reading, consumer: str, cursor: str | None, limit: int) -> Page[Notice]:
    """Oldest first."""
    theirs = select(notices).where(OPEN, notices.c.consumer == consumer, notices.c.lapses_at > reading.now)
    rows, following = rows_after(reading, theirs, notices.c.position, cursor, limit)
    return Page[Notice](items=tuple(opened(reading, rows)), next_cursor=following)


def delivery(reading: Reading, row: AnyRow) -> Delivery:
    confirmed = row.state == "confirmed"
    return Delivery(
        notice=row.id,
        consumer=names.principal_name(reading, row.consumer),
        kind=row.kind,
        state=row.state,
        overdue=not confirmed and reading.now >= row.due_at,
        issued_at=from_micros(row.issued_at),
        confirmed_at=from_micros(row.closed_at) if confirmed else None,
        failures=row.failures,
        status=row.status,
    )


def unconfirmed(reading: Reading, cursor: str | None, limit: int, *, overdue: bool) -> Page[Delivery]:
    """Oldest first."""
    wanted = select(notices).where(notices.c.state.in_(("open", "lapsed")))
    if overdue:
        wanted = wanted.where(notices.c.due_at <= reading.now)
    rows, following = rows_after(reading, wanted, notices.c.position, cursor, limit)
    return Page[Delivery](items=tuple(delivery(reading, row) for row in rows), next_cursor=following)


def holding(reading: Reading, erasure: str) -> int:
    """How many open notices hold identifiers that this erasure takes: its own, and earlier ones."""
    connection, own = reading.connection, select(notices.c.subject).filter_by(cause=erasure)
    corrected_and_gone = (notices.c.kind == "rectification") & ~exists().where(
        records.c.id == notices.c.cause
    )
    about = or_(
        notices.c.cause == erasure,
        notices.c.subject.in_(names_taken(erasure)),
        notices.c.subject.in_(own) & corrected_and_gone,
    )
    return connection.scalar(select(func.count()).where(OPEN, about)) or 0
