"""The first step of an erasure: logging what `reach` decided, which makes the records unreadable at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlalchemy import select

from attestmem.access.graph import Graph
from attestmem.access.schedules.timetable import Timetable
from attestmem.ledger.events.erasure import (
    ErasureGround,
    ErasureRequested,
    ErasureResumed,
    RecordsReinstated,
    RecordsSpared,
    RecordsWithdrawn,
)
from attestmem.ledger.events.schedules import DatesErased
from attestmem.ledger.sealing import new_id
from attestmem.ledger.storage.database import AnyRow, chunks
from attestmem.projections import content, notes, settings, tombstones
from attestmem.projections.session import Writing
from attestmem.projections.tables import names
from attestmem.projections.tables.erasures import names_taken
from attestmem.projections.tables.reads import kept_queries
from attestmem.projections.tables.record_tables import RecordRow
from attestmem.retention.erasure import minimums, parting
from attestmem.retention.erasure.extent import rows_of
from attestmem.retention.erasure.listing import list_destruction
from attestmem.retention.erasure.reach import Ask, Part, Reach, Revisit, Rows, reach
from attestmem.retention.erasure.state import State
from attestmem.retention.notices import issue


@dataclass(frozen=True, slots=True)
class Requested:
    """The erasure that can go ahead, and the one that a hold keeps back. At least one is set."""

    started: str | None
    held: str | None


def ask_for(state: State, subject: str | None, scope: str | None, ids: Sequence[str]) -> Ask:
    """The ask for a person, perhaps in a scope, or for records. `subject` and `scope` are names."""
    if subject is None:
        return Ask(records=list(state.limits.graph.rows(ids).values()))
    if (known := names.find(state.reading, "subject", subject)) is None:
        return Ask()
    return Ask.for_person(state, known.handle, scope and names.handle(state.reading, "scope", scope))


def _request(
    writing: Writing, by: str, ask: Ask, handles: Sequence[str], *, held: bool, erasure: str | None = None
) -> tuple[str, int]:
    """Gives the new erasure's id and time."""
    event = ErasureRequested(
        erasure=erasure or new_id(),
        subject=handles[0] if handles else None,
        also=tuple(handles[1:]),
        ground=ask.ground,
        held=held,
        by=by,
    )
    if held and ask.subjects:
        event = event.model_copy(
            update={"about": ask.subjects[0], "scope": ask.scope, "continues": ask.waiting}
        )
    return event.erasure, writing.append(event).time


def _withdraw(writing: Writing, erasure: str, rows: Rows) -> None:
    for chunk in chunks([row.id for row in rows]):
        writing.append(RecordsWithdrawn(erasure=erasure, records=tuple(chunk)))


def _spare(writing: Writing, erasure: str, rows: Rows) -> None:
    for chunk in chunks([row.id for row in rows]):
        writing.append(RecordsSpared(erasure=erasure, records=tuple(chunk)))


def hold_back(writing: Writing, by: str, ask: Ask, rows: Rows, handles: Sequence[str] = ()) -> str:
    """Withdraw the rows into an erasure that waits, with the names in `handles`. Gives its id.

    A record waits under one erasure at a time. It goes to the one that is less easily undone: a request takes
    it from retention, and one that names records, which no later link or quarantine changes, from any other.
    An ask for a person joins an equal one that waits, unless it reaches a record that is newer than that.
    """
    waiting = State.of(writing).waiting()
    by_id, about = {each.id: each for each in waiting}, next(iter(ask.subjects), None)

    def moves(row: RecordRow) -> bool:
        if (other := by_id.get(row.erasure or "")) is None:
            return True
        if ask.ground != "request" or other.ground == "retention":
            return ask.ground == "request"
        return about is None and (other.about is not None or other.ground == "writer")

    moving = list(filter(moves, rows))
    if about is not None:
        same = (
            each
            for each in waiting
            if (each.about, each.scope, bool(each.names)) == (about, ask.scope, bool(handles))
            and all(row.created < each.asked or row.erasure == each.id for row in rows)
        )
        erasure = next((each.id for each in same), None)
    else:
        erasure = None if moving else rows[0].erasure
    erasure = erasure or _request(writing, by, ask, handles, held=True)[0]
    _withdraw(writing, erasure, moving)
    return erasure


def _start(writing: Writing, by: str, erasure: str, rows: Rows, ground: ErasureGround) -> None:
    issue.erasure(writing, erasure, rows)
    if ground == "retention":
        list_destruction(writing, erasure, rows)
    timetable = Timetable(writing, settings.policy(writing))
    for dates in chunks(timetable.erased_dates(rows, by_writer=ground == "writer")):
        writing.append(DatesErased(dates=tuple(dates)))
    _withdraw(writing, erasure, rows)
    notes.leave_tombstones(writing, erasure)
    if handles := writing.connection.scalars(names_taken(erasure)).all():
        parting.end_access(writing, by, handles)
        # A record that still waits is known again only by its subject's key, which is about to go.
        waiting = [row for row in Graph(writing.connection).about(handles) if row.erasure != erasure]
        for each in content.contents(writing, [row.created for row in waiting]).values():
            tombstones.leave(writing, tombstones.of_repeats(each))
    for chunk in chunks(rows):
        first = content.contents(writing, [row.created for row in chunk])
        written = ((row.id, first[row.created]) for row in chunk if row.created in first)
        tombstones.leave(
            writing, (each for id, record in written for each in tombstones.of_record(id, record))
        )


