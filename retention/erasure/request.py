"""The first step of an erasure: deciding what goes, and making it unreadable, in one commit."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sqlalchemy import select

from attestmem.ledger.events.access import AccessRevoked, RestrictionLifted
from attestmem.ledger.events.erasure import ErasureGround, ErasureRequested, ErasureResumed, RecordsWithdrawn
from attestmem.ledger.events.log import LogRestored
from attestmem.ledger.sealing import new_id
from attestmem.ledger.storage.database import AnyRow, chunks
from attestmem.projections import content, tombstones
from attestmem.projections.folds import names
from attestmem.projections.folds.access import grants, in_force, restrictions
from attestmem.projections.folds.erasures import erasures
from attestmem.projections.folds.reads import kept_queries
from attestmem.projections.folds.records import by_ids
from attestmem.projections.folds.tables import RecordRow, links, records
from attestmem.projections.session import Reading, Writing
from attestmem.projections.sight import limits
from attestmem.retention.erasure.minimums import must_keep


@dataclass(frozen=True, slots=True)
class Requested:
    """The erasure that can go ahead, and the one that a hold keeps back. At least one is set."""

    started: str | None
    held: str | None


def _linked_to(reading: Reading, targets: Sequence[str]) -> list[RecordRow]:
    linked = select(records).join(links, links.c.record == records.c.id)
    return [
        RecordRow._make(row)
        for chunk in chunks(targets)
        for row in reading.connection.execute(linked.where(links.c.target.in_(chunk)))
    ]


def rows_of(reading: Reading, **match: str) -> list[RecordRow]:
    return sorted(map(RecordRow._make, reading.connection.execute(select(records).filter_by(**match))))


def reach(
    reading: Reading, subject: str | None, rows: Iterable[RecordRow] = (), ground: ErasureGround = "request"
) -> list[RecordRow]:
    """The rows, the records about the subject or that mention it, and all that derive from any of them."""
    found: dict[str, RecordRow] = {}
    added = list(rows)
    if subject is not None:
        added += [*rows_of(reading, subject=subject), *_linked_to(reading, [subject])]
    while new := {row.id: row for row in added if row.id not in found}:
        found.update(new)
        derived = _linked_to(reading, list(new))
        added = [row for row in derived if ground == "request" or not must_keep(reading, row)]
    return sorted(found.values())


def request_erasure(
    writing: Writing,
    by: str,
    *,
    subject: str | None = None,
    ids: Sequence[str] = (),
    ground: ErasureGround = "request",
) -> Requested:
    """`subject` is a name. Retention passes over what is on hold, where a request waits for it."""
    known = None if subject is None else names.find(writing, "subject", subject)
    if (
        subject is not None
        and known is None
        and writing.connection.scalar(select(kept_queries.c.slot).limit(1))
    ):
        # A kept query may name someone of whom there is no record, and only a known name is looked for.
        known = names.register(writing, "subject", subject)
    handle, now = known.handle if known else None, limits(writing)
    named = [
        row
        for row in by_ids(writing.connection, ids).values()
        if ground == "request" or row.subject not in now.on_hold
    ]
    # What an erasure under way has taken is left to it. It is finished before any later one.
    rows = [
        row
        for row in reach(writing, handle, named, ground)
        if row.erasure is None or row.erasure in now.held_erasures
    ]
    if handle in now.on_hold:
        return Requested(None, _hold_back(writing, by, handle, rows, ground))
    kept = [row for row in rows if row.subject in now.on_hold]
    free = [row for row in rows if row.subject not in now.on_hold]
    held = _hold_back(writing, by, None, kept, ground) if kept else None
    if held and not free and handle is None:
        return Requested(None, held)
    erasure = new_id()
    entry = writing.append(
        ErasureRequested(erasure=erasure, subject=handle, ground=ground, held=False, by=by)
    )
    _mark_across_histories(writing, subject, entry.time)
    _start(writing, by, erasure, handle, subject, free)
    return Requested(erasure, held)


def erasure_tag(reading: Reading, name: str) -> bytes:
    """The tombstone whose values are the log times at which erasures of this name started."""
    return reading.vault.tag("tombstone", "erasure of", name)


def _mark_across_histories(writing: Writing, name: str | None, time: int) -> None:
    """After a restore, a backup of the lost history may know this name under a handle that this log lacks."""
    if name is not None and writing.ledger.latest(writing.connection, LogRestored):
        writing.ledger.anchor.tombstones.add(erasure_tag(writing, name), time)


def extend(writing: Writing, by: str, erasure: AnyRow, lost: Sequence[RecordRow] = ()) -> None:
    """Add to a requested erasure all that it reaches now. No hold can keep `lost`, whose keys are gone."""
    now = limits(writing)
    reached = reach(writing, erasure.subject, [*rows_of(writing, erasure=erasure.id), *lost], erasure.ground)
    rows = [row for row in reached if row.erasure is None or row.erasure in now.held_erasures]
    kept = {row for row in rows if row.subject in now.on_hold}.difference(lost)
    if kept:
        _hold_back(writing, by, None, sorted(kept), erasure.ground)
    _start(writing, by, erasure.id, erasure.subject, None, [row for row in rows if row not in kept])


def _withdraw(writing: Writing, erasure: str, rows: Sequence[RecordRow]) -> None:
    for chunk in chunks([row.id for row in rows]):
        writing.append(RecordsWithdrawn(erasure=erasure, records=tuple(chunk)))


def _hold_back(
    writing: Writing, by: str, subject: str | None, rows: Sequence[RecordRow], ground: ErasureGround
) -> str:
    new = [row for row in rows if row.erasure is None]
    if subject is not None:
        erasure: str | None = writing.connection.scalar(
            select(erasures.c.id).filter_by(subject=subject, state="held")
        )
    else:
        erasure = None if new else rows[0].erasure
    if erasure is None:
        erasure = new_id()
        writing.append(ErasureRequested(erasure=erasure, subject=subject, ground=ground, held=True, by=by))
    _withdraw(writing, erasure, new)
    return erasure


def _start(
    writing: Writing, by: str, erasure: str, subject: str | None, name: str | None, rows: Sequence[RecordRow]
) -> None:
    _withdraw(writing, erasure, rows)
    connection = writing.connection
    if subject is not None:
        for grant in connection.scalars(
            select(grants.c.id).filter_by(subject=subject).where(in_force(grants))
        ).all():
            writing.append(AccessRevoked(by=by, grant=grant))
        restricted = select(restrictions.c.id).filter_by(subject=subject).where(in_force(restrictions))
        for restriction in connection.scalars(restricted).all():
            writing.append(RestrictionLifted(by=by, restriction=restriction))
    if name is not None and (rows or tombstones.stands(writing, [("some of", name)])):
        tombstones.leave(writing, tombstones.of_subject(name))
    for chunk in chunks(rows):
        first = content.contents(writing, [row.created for row in chunk])
        tombstones.leave(
            writing,
            (
                each
                for row in chunk
                if row.created in first
                for each in tombstones.of_record(row.id, first[row.created])
            ),
        )


def resume_unheld(writing: Writing, by: str) -> list[str]:
    """Start each held erasure that no hold keeps back any longer, and give their ids."""
    waiting = select(erasures).where(erasures.c.state == "held").order_by(erasures.c.requested)
    return [
        erasure.id for erasure in writing.connection.execute(waiting).all() if _resume(writing, by, erasure)
    ]


def _resume(writing: Writing, by: str, erasure: AnyRow) -> bool:
    now = limits(writing)
    # Records may have been added or derived while it waited.
    reached = reach(writing, erasure.subject, rows_of(writing, erasure=erasure.id), erasure.ground)
    rows = [row for row in reached if row.erasure is None or row.erasure in now.held_erasures]
    kept = [row for row in rows if row.subject in now.on_hold]
    if erasure.subject in now.on_hold or (kept and len(kept) == len(rows) and erasure.subject is None):
        return False
    if kept:
        remainder = new_id()
        writing.append(
            ErasureRequested(erasure=remainder, subject=None, ground=erasure.ground, held=True, by=by)
        )
        _withdraw(writing, remainder, [row for row in kept if row.erasure in (None, erasure.id)])
    name = erasure.subject and names.reveal(writing, erasure.subject)
    _mark_across_histories(writing, name, writing.append(ErasureResumed(erasure=erasure.id)).time)
    _start(
        writing,
        by,
        erasure.id,
        erasure.subject,
        name,
        [row for row in rows if row.subject not in now.on_hold],
    )
    return True
