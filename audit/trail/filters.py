"""The reads of the audit trail, filtered, a page at a time."""

from dataclasses import dataclass
from datetime import datetime
from itertools import chain

from sqlalchemy import Select, select

from attestmem.access.sight import Sight
from attestmem.audit.trail.checks import is_check_of
from attestmem.audit.trail.entry import AuditEntry, audit_entry
from attestmem.ledger.clock import to_micros
from attestmem.ledger.errors import NotFound
from attestmem.ledger.events.reads import Cause, Outcome, ReadKind
from attestmem.ledger.frozen import Frozen
from attestmem.ledger.storage.schema import bodies
from attestmem.projections.session import Reading
from attestmem.projections.tables import names
from attestmem.projections.tables.reads import reads
from attestmem.recall.references import PART, reference_of
from attestmem.records.pages import open_cursor, seal_cursor

# Some filters need each event opened. One call opens no more than this, and gives a cursor to go on.
_MOST_EXAMINED = 2_000


class AuditPage(Frozen):
    """`next_cursor` is None on the last page. An earlier page may be short, or empty."""

    entries: tuple[AuditEntry, ...]
    next_cursor: str | None


@dataclass(frozen=True, slots=True)
class Filter:
    principal: str | None = None
    operation: ReadKind | None = None
    outcome: Outcome | None = None
    cause: Cause | None = None
    since: datetime | None = None
    until: datetime | None = None
    handle: str | None = None
    emergency: bool = False
    token: str | None = None
    user: str | None = None
    reference: str | None = None
    answer: str | None = None

    @property
    def opens_events(self) -> bool:
        return any((self.handle, self.emergency, self.token, self.user, self.reference, self.answer))

    def query(self, reading: Reading) -> Select[*tuple[object, ...]]:
        by = self.principal and principal_handle(reading, self.principal)
        equal = {"principal": by, "operation": self.operation, "outcome": self.outcome, "cause": self.cause}
        query = select(reads).filter_by(**{name: value for name, value in equal.items() if value})
        if self.since:
            query = query.where(reads.c.position >= first_from(reading, self.since))
        if self.until:
            query = query.where(reads.c.position < first_from(reading, self.until))
        if self.reference:
            query = query.where(reads.c.position.in_(select(bodies.c.position).filter_by(name=PART)))
        return query.where(reads.c.operation == "check") if self.answer else query

    def admits(self, entry: AuditEntry) -> bool:
        if self.emergency and not entry.emergency:
            return False
        if self.token not in (None, entry.token, *entry.delegated_from) or self.user not in (
            None,
            entry.user,
        ):
            return False
        returned = (handle for each in entry.returned for handle in (each.subject, each.record))
        handles = chain([entry.subject or ""], entry.subjects, entry.grants, entry.named, returned)
        return self.handle is None or any(each.startswith(self.handle) for each in handles)


def principal_handle(reading: Reading, principal: str) -> str:
    """A principal that was erased as a person is shown by its handle, and so is found by it too."""
    if (handle := names.handle(reading, "principal", principal)) != names.UNKNOWN or not principal.isalnum():
        return handle
    known = select(names.names.c.handle).filter_by(kind="principal", handle=principal)
    return reading.connection.scalar(known) or names.UNKNOWN


def first_from(reading: Reading, time: datetime) -> int:
    """The position of the first event at or after a time."""
    return reading.ledger.size_at(reading.connection, to_micros(time) - 1)


def matching_page(
    reading: Reading, sight: Sight, wanted: Filter, cursor: str | None, limit: int, newest_first: bool
) -> AuditPage:
    query, position = wanted.query(reading), reads.c.position
    if cursor is not None:
        last = open_cursor(reading.vault, cursor)
        query = query.where(position < last if newest_first else position > last)
    most = _MOST_EXAMINED if wanted.opens_events else limit
    ordered = query.order_by(position.desc() if newest_first else position).limit(most + 1)
    rows = reading.connection.execute(ordered).all()
    entries: list[AuditEntry] = []
    for examined, row in enumerate(rows):
        if examined == most or len(entries) == limit:
            following = seal_cursor(reading.vault, rows[examined - 1].position)
            return AuditPage(entries=tuple(entries), next_cursor=following)
        if wanted.reference and reference_of(reading, row.position) != wanted.reference:
            continue
        if wanted.answer and not is_check_of(reading, row.position, wanted.answer):
            continue
        try:
            entry = audit_entry(reading, sight, row)
        except NotFound:  # Its facts expired just now.
            continue
        if wanted.admits(entry):
            entries.append(entry)
    return AuditPage(entries=tuple(entries), next_cursor=None)