def begin(
    writing: Writing, by: str, part: Part, *, reason: str | None = None, name: str | None = None
) -> Requested:
    """Apply what a new ask reaches. `name` is that of the whole person who was asked about, known or not."""
    ask, held, started = part.ask, None, None
    concerned = (each for row in (*part.erased, *part.held) for each in (row.subject, *row.mentions.split()))
    reason = reason and minimums.nameless(writing, reason, {*ask.names, *concerned})
    if part.held or part.names_wait:
        held = hold_back(writing, by, ask, part.held, ask.names if part.names_wait else ())
        if ask.ground == "request":
            minimums.log_override(
                writing, by, held, [row for row in part.held if row.erasure is None], reason
            )
    handles = [] if part.names_wait else list(ask.names)
    # A kept query may name someone of whom there is no record, and only a known name is looked for.
    if name and not ask.subjects and writing.connection.scalar(select(kept_queries.c.slot).limit(1)):
        handles = [names.register(writing, "subject", name).handle]
    if part.erased or handles or not held:
        stranger = {names.UNKNOWN: name} if name and not ask.subjects else {}
        subjects, started = parting.prepare(writing, handles) or stranger, new_id()
        # Counted first: a record's term cannot be read once its subject's erasure has begun.
        if ask.ground == "request":
            minimums.log_override(writing, by, started, part.erased, reason)
        _, time = _request(writing, by, ask, handles, held=False, erasure=started)
        parting.leave_tombstones(writing, subjects, time, had_records=bool(part.erased))
        _start(writing, by, started, part.erased, ask.ground)
    _spare(writing, str(held if part.names_wait else started or held), part.spared)
    return Requested(started, held)


def request_erasure(
    writing: Writing,
    by: str,
    *,
    subject: str | None = None,
    ids: Sequence[str] = (),
    ground: ErasureGround = "request",
) -> Requested:
    """Decide and apply, for an erasure that no officer previews. `subject` is a name."""
    state = State.of(writing)
    (part,) = reach(state, replace(ask_for(state, subject, None, ids), ground=ground)).parts
    return begin(writing, by, part, name=subject)


def extend(writing: Writing, by: str, erasure: AnyRow, lost: Rows = ()) -> None:
    """Add to a requested erasure all that it reaches now. No hold can keep `lost`, whose keys are gone."""
    subjects = writing.connection.scalars(names_taken(erasure.id)).all()
    ask = Ask(erasure.ground, [*rows_of(writing, erasure=erasure.id), *lost], subjects)
    (part,) = reach(State.of(writing), ask).parts
    if kept := [row for row in part.held if row not in lost]:
        hold_back(writing, by, Ask(erasure.ground), kept)
    _start(writing, by, erasure.id, sorted({*part.erased, *lost}), erasure.ground)
    _spare(writing, erasure.id, part.spared)


def _hand_over(writing: Writing, by: str, part: Part, erasure: str, own: Rows) -> None:
    """Put the held records `own` under this erasure or, if it is to run now, under one that continues it."""
    if part.still_waits:
        _withdraw(writing, erasure, [row for row in own if row.erasure != erasure])
    elif own:
        _withdraw(writing, _request(writing, by, part.ask, (), held=True)[0], own)


def _resume(writing: Writing, by: str, part: Part, erasure: str) -> str | None:
    """Gives the id of the erasure that starts, if one does."""
    ask = part.ask
    if part.still_waits:
        if not part.erased:
            return None
        started, _ = _request(writing, by, ask, (), held=False)
        _start(writing, by, started, part.erased, ask.ground)
        return started
    handles = () if part.names_stay else tuple(ask.names)
    subjects = parting.prepare(writing, handles)
    resumed = writing.append(ErasureResumed(erasure=erasure, names_stay=part.names_stay, names=handles))
    parting.leave_tombstones(writing, subjects, resumed.time, had_records=bool(part.erased))
    _start(writing, by, erasure, part.erased, ask.ground)
    _spare(writing, erasure, part.spared)
    return erasure


def apply(writing: Writing, by: str, found: Reach) -> list[str]:
    """Apply what a revisit or a sweep reaches. Gives the ids of the erasures that start, in order."""
    for chunk in chunks([row.id for row in (*found.reinstated, *found.set_aside)]):
        writing.append(RecordsReinstated(records=tuple(chunk)))
    if found.set_aside:
        hold_back(writing, by, Ask("retention"), [row._replace(erasure=None) for row in found.set_aside])
    # An erasure that starts takes all that is under it, so what must still wait is moved away first.
    holder = found.holders()
    for part in found.parts:
        if erasure := part.ask.waiting:
            _hand_over(writing, by, part, erasure, [row for row in part.held if holder[row.id] == erasure])
    started = [
        _resume(writing, by, part, part.ask.waiting) if part.ask.waiting else begin(writing, by, part).started
        for part in found.parts
    ]
    return list(filter(None, started))


def resume_unheld(writing: Writing, by: str) -> list[str]:
    """Decide each waiting erasure again, and start those that nothing keeps back."""
    return apply(writing, by, reach(State.of(writing), Revisit(destroy=True)))
