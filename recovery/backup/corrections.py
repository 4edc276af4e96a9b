"""Repeating a correction on a restored log, so that what it replaced is never current again."""

from dataclasses import replace

from sqlalchemy import select

from attestmem.ledger.events.log import OWNER
from attestmem.ledger.events.oversight import VersionsQuarantined
from attestmem.ledger.events.records import MemoryCorrected
from attestmem.ledger.log import Part
from attestmem.projections import content
from attestmem.projections.content import Vectors
from attestmem.projections.session import Writing
from attestmem.projections.tables.quarantine import positions_at
from attestmem.projections.tables.record_tables import RecordRow, versions
from attestmem.projections.tables.records import by_ids

_OUTDATED = b"A restore could not repeat a later correction of this record."


def _quarantine(writing: Writing, row: RecordRow) -> None:
    free = (
        select(versions.c.version)
        .filter_by(created=row.created)
        .where(versions.c.position.not_in(positions_at()))
    )
    if numbers := tuple(writing.connection.scalars(free)):
        event = VersionsQuarantined(by=OWNER, record=row.id, subject=row.subject, versions=numbers)
        writing.append(event, note=Part(row.slot, _OUTDATED))


def _vectors(writing: Writing, row: RecordRow, journaled: Vectors) -> Vectors:
    """If the embedder was changed after the backup, the previous version's vector serves until `reembed`."""
    at = writing.connection.execute(select(versions.c.vectors).filter_by(position=row.position)).scalar_one()
    previous = content.vectors(writing, [at])[at]
    if previous.embedder == journaled.embedder:
        return journaled
    return replace(previous, spans=journaled.spans, rows=previous.rows[[0] * len(journaled.spans)])


def repeat(writing: Writing, event: MemoryCorrected, parts: dict[str, Part]) -> None:
    """Where its text is damaged, the record is hidden and kept."""
    writing.flush()
    row = by_ids(writing.connection, [event.record])[event.record]
    if not parts.keys() >= {"content", "vectors"}:
        _quarantine(writing, row)
        return
    vectors = _vectors(writing, row, Vectors.decode(parts["vectors"].data))
    writing.append(
        event.model_copy(update={"version": row.version + 1}),
        content=parts["content"],
        vectors=Part(row.slot, vectors.encode()),
    )
