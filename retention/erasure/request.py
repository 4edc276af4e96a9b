"""The first step of an erasure: deciding what goes, and making it unreadable, in one commit."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import select

from attestmem.access.sight import limits
from attestmem.ledger.events.access import AccessRevoked, RestrictionLifted, RoleRemoved
from attestmem.ledger.events.erasure import ErasureGround, ErasureRequested, ErasureResumed, RecordsWithdrawn
from attestmem.ledger.events.log import LogRestored
from attestmem.ledger.events.tokens import TokenRevoked
from attestmem.ledger.sealing import new_id
from attestmem.ledger.storage.database import AnyRow, chunks
from attestmem.projections import content, tombstones
from attestmem.projections.session import Reading, Writing
from attestmem.projections.tables import names
from attestmem.projections.tables.access import grants, in_force, restrictions, roles
from attestmem.projections.tables.erasures import erased_names, erasures, names_taken
from attestmem.projections.tables.people import person
from attestmem.projections.tables.reads import kept_queries
from attestmem.projections.tables.record_tables import RecordRow
from attestmem.projections.tables.records import by_ids
from attestmem.projections.tables.tokens import tokens
from attestmem.records.people import register
from attestmem.retention.erasure import minimums
from attestmem.retention.erasure.extent import covered, divide, own_principals, rows_of, waited_for
from attestmem.retention.erasure.listing import list_destruction
from attestmem.retention.notices import issue


@dataclass(frozen=True, slots=True)
class Requested:
    """The erasure that can go ahead, and the one that a hold keeps back. At least one is set."""

    started: str | None
    held: str | None
    kept: Sequence[RecordRow] = ()


def _names_of(writing: Writing, subject: str) -> list[str]:
    """The handles that erasing a subject takes: its own first, then linked subjects' and principals'."""
    if known := names.find(writing, "subject", subject):
        subjects = person(writing, known.handle)
        return [*subjects, *own_principals(writing, subjects)]
    # A kept query may name someone of whom there is no record, and only a known name is looked for.
    if writing.connection.scalar(select(kept_queries.c.slot).limit(1)):
        return [names.register(writing, "subject", subject).handle]
    return []


def _request(
    writing: Writing,
    by: str,
    handles: Sequence[str],
    ground: ErasureGround,
    *,
    held: bool,
    erasure: str | None = None,
) -> tuple[str, int]:
    """Gives the new erasure's id and time."""
    subject, also = handles[0] if handles else None, handles[1:]
    event = ErasureRequested(
        erasure=erasure or new_id(), subject=subject, also=tuple(also), ground=ground, held=held, by=by
    )
    return event.erasure, writing.append(event).time


def request_erasure(
    writing: Writing,
    by: str,
    *,
    subject: str | None = None,
    ids: Sequence[str] = (),
    ground: ErasureGround = "request",
    reason: str | None = None,
) -> Requested:
    """`subject` is a name, and stands for the person. Retention passes over what a request would wait for."""
    handles, now = [] if subject is None else _names_of(writing, subject), limits(writing)
    named = [
        row
        for row in by_ids(writing.connection, ids).values()
        if ground != "retention" or not now.defers_erasure(row, ground, writing.now)
    ]
    rows = covered(writing, handles, named, ground)
    free, kept, names_wait = divide(now, handles, rows, ground, writing.now)
    concerned = (each for row in rows for each in (row.subject, *row.mentions.split()))
    reason = reason and minimums.nameless(writing, reason, {*handles, *concerned})
    held = erasure = None
    if kept or names_wait:
        held = hold_back(writing, by, kept, ground, handles if names_wait else ())
        if ground == "request":
            minimums.log_override(writing, by, held, [row for row in kept if row.erasure is None], reason)
    if names_wait:
        handles, subject = [], None
    if free or handles or not held:
        subjects = _subject_names(writing, handles) or ({} if subject is None else {names.UNKNOWN: subject})
        # Counted first: a record's term cannot be read once its subject's erasure has begun.
        erasure = new_id()
        if ground == "request":
            minimums.log_override(writing, by, erasure, free, reason)
        _, time = _request(writing, by, handles, ground, held=False, erasure=erasure)
        _mark_subjects(writing, subjects, time, had_records=bool(free))
        _start(writing, by, erasure, free, ground)
    return Requested(erasure, held, kept)


def _subject_names(reading: Reading, handles: Collection[str]) -> dict[str, str]:
    """By handle. They can no longer be read once the erasure has started."""
    subjects = select(names.names.c.handle).filter_by(kind="subject").where(names.names.c.handle.in_(handles))
    found = reading.connection.scalars(subjects).all() if handles else []
    return {handle: name for handle in found if (name := names.reveal(reading, handle))}


def _mark_subjects(writing: Writing, subjects: dict[str, str], time: int, *, had_records: bool) -> None:
    registered = register.identities(writing, subjects)
    for name in subjects.values():
        # After a restore, a backup of the lost history may know this name under a handle that this log lacks.
        if writing.ledger.latest(writing.connection, LogRestored):
            tombstones.mark_erasure(writing, name, time)
        if had_records or tombstones.stands(writing, [("some of", name)]):
            tombstones.leave(writing, tombstones.of_subject(name))
        if registered or len(subjects) > 1:
            tombstones.leave(writing, [register.tombstone(name)])


