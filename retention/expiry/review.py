"""Review before destruction: what falls due, what waits for an event, and an officer's approval.

An approval destroys nothing itself. It lets a due record end (`access/schedules/timetable.py`). A record that
an erasure spared is instead withdrawn, with all that derives from it, into an erasure on request that names
them and that the next revisit may run. An approval is refused unless it lists all that would go with its
records.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from itertools import islice
from typing import Literal

from sqlalchemy import ColumnElement, select, union_all

from attestmem.access.limits import Limits
from attestmem.access.schedules import agenda
from attestmem.access.schedules.deadline import EVENT, NEVER, UNDATED, day_of, end_of
from attestmem.access.schedules.timetable import KeepTime, Timetable
from attestmem.access.sight import limits, sight_of
from attestmem.ledger.errors import InvalidInput, NotFound
from attestmem.ledger.events.log import OWNER
from attestmem.ledger.events.schedules import DestructionApproved
from attestmem.ledger.events.settings import Rule
from attestmem.ledger.frozen import Frozen
from attestmem.ledger.storage.database import chunks
from attestmem.projections.session import Reading, Writing
from attestmem.projections.tables import names
from attestmem.projections.tables.erasures import spared_records
from attestmem.projections.tables.people import person
from attestmem.projections.tables.record_tables import RecordRow, records
from attestmem.projections.tables.records import by_ids
from attestmem.records.pages import Page, open_cursor, seal_cursor
from attestmem.retention.erasure.minimums import log_override
from attestmem.retention.erasure.reach import Ask, reach
from attestmem.retention.erasure.request import hold_back
from attestmem.retention.erasure.state import State
from attestmem.retention.expiry import policy_versions

_BATCH = 1_000
_SPARED = "mentions someone who asked for erasure"
_APPROVED = "It mentions someone who asked for erasure, and an officer approved its destruction"


class Due(Frozen, defer_build=True):
    """A record that falls due `on` a day. In the state `review` it stays until an officer approves it."""

    record: str
    subject: str
    scope: str
    on: date
    rule: str
    authority: str | None
    state: Literal["due", "review", "approved"]


class Awaiting(Frozen, defer_build=True):
    """A record that is kept because its subject's `event` has not been marked."""

    record: str
    subject: str
    scope: str
    event: str


def _name(reading: Reading, handle: str) -> str:
    return names.reveal(reading, handle) or handle


def _matching(reading: Reading, conditions: Sequence[ColumnElement[bool]], after: int) -> Iterator[RecordRow]:
    while conditions:
        # Each condition has an index of its own, where an `or` of them would walk every record.
        matches = union_all(*(select(records.c.created).where(each) for each in conditions)).subquery()
        batch = select(matches.c.created).where(matches.c.created + 0 > after)
        wanted = select(records).where(records.c.created.in_(batch)).order_by(records.c.created)
        rows = list(map(RecordRow._make, reading.connection.execute(wanted.limit(_BATCH))))
        yield from rows
        if len(rows) < _BATCH:
            return
        after = rows[-1].created


def _in_play(now: Limits, row: RecordRow) -> bool:
    """Whether retention decides when the record goes. It does for one that its writer took back too early."""
    return row.erasure is None or row.erasure in now.taken_back


def _going_with(now: State, rows: Sequence[RecordRow]) -> list[RecordRow]:
    """What the expiry of the rows would reach at that time, with the rows themselves."""
    found = reach(now, Ask("retention", rows))
    return sorted([*found.erased, *found.held])


def _spared(reading: Reading) -> dict[str, int]:
    """By id, the records that an erasure left for an officer, and when."""
    left = select(records.c.id, spared_records.c.time).join(
        spared_records, spared_records.c.record == records.c.id
    )
    return {row.id: row.time for row in reading.connection.execute(left.where(records.c.erasure.is_(None)))}


def _rule_text(rule: Rule, year_end: bool) -> str:
    return f"{rule.length} from {rule.start}{', to the end of the year' if year_end else ''}"


