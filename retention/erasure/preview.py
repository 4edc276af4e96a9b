"""What an erasure would do, and what earlier ones did. Neither shows a record's text."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import select

from attestmem.access.sight import limits
from attestmem.ledger.clock import from_micros
from attestmem.ledger.errors import InvalidInput
from attestmem.ledger.events.erasure import ErasureGround, HoldGround
from attestmem.ledger.frozen import Frozen
from attestmem.ledger.log import END
from attestmem.ledger.storage.database import AnyRow
from attestmem.projections.session import Reading
from attestmem.projections.tables import names
from attestmem.projections.tables.access import grants, in_force
from attestmem.projections.tables.erasures import erasures
from attestmem.projections.tables.people import person
from attestmem.projections.tables.record_tables import RecordRow
from attestmem.projections.tables.requests import UNANSWERED, requests
from attestmem.projections.tables.schedules import overrides
from attestmem.records.pages import Page, rows_after
from attestmem.retention.erasure.effect import Effect, effect_of, require_expected
from attestmem.retention.erasure.reach import Part, reach
from attestmem.retention.erasure.recipients import Recipient, recipients
from attestmem.retention.erasure.request import ask_for
from attestmem.retention.erasure.state import State


class Kept(Frozen, defer_build=True):
    """The records that one hold keeps from an erasure. `scope` is set if the hold is on a scope."""

    hold: str
    ground: HoldGround
    scope: str | None
    records: tuple[str, ...]


class Preview(Frozen, defer_build=True):
    """What an erasure would take, what holds would keep, and who received the records."""

    records: tuple[str, ...]
    """The ids of the records that would be erased now."""
    versions: int
    linked: int
    """How many of them were not asked for, but mention the subject or derive from an erased record."""
    within_min_keep: int
    """How many of these and of `held` are younger than the minimum keep time, which calls for a reason."""
    held: tuple[str, ...]
    """The ids of the records that would be restricted now, and erased once `holds` are released."""
    holds: tuple[str, ...]
    grants: int
    """Grants on the person's subjects or to their `principals`, which would be revoked."""
    recipients: tuple[Recipient, ...]
    not_found: int
    """How many of the ids given match no record."""
    subjects: tuple[str, ...] = ()
    """The person's subjects, if the store knows the one that was given."""
    principals: tuple[str, ...] = ()
    """The principals that are this person. They would lose their access, and get a pseudonym."""
    near_matches: tuple[str, ...] = ()
    """Subjects that may be meant, if this has no records, and unlinked ones that match the person."""
    kept: tuple[Kept, ...] = ()
    open_requests: tuple[str, ...] = ()
    """The person's requests for their data that have no package yet, and that this erasure would empty."""
    effect: Effect = Effect()
    """Its `awaiting_review` are other people's records that mention the person, inside their minimum."""


class Erasure(Frozen, defer_build=True):
    """Once `state` is `certified`, `id` is also that of its certificate."""

    id: str
    ground: ErasureGround
    state: str
    requested_at: datetime
    requested_by: str
    completed_at: datetime | None
    records_erased: int | None
    within_min_keep: int = 0
    """How many of its records were inside their minimum keep time."""
    reason: str | None = None
    """The reason that was stated for erasing those."""


def kept_under(reading: Reading, rows: Sequence[RecordRow], subjects: Sequence[str] = ()) -> tuple[Kept, ...]:
    """The holds that keep some of the rows. One on all of a person in `subjects` keeps every row."""
    held = limits(reading).held
    whole = [hold for each in subjects for hold in held.by_subject.get(each, ()) if hold.on_all]
    found: dict[str, tuple[Any, dict[str, None]]] = {hold.id: (hold, {}) for hold in whole}
    for row in rows:
        for hold in (*whole, *held.on(row)):
            found.setdefault(hold.id, (hold, {}))[1][row.id] = None
    return tuple(
        Kept(
            hold=id,
            ground=hold.ground,
            scope=hold.scope and names.reveal(reading, hold.scope),
            records=tuple(ids),
        )
        for id, (hold, ids) in found.items()
    )