def _taken(reading: Reading, erasure: str) -> Sequence[str]:
    return reading.connection.scalars(names_taken(erasure)).all()


def extend(writing: Writing, by: str, erasure: AnyRow, lost: Sequence[RecordRow] = ()) -> None:
    """Add to a requested erasure all that it reaches now. No hold can keep `lost`, whose keys are gone."""
    now, own = limits(writing), rows_of(writing, erasure=erasure.id)
    rows = covered(writing, _taken(writing, erasure.id), [*own, *lost], erasure.ground)
    kept = {row for row in rows if now.defers_erasure(row, erasure.ground, writing.now)}.difference(lost)
    if kept:
        hold_back(writing, by, sorted(kept), erasure.ground)
    _start(writing, by, erasure.id, [row for row in rows if row not in kept], erasure.ground)


def _withdraw(writing: Writing, erasure: str, rows: Sequence[RecordRow]) -> None:
    for chunk in chunks([row.id for row in rows]):
        writing.append(RecordsWithdrawn(erasure=erasure, records=tuple(chunk)))


def hold_back(
    writing: Writing, by: str, rows: Sequence[RecordRow], ground: ErasureGround, handles: Sequence[str] = ()
) -> str:
    """Withdraw the rows into an erasure that waits, with the names in `handles`. Gives its id."""
    new = [row for row in rows if row.erasure is None]
    erasure = None if new or handles else rows[0].erasure
    if handles:
        waiting = select(erasures.c.id).join(erased_names, erased_names.c.erasure == erasures.c.id)
        theirs = waiting.where(erasures.c.state == "held", erased_names.c.handle == handles[0])
        earlier = writing.connection.scalars(theirs).all()
        erasure = next((each for each in earlier if set(_taken(writing, each)).issuperset(handles)), None)
    if erasure is None:
        erasure, _ = _request(writing, by, handles, ground, held=True)
    _withdraw(writing, erasure, new)
    return erasure


def _end_access(writing: Writing, by: str, handles: Sequence[str]) -> None:
    """End the grants and restrictions on these subjects, and all that these principals were given."""
    connection = writing.connection
    theirs = select(grants.c.id).where(grants.c.subject.in_(handles) | grants.c.principal.in_(handles))
    for grant in connection.scalars(theirs.where(in_force(grants))).all():
        writing.append(AccessRevoked(by=by, grant=grant))
    restricted = select(restrictions.c.id).where(restrictions.c.subject.in_(handles), in_force(restrictions))
    for restriction in connection.scalars(restricted).all():
        writing.append(RestrictionLifted(by=by, restriction=restriction))
    for row in connection.execute(select(roles).where(roles.c.principal.in_(handles), in_force(roles))).all():
        writing.append(RoleRemoved(by=by, principal=row.principal, role=row.role))
    issued = select(tokens.c.id).where(tokens.c.principal.in_(handles), ~tokens.c.revoked)
    for token in connection.scalars(issued).all():
        writing.append(TokenRevoked(by=by, token=token))


def _start(writing: Writing, by: str, erasure: str, rows: Sequence[RecordRow], ground: ErasureGround) -> None:
    issue.erasure(writing, erasure, rows)
    if ground == "retention":
        list_destruction(writing, erasure, rows)
    _withdraw(writing, erasure, rows)
    if handles := _taken(writing, erasure):
        _end_access(writing, by, handles)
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
    """Start each held erasure that nothing keeps back any longer, and give their ids."""
    waiting = select(erasures).where(erasures.c.state == "held").order_by(erasures.c.requested)
    return [
        erasure.id for erasure in writing.connection.execute(waiting).all() if _resume(writing, by, erasure)
    ]


def _resume(writing: Writing, by: str, erasure: AnyRow) -> bool:
    now, handles, ground = limits(writing), _taken(writing, erasure.id), erasure.ground
    rows = waited_for(writing, erasure)
    free, kept, names_wait = divide(now, handles, rows, ground, writing.now)
    if names_wait:
        # After a restore, the log may have earlier records that the erasure did not name.
        _withdraw(writing, erasure.id, [row for row in kept if row.erasure is None])
        if free:
            _start(writing, by, _request(writing, by, (), ground, held=False)[0], free, ground)
        return False
    if kept and not free and not handles:
        return False
    if kept:
        remainder, _ = _request(writing, by, (), ground, held=True)
        _withdraw(writing, remainder, [row for row in kept if row.erasure in (None, erasure.id)])
    # Records that were written while it waited are not its to take, and they need the person's names.
    names_stay = not {row.id for row in covered(writing, handles)} <= {row.id for row in rows}
    subjects = {} if names_stay else _subject_names(writing, handles)
    resumed = writing.append(ErasureResumed(erasure=erasure.id, names_stay=names_stay))
    _mark_subjects(writing, subjects, resumed.time, had_records=bool(free))
    _start(writing, by, erasure.id, free, ground)
    return True