def due_page(
    reading: Reading, until: date | None, subject: str | None, cursor: str | None, limit: int
) -> Page[Due]:
    """After each record come those that would go with it, because they derive from it."""
    now, policy, spared = limits(reading), policy_versions.in_force(reading).policy, _spared(reading)
    by = reading.now if until is None else end_of(until)

    def falls_due(row: RecordRow) -> bool:
        return _in_play(now, row) and now.term(row).due <= by and not now.defers_erasure(row, "retention", by)

    def item(row: RecordRow, term: KeepTime, rule: str | None = None) -> Due:
        scope = _name(reading, row.scope)
        terms = policy.ages(scope)
        own = _rule_text(term.rule, bool(terms.round)) if term.rule else f"{terms.max_age} from logged"
        waits = term.ends > max(term.due, reading.now)
        return Due(
            record=row.id,
            subject=_name(reading, row.subject),
            scope=scope,
            on=day_of(term.due),
            rule=rule or own,
            authority=terms.authority,
            state="approved" if term.approver else "review" if waits else "due",
        )

    def with_derived(row: RecordRow) -> list[Due]:
        if row.id in spared:
            term = KeepTime(spared[row.id], NEVER, 0)
            derived = (each for each in now.graph.with_derived([row])[1:] if each.erasure is None)
            return [
                item(row, term, _SPARED),
                *(item(each, term, f"derives from {row.id}") for each in derived),
            ]
        term, reached = now.term(row), _going_with(State(reading, now, by), [row])
        along = [
            each
            for each in reached
            if each.erasure is None and not falls_due(each) and not now.defers_erasure(each, "retention", by)
        ]
        return [item(row, term), *(item(each, term, f"derives from {row.id}") for each in along)]

    conditions = [
        *agenda.candidates(now.policy, "due", by),
        records.c.id.in_(select(spared_records.c.record)),
    ]
    if subject is not None:
        conditions = [records.c.subject.in_(person(reading, names.handle(reading, "subject", subject)))]
    rows = _matching(reading, conditions, open_cursor(reading.vault, cursor))
    found = list(islice((row for row in rows if row.id in spared or falls_due(row)), limit + 1))
    following = seal_cursor(reading.vault, found[limit - 1].created) if len(found) > limit else None
    items = tuple(each for row in found[:limit] for each in with_derived(row))
    return Page[Due](items=items, next_cursor=following)


def undated(reading: Reading, after: int = -1) -> Iterator[tuple[RecordRow, str]]:
    """Each record whose event has not happened, with the name of that event."""
    now = limits(reading)
    for row in _matching(reading, agenda.undated() if now.policy.has_schedules else [], after):
        if _in_play(now, row) and (term := now.term(row)).due == UNDATED and term.rule:
            yield row, term.rule.start.removeprefix(EVENT)


def awaiting_page(reading: Reading, cursor: str | None, limit: int) -> Page[Awaiting]:
    found = list(islice(undated(reading, open_cursor(reading.vault, cursor)), limit + 1))
    following = seal_cursor(reading.vault, found[limit - 1][0].created) if len(found) > limit else None
    items = tuple(
        Awaiting(
            record=row.id, subject=_name(reading, row.subject), scope=_name(reading, row.scope), event=event
        )
        for row, event in found[:limit]
    )
    return Page[Awaiting](items=items, next_cursor=following)


def _going_along(writing: Writing, then: State, rows: Sequence[RecordRow]) -> list[RecordRow]:
    """What the expiry of the rows would take by that time, and nothing else would."""
    sight = replace(sight_of(writing, OWNER), now=then.now)
    going = reach(then, Ask("retention", rows)).erased
    return [row for row in going if row.erasure is None and not sight.gone(row)]


def approve(writing: Writing, by: str, ids: Sequence[str], until: date | None) -> int:
    """All or nothing. Gives the number of records that waited for it."""
    now, rows = limits(writing), by_ids(writing.connection, ids)
    if missing := len(set(ids) - rows.keys()):
        raise NotFound(f"nothing was approved: {missing:,} of the ids match no record")
    then, spared = State(writing, now, writing.now if until is None else end_of(until)), _spared(writing)
    left = reach(then, Ask(records=[row for row in rows.values() if row.id in spared]))
    asked = [row for row in (*left.erased, *left.held) if row.erasure is None]
    due = [row for row in rows.values() if row.id not in spared and now.term(row).due <= then.now]
    covered = {row.id for row in (*asked, *_going_with(then, due))}
    if early := sum(row.id not in covered and row.erasure is None for row in rows.values()):
        raise InvalidInput(
            f"nothing was approved: {early:,} of the records are not due by {day_of(then.now)}, or go only "
            "with a source that is not among them. List what is due again, or give the `until` of the list"
        )
    waiting = [row for row in due if (term := now.term(row)).ends > max(term.due, writing.now)]
    if unlisted := [row.id for row in (*_going_along(writing, then, waiting), *asked) if row.id not in rows]:
        raise InvalidInput(
            f"nothing was approved: {len(unlisted):,} of the records that derive from these, and would be "
            f"destroyed with them, are not among them, such as {unlisted[0]}. Approve those too, or leave "
            "out their sources"
        )
    timetable = Timetable(writing, now.policy)
    given = [timetable.approval(row, now.term(row).due) for row in waiting]
    for chunk in chunks(given):
        writing.append(DestructionApproved(approvals=tuple(chunk), by=by))
    if asked:
        # They wait as any erasure does, and so are hidden now and erased by the next sweep.
        log_override(writing, by, hold_back(writing, by, Ask(), asked), asked, _APPROVED)
    agenda.update(writing, len(given))
    return len(given) + len(asked)
