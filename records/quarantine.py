"""Keeping versions out of reads without erasing them, and letting them back."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Annotated

from pydantic import Field
from sqlalchemy import select

from attestmem.access.sight import Sight
from attestmem.inputs.arguments import Name
from attestmem.ledger.clock import from_micros
from attestmem.ledger.errors import NotFound
from attestmem.ledger.events.oversight import QuarantineLifted, VersionsQuarantined
from attestmem.ledger.frozen import Frozen
from attestmem.ledger.log import Part
from attestmem.ledger.storage.database import chunks
from attestmem.projections import tombstones
from attestmem.projections.session import Reading, Writing
from attestmem.projections.tables.access import in_force
from attestmem.projections.tables.quarantine import quarantine
from attestmem.projections.tables.record_tables import RecordRow, records, versions
from attestmem.projections.tables.records import by_ids
from attestmem.records.pages import Page, rows_after


class VersionId(Frozen, from_attributes=True):
    """One version of a record. Anything with an `id` and a `version` serves as one, such as a `Record`."""

    id: Name
    version: Annotated[int, Field(strict=True, ge=1)]


class QuarantinedVersion(VersionId):
    """A version that is kept out of every read."""

    since: datetime
    reason: str | None


def _changing(
    writing: Writing, sight: Sight, named: Sequence[VersionId], *, inside: bool
) -> Iterator[tuple[RecordRow, tuple[int, ...]]]:
    """Each record, with those of its named versions that are now `inside` quarantine, or outside it."""
    wanted: dict[str, set[int]] = {}
    for each in named:
        wanted.setdefault(each.id, set()).add(each.version)
    kept_out = sight.limits.quarantined.versions
    for chunk in chunks(list(wanted)):
        rows = by_ids(writing.connection, chunk)
        theirs = select(versions).where(versions.c.created.in_([row.created for row in rows.values()]))
        positions = {
            (each.created, each.version): each.position for each in writing.connection.execute(theirs)
        }
        for record in chunk:
            row, numbers = rows.get(record), sorted(wanted[record])
            # An erasure since the list was made must not hold up the rest.
            if tombstones.stands(writing, [("record", record)]):
                continue
            if row is None or numbers[-1] > row.version:
                raise NotFound("one of the versions does not exist, so nothing was changed")
            if changing := tuple(n for n in numbers if (positions[row.created, n] in kept_out) == inside):
                yield row, changing


def place(writing: Writing, sight: Sight, named: Sequence[VersionId], reason: str | None) -> int:
    """Gives the number of versions that were not in quarantine before."""
    changes = list(_changing(writing, sight, named, inside=False))
    for row, numbers in changes:
        event = VersionsQuarantined(by=sight.principal, record=row.id, subject=row.subject, versions=numbers)
        # The key of a record that is being erased may be gone.
        writing.append(event, note=Part(row.slot, reason.encode()) if reason and not row.erasure else None)
    return sum(len(numbers) for _, numbers in changes)


def lift(writing: Writing, sight: Sight, named: Sequence[VersionId]) -> int:
    """Gives the number of versions that were in quarantine."""
    changes = list(_changing(writing, sight, named, inside=True))
    for row, numbers in changes:
        writing.append(
            QuarantineLifted(by=sight.principal, record=row.id, subject=row.subject, versions=numbers)
        )
    return sum(len(numbers) for _, numbers in changes)


def listed(reading: Reading, cursor: str | None, limit: int) -> Page[QuarantinedVersion]:
    wanted = (
        select(
            quarantine.c.written, quarantine.c.began, quarantine.c.began_at, records.c.id, versions.c.version
        )
        .join(versions, versions.c.position == quarantine.c.written)
        .join(records, records.c.created == versions.c.created)
        .where(in_force(quarantine))
    )
    rows, following = rows_after(reading, wanted, quarantine.c.written, cursor, limit)
    items = tuple(
        QuarantinedVersion(
            id=row.id,
            version=row.version,
            since=from_micros(row.began_at),
            reason=reading.ledger.text(reading.connection, row.began),
        )
        for row in rows
    )
    return Page[QuarantinedVersion](items=items, next_cursor=following)
