"""Keeping versions out of reads without erasing them, and letting them back.

A version in quarantine has no effect: it is not shown, mentions no one, dates nothing, and lives on in no
later version (`carrying.py`). The record itself is still its subject's, to be exported, held and erased.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime
from operator import attrgetter
from typing import Annotated, Any

from pydantic import Field
from sqlalchemy import and_, select

from attestmem.inputs.arguments import Name
from attestmem.ledger.clock import from_micros
from attestmem.ledger.errors import NotFound
from attestmem.ledger.events.oversight import QuarantineLifted, VersionsQuarantined
from attestmem.ledger.events.records import MemoryCorrected
from attestmem.ledger.frozen import Frozen
from attestmem.ledger.log import Part
from attestmem.ledger.storage.database import chunks
from attestmem.models.embedding import embed
from attestmem.models.inference import Models
from attestmem.projections import content, tombstones
from attestmem.projections.content import Sealed
from attestmem.projections.session import Reading, Writing
from attestmem.projections.tables.access import in_force
from attestmem.projections.tables.quarantine import quarantine, quarantined_at
from attestmem.projections.tables.record_tables import RecordRow, records, versions
from attestmem.projections.tables.records import by_ids
from attestmem.records.carrying import Version, consequences
from attestmem.records.pages import Page, rows_after


class VersionId(Frozen, from_attributes=True):
    """One version of a record. Anything with an `id` and a `version` serves as one, such as a `Record`."""

    id: Name
    version: Annotated[int, Field(strict=True, ge=1)]


class QuarantinedVersion(VersionId):
    """A version that is kept out of every read."""

    since: datetime
    reason: str | None
    carried: bool = False
    """No officer named it, but it copied what a named version stated. It comes back with that one."""


def _changing(
    writing: Writing, named: Sequence[VersionId], *, inside: bool
) -> Iterator[tuple[RecordRow, tuple[int, ...]]]:
    """Each record, with those of its named versions that are now `inside` quarantine, or outside it."""
    wanted: dict[str, set[int]] = {}
    for each in named:
        wanted.setdefault(each.id, set()).add(each.version)
    kept_out = quarantined_at(writing).named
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


Changes = list[tuple[RecordRow, tuple[int, ...]]]


def changes(writing: Writing, named: Sequence[VersionId], *, lifting: bool) -> Changes:
    """Each record, with those of its named versions that would go into quarantine, or come out."""
    return sorted(_changing(writing, named, inside=lifting))


def _restate(
    writing: Writing, models: Models, by: str, row: RecordRow, mended: Sealed, same_text: int | None
) -> None:
    """`same_text` is where a version with this text has its vectors, so that no model is needed."""
    vectors = content.vectors(writing, [same_text])[same_text] if same_text else embed(models, [mended])[0]
    facts: dict[str, Any] = {"record": row.id, "subject": row.subject, "scope": row.scope, "by": by}
    event = MemoryCorrected(**facts, version=row.version + 1, passages=len(vectors.spans), fields=())
    writing.append(event, content=Part(row.slot, mended.encode()), vectors=Part(row.slot, vectors.encode()))


def _follow(writing: Writing, models: Models, by: str, row: RecordRow) -> None:
    """Bring the record's other versions into line with those that are named."""
    out = and_(quarantine.c.written == versions.c.position, in_force(quarantine))
    theirs = (
        select(versions, quarantine.c.carried)
        .outerjoin(quarantine, out)
        .where(versions.c.created == row.created)
    )
    stored = writing.connection.execute(theirs.order_by(versions.c.position)).all()
    written = content.contents(writing, [each.position for each in stored])
    stored = [each for each in stored if each.position in written]
    history = [
        Version(
            each.version,
            written[each.position],
            None if each.fields is None else tuple(each.fields.split()),
            each.carried is False,
        )
        for each in stored
    ]
    carried, mended = consequences(history)
    before = {each.version for each in stored if each.carried}
    facts: dict[str, Any] = {"by": by, "record": row.id, "subject": row.subject}
    if carried - before:
        writing.append(VersionsQuarantined(**facts, versions=tuple(sorted(carried - before)), carried=True))
    if before - carried:
        writing.append(QuarantineLifted(**facts, versions=tuple(sorted(before - carried))))
    if mended:
        words = attrgetter("text", "heading")
        same = (each.vectors for each in stored if words(written[each.position]) == words(mended))
        _restate(writing, models, by, row, mended, next(same, None))


def apply(
    writing: Writing, models: Models, by: str, changed: Changes, reason: str | None, *, lifting: bool
) -> None:
    for row, numbers in changed:
        kind = QuarantineLifted if lifting else VersionsQuarantined
        # The key of a record that is being erased may be gone.
        note = Part(row.slot, reason.encode()) if reason and not row.erasure else None
        writing.append(kind(by=by, record=row.id, subject=row.subject, versions=numbers), note=note)
        if row.version > 1:
            _follow(writing, models, by, row)


def listed(reading: Reading, cursor: str | None, limit: int) -> Page[QuarantinedVersion]:
    wanted = (
        select(quarantine, records.c.id, versions.c.version)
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
            carried=row.carried,
            reason=reading.ledger.text(reading.connection, row.began),
        )
        for row in rows
    )
    return Page[QuarantinedVersion](items=items, next_cursor=following)
