"""Logging a read. It is committed before the caller is given anything."""

from collections.abc import Iterable, Sequence
from typing import Any

from pydantic import BaseModel
from sqlalchemy import bindparam, select

from attestmem.access.lineage import Record
from attestmem.access.sight import Sight
from attestmem.ledger.events.log import OWNER
from attestmem.ledger.events.reads import Disclosed, Outcome, ReadKind, RecordsRead
from attestmem.ledger.log import Part
from attestmem.ledger.sealing import new_id
from attestmem.ledger.storage.database import AnyRow
from attestmem.ledger.storage.prepared import Prepared
from attestmem.projections.calls import confinement
from attestmem.projections.session import Reading, Writing
from attestmem.projections.tables.reads import reads, unattributed
from attestmem.projections.tables.record_tables import RecordRow
from attestmem.projections.tables.records import by_ids

# Requests within one such stretch of the log share a key, which goes when all have their cause.
_STRETCH = 64
_NEWEST = Prepared(select(unattributed).order_by(unattributed.c.position.desc()).limit(1))
_BY_RECEIPT = select(reads).where(reads.c.receipt == bindparam("receipt"))


class Request(BaseModel):
    """What a caller asked for in vain. It is kept, sealed, until the true cause has been worked out."""

    query: str | None = None
    subject: str | None = None
    record: str | None = None
    saw_records: bool = False
    low_trust: bool = False


def sealed_request(writing: Writing, request: Request) -> Part:
    newest = _NEWEST.first(writing.connection)
    shared = newest is not None and newest.position // _STRETCH == writing.transaction.size // _STRETCH
    # After a restore, the key of a pending read may be gone.
    slot = newest.slot if shared and writing.vault.key(newest.slot) else writing.vault.create_key()
    return Part(slot, request.model_dump_json().encode())


def grounds(sight: Sight, rows: Iterable[RecordRow]) -> dict[str, Any]:
    """The grants under which the rows are disclosed, as fields of a read event."""
    used = {}
    for covering in map(sight.grants_opening, rows if sight.grants else ()):
        # An emergency grant counts only where nothing else would have opened the record.
        used.update({grant.id: grant for grant in [g for g in covering if not g.emergency] or covering})
    used.pop(OWNER, None)  # A confined owner reads under no grant that was given.
    return {"grants": tuple(sorted(used)), "emergency": any(grant.emergency for grant in used.values())}


def _append(
    writing: Writing,
    sight: Sight,
    operation: ReadKind,
    outcome: Outcome,
    given: Sequence[Record],
    subject: str | None = None,
    request: Part | None = None,
) -> str:
    rows = by_ids(writing.connection, [record.id for record in given])
    event = RecordsRead(
        receipt=new_id(),
        by=sight.principal,
        operation=operation,
        outcome=outcome,
        subject=subject,
        disclosed=tuple(
            Disclosed(record=record.id, version=record.version, subject=rows[record.id].subject)
            for record in given
        ),
        **grounds(sight, rows.values()),
    )
    writing.append(event, request=request)
    return event.receipt


def log_read(
    writing: Writing,
    sight: Sight,
    operation: ReadKind,
    given: Sequence[Record],
    *,
    subject: str | None = None,
    request: Request | None = None,
) -> str:
    """Log a read other than a recall, and give its receipt. `subject` is a handle."""
    if given:
        return _append(writing, sight, operation, "found", given, subject)
    asked = sealed_request(writing, request or Request())
    return _append(writing, sight, operation, "no_match", (), subject, asked)


def log_repeat(writing: Writing, sight: Sight, readable: Sequence[Record]) -> None:
    """Log that a write was known already. A writer that may not read gets back only what it sent."""
    _append(writing, sight, "repeat", "found", readable)


def by_receipt(reading: Reading, receipt: str) -> AnyRow | None:
    """To a confined call, the receipts of its principal's other conversations look absent."""
    row = reading.connection.execute(_BY_RECEIPT, {"receipt": receipt}).first() if receipt.isalnum() else None
    return None if row is None or confinement.hides_event(reading, row.position) else row
