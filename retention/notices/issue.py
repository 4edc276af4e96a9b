"""Leaving notices, in the commit of their cause."""

from collections.abc import Collection, Iterable, Sequence

from sqlalchemy import select

from attestmem.ledger.clock import DAY
from attestmem.ledger.events.notices import NoticeIssued, NoticeKind
from attestmem.ledger.frozen import Frozen
from attestmem.ledger.log import Part
from attestmem.ledger.sealing import new_id
from attestmem.ledger.storage.database import chunks
from attestmem.projections import content
from attestmem.projections.session import Reading, Writing
from attestmem.projections.tables.erasures import erasures, names_taken
from attestmem.projections.tables.names import names
from attestmem.projections.tables.notices import notices
from attestmem.projections.tables.record_tables import RecordRow
from attestmem.retention.notices.audience import acquaintances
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


def announce(
    writing: Writing,
    kind: NoticeKind,
    cause: str,
    rows: Iterable[RecordRow],
    subjects: Collection[str] = (),
    *,
    scope: str | None = None,
    purpose: str | None = None,
) -> None:
    """Tell each consumer of those rows that it has to do with.

    For `subjects`, the notice is about the person (within `scope` or `purpose`), and needs no row.
    """
    keep_days = {row.consumer: row.keep_days for row in registered(writing)}
    if not keep_days:
        return
    writing.flush()
    by_subject: dict[str, list[RecordRow]] = {subject: [] for subject in subjects}
    for row in rows:
        by_subject.setdefault(row.subject, []).append(row)
    for subject, theirs in by_subject.items():
        audience = acquaintances(writing, list(keep_days), subject)
        written = content.contents(writing, [row.created for row in theirs]) if audience else {}
        # A hold can keep records beyond the erasure of their subject's name.
        name = _name(writing, subject) or next((each.subject for each in written.values()), None)
        if name is None:
            continue
        for consumer, known in audience.items():
            seen = list(filter(known.sees, theirs))
            # A scope's name may say more than the consumer knows.
            within = (
                scope if scope and (known.covers(scope) or any(row.scope == scope for row in seen)) else None
            )
            whole = subject in subjects and (scope == within or purpose is not None)
            for chunk in list(chunks(seen, _MOST_RECORDS)) or ([[]] if whole else []):
                refs = (written[row.created].ref for row in chunk if row.created in written)
                identifiers = Identifiers(subject=name, refs=tuple(filter(None, refs)), purpose=purpose)
                event = NoticeIssued(
                    notice=new_id(),
                    consumer=consumer,
                    kind=kind,
                    subject=subject,
                    cause=cause,
                    records=tuple(row.id for row in chunk),
                    whole=whole,
                    scope=within,
                    issued_at=writing.now,
                    due_at=writing.now + min(DUE_DAYS, keep_days[consumer]) * DAY,
                    lapses_at=writing.now + keep_days[consumer] * DAY,
                )
                writing.append(event, identifiers=identifiers.sealed(writing.vault.create_key()))


def erasure(writing: Writing, erasure: str, rows: Sequence[RecordRow]) -> None:
    """For an erasure or an expiry that is starting, while the grants on its subjects still stand."""
    connection = writing.connection
    subjects = connection.scalars(names_taken(erasure)).all()
    # A restore or a repair starts an erasure again, to add what it lacks.
    if connection.scalar(select(notices.c.id).filter_by(cause=erasure).limit(1)):
        rows, subjects = [row for row in rows if row.erasure != erasure], []
    ground = connection.scalar(select(erasures.c.ground).filter_by(id=erasure))
    announce(writing, "expiry" if ground == "retention" else "erasure", erasure, rows, subjects)
