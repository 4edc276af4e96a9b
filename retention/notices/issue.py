"""Leaving notices, in the commit of their cause."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import select

from attestmem.access.sight import limits
from attestmem.ledger.clock import DAY
from attestmem.ledger.events.notices import NoticeIssued, NoticeKind
from attestmem.ledger.frozen import Frozen
from attestmem.ledger.log import Part
from attestmem.ledger.sealing import new_id
from attestmem.ledger.storage.database import AnyRow, chunks
from attestmem.projections import content
from attestmem.projections.session import Reading, Writing
from attestmem.projections.tables.erasures import erasures, names_taken
from attestmem.projections.tables.names import names
from attestmem.projections.tables.notices import notices
from attestmem.projections.tables.record_tables import RecordRow
from attestmem.retention.notices.audience import Acquaintance, acquaintances
from attestmem.retention.notices.consumers import registered

DUE_DAYS = 7
_MOST_RECORDS = 1_000


class Identifiers(Frozen, hide_input_in_errors=True):
    """The sealed part of a notice."""

    subject: str
    refs: tuple[str, ...] = ()
    purpose: str | None = None

    def sealed(self, slot: int) -> Part:
        return Part(slot, self.model_dump_json().encode())


def _name(reading: Reading, subject: str) -> str | None:
    """Unlike `reveal`, it reads a name whose erasure has just begun."""
    position = reading.connection.scalar(select(names.c.position).filter_by(handle=subject, kind="subject"))
    return None if position is None else reading.ledger.text(reading.connection, position, "name")


class Message(NamedTuple):
    """What one consumer is told about one subject. If it is `whole`, it needs no row."""

    kind: NoticeKind
    cause: str
    rows: Sequence[RecordRow]
    whole: bool
    scope: str | None = None
    purpose: str | None = None


def _leave(writing: Writing, consumer: AnyRow, subject: str, message: Message) -> None:
    written = content.contents(writing, [row.created for row in message.rows])
    # A hold can keep records beyond the erasure of their subject's name.
    name = _name(writing, subject) or next((each.subject for each in written.values()), None)
    if name is None:
        return
    for chunk in list(chunks(message.rows, _MOST_RECORDS)) or [[]]:
        refs = (written[row.created].ref for row in chunk if row.created in written)
        identifiers = Identifiers(subject=name, refs=tuple(filter(None, refs)), purpose=message.purpose)
        event = NoticeIssued(
            notice=new_id(),
            consumer=consumer.consumer,
            kind=message.kind,
            subject=subject,
            cause=message.cause,
            records=tuple(row.id for row in chunk),
            whole=message.whole,
            scope=message.scope,
            issued_at=writing.now,
            due_at=writing.now + min(DUE_DAYS, consumer.keep_days) * DAY,
            lapses_at=writing.now + consumer.keep_days * DAY,
        )
        writing.append(event, identifiers=identifiers.sealed(writing.vault.create_key()))


def tell(
    writing: Writing,
    rows: Iterable[RecordRow],
    subjects: Collection[str],
    compose: Callable[[Acquaintance, Sequence[RecordRow]], Iterable[Message]],
) -> None:
    """Leave each consumer what `compose` makes of its acquaintance with each subject, and that one's rows."""
    if not (consumers := {row.consumer: row for row in registered(writing)}):
        return
    writing.flush()
    by_subject: dict[str, list[RecordRow]] = {subject: [] for subject in subjects}
    for row in rows:
        by_subject.setdefault(row.subject, []).append(row)
    for subject, theirs in by_subject.items():
        for consumer, known in acquaintances(writing, list(consumers), subject).items():
            for message in compose(known, theirs):
                if message.rows or message.whole:
                    _leave(writing, consumers[consumer], subject, message)


def announce(
    writing: Writing, kind: NoticeKind, cause: str, rows: Iterable[RecordRow], subjects: Collection[str] = ()
) -> None:
    """Tell each consumer of the rows that it sees, and of those `subjects` as a whole that it knows."""
    now = limits(writing)

    def compose(known: Acquaintance, theirs: Sequence[RecordRow]) -> list[Message]:
        seen = [row for row in theirs if known.sees(now, row)]
        return [Message(kind, cause, seen, known.subject in subjects and known.knows(now))]

    tell(writing, rows, subjects, compose)


def erasure(writing: Writing, erasure: str, rows: Sequence[RecordRow]) -> None:
    """For an erasure or an expiry that is starting, while the grants on its subjects still stand."""
    connection = writing.connection
    subjects = connection.scalars(names_taken(erasure)).all()
    # A restore or a repair starts an erasure again, to add what it lacks.
    if connection.scalar(select(notices.c.id).filter_by(cause=erasure).limit(1)):
        rows, subjects = [row for row in rows if row.erasure != erasure], []
    ground = connection.scalar(select(erasures.c.ground).filter_by(id=erasure))
    announce(writing, "expiry" if ground == "retention" else "erasure", erasure, rows, subjects)
