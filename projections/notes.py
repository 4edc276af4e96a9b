"""Noting the records that a decision names, so that it still reaches them after a restore has lost them.

A hold, a restriction, a quarantine, a review of a mention and an erasure that waits name records by id. The
journal keeps those decisions, but not the records. So each such commit ends with a note of every record named
that a repeat could be known by: its `ref`, idempotency key or row in a file. `records/returning.py` says what
becomes of that repeat. If an erasure runs before its lost record is back, it leaves the note's tombstones.
"""

import json

from sqlalchemy import select

from attestmem.ledger.events.records import RecordNote, RecordsNoted
from attestmem.ledger.storage.database import chunks
from attestmem.projections import content, tombstones
from attestmem.projections.session import Writing
from attestmem.projections.tables import names
from attestmem.projections.tables.erasures import erasures
from attestmem.projections.tables.noted import LOST, noted
from attestmem.projections.tables.quarantine import quarantined_at
from attestmem.projections.tables.record_tables import RecordRow, records


def _note(writing: Writing, subject: names.Known, rows: list[RecordRow]) -> None:
    first, named = content.contents(writing, [row.created for row in rows]), quarantined_at(writing).named
    marks = {
        row.id: [tombstones.tag_of(writing, each).hex() for each in tombstones.of_repeats(first[row.created])]
        for row in rows
        if row.created in first
    }
    notes = tuple(
        RecordNote(
            record=row.id,
            ref_tag=row.ref_tag,
            retry_tag=row.retry_tag,
            mentions=tuple(row.mentions.split()),
            sources=tuple(row.sources.split()),
            erasure=row.erasure,
            quarantined=row.created in named,
        )
        for row in rows
    )
    writing.append(RecordsNoted(subject=subject.handle, notes=notes), marks=subject.note(json.dumps(marks)))


def write_out(writing: Writing) -> None:
    """Note the records that this work has named. One that is being erased needs only an old note ended."""
    if not writing.decided:
        return
    repeatable = records.c.ref_tag.is_not(None) | records.c.retry_tag.is_not(None)
    stays = records.c.erasure.is_(None) | records.c.erasure.in_(select(erasures.c.id).filter_by(state="held"))
    by_subject: dict[str, list[RecordRow]] = {}
    for ids in chunks(sorted(writing.decided)):
        had_note = records.c.id.in_(select(noted.c.record).where(noted.c.record.in_(ids)))
        wanted = select(records).where(records.c.id.in_(ids), repeatable, stays | had_note)
        for row in map(RecordRow._make, writing.connection.execute(wanted)):
            by_subject.setdefault(row.subject, []).append(row)
    for handle, rows in by_subject.items():
        if subject := names.by_handle(writing, handle):
            for chunk in chunks(rows):
                _note(writing, subject, list(chunk))


def leave_tombstones(writing: Writing, erasure: str) -> None:
    """For the lost records of an erasure that is starting."""
    lost = writing.connection.execute(select(noted).filter_by(erasure=erasure).where(LOST)).all()
    sealed = writing.ledger.parts(writing.connection, "marks", list({row.position for row in lost}))
    marks = {position: json.loads(data) for position, data in sealed.items()}
    tags = (each for row in lost for each in marks.get(row.position, {}).get(row.record, ()))
    tombstones.leave_tags(writing, map(bytes.fromhex, tags))