def unserved(reading: Reading, subjects: Sequence[str]) -> tuple[str, ...]:
    """The person's unanswered requests for access or portability for which no package was made."""
    wanted = select(requests.c.id).where(
        requests.c.subject.in_(subjects),
        requests.c.kind.in_(("access", "portability")),
        requests.c.state.in_(UNANSWERED),
        requests.c.records.is_(None),
    )
    return tuple(reading.connection.scalars(wanted.order_by(requests.c.position)))


class Plan(NamedTuple):
    """An officer's erasure, decided and not yet applied."""

    part: Part
    open_requests: tuple[str, ...]
    effect: Effect

    def require_confirmed(self, expect: str | None) -> None:
        require_expected(self.effect, expect)
        if self.open_requests and expect is None:
            raise InvalidInput(
                f"nothing was erased: the person's request {self.open_requests[0]} for their data is open, "
                "and this would leave nothing to send. Export it first, or confirm the preview by its digest"
            )


def plan(state: State, subject: str | None, scope: str | None, ids: Sequence[str]) -> Plan:
    """`subject` and `scope` are names."""
    (part,) = reach(state, ask_for(state, subject, scope, ids)).parts
    emptied = unserved(state.reading, part.ask.subjects) if part.erased or part.held else ()
    terms = "erase", part.ask.names, part.names_wait, emptied
    return Plan(
        part, emptied, effect_of(terms, erased=part.erased, held=part.held, awaiting_review=part.spared)
    )


def preview(reading: Reading, subject: str | None, scope: str | None, ids: Sequence[str]) -> Preview:
    state = State.of(reading)
    part, emptied, effect = plan(state, subject, scope, ids)
    ask, rows = part.ask, sorted([*part.erased, *part.held])
    whole = [each for each in ask.names if each in ask.subjects]
    kept, asked = kept_under(reading, part.held, whole), set(ids)
    theirs = select(grants.c.id).where(grants.c.subject.in_(whole) | grants.c.principal.in_(ask.names))
    return Preview(
        records=effect.erased,
        versions=sum(row.version for row in part.erased),
        linked=sum(row.subject not in ask.subjects and row.id not in asked for row in part.erased),
        within_min_keep=sum(state.limits.within_min_keep(row, state.now) for row in rows),
        held=effect.held,
        holds=tuple(each.hold for each in kept),
        kept=kept,
        grants=0
        if part.names_wait
        else len(reading.connection.execute(theirs.where(in_force(grants))).all()),
        recipients=tuple(recipients(reading, rows, whole).values()),
        not_found=len(asked) - len(ask.records),
        subjects=tuple(
            name
            for each in (person(reading, ask.subjects[0]) if ask.subjects else ())
            if (name := names.reveal(reading, each))
        ),
        principals=tuple(names.principal_name(reading, each) for each in ask.names if each not in whole),
        open_requests=emptied,
        effect=effect,
    )


def _describe(reading: Reading, row: AnyRow) -> Erasure:
    early = reading.connection.execute(
        select(overrides).filter_by(erasure=row.id).order_by(overrides.c.position)
    ).all()
    reasons = reading.ledger.parts(reading.connection, "note", [each.position for each in early])
    return Erasure(
        id=row.id,
        ground=row.ground,
        state=row.state,
        requested_at=from_micros(row.requested_at),
        requested_by=names.principal_name(reading, row.by),
        completed_at=None if row.certified_at is None else from_micros(row.certified_at),
        records_erased=row.records,
        within_min_keep=sum(each.records for each in early),
        reason="; ".join(reasons[position].decode() for position in sorted(reasons)) or None,
    )


def logged_erasures(reading: Reading, cursor: str | None, limit: int, newest_first: bool) -> Page[Erasure]:
    order = END - erasures.c.requested if newest_first else erasures.c.requested
    rows, following = rows_after(reading, select(erasures), order, cursor, limit)
    return Page[Erasure](items=tuple(_describe(reading, row) for row in rows), next_cursor=following)
