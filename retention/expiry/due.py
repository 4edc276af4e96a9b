"""What is due under the policy in force. It is worked out from the ledger, so no missed run loses any."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from sqlalchemy import func, select

from attestmem.access.exclusions import Exclusions
from attestmem.access.schedules import agenda
from attestmem.access.sight import Limits, limits
from attestmem.ledger.clock import DAY, SECOND
from attestmem.ledger.files.vault import STORE_KEY
from attestmem.ledger.log import FACTS
from attestmem.ledger.storage.schema import bodies
from attestmem.projections import tombstones
from attestmem.projections.session import Reading, Writing
from attestmem.projections.tables.access import holds, in_force
from attestmem.projections.tables.erasures import erasures
from attestmem.projections.tables.people import person, with_linked
from attestmem.projections.tables.reads import disclosures, kept_queries, reads
from attestmem.projections.tables.record_tables import RecordRow, records
from attestmem.projections.tables.requests import audit_expiries
from attestmem.retention.erasure.extent import concerning, covered
from attestmem.retention.erasure.request import hold_back, request_erasure, resume_unheld

_HOLDS = select(holds.c.subject).where(in_force(holds))
_ON_HOLD = with_linked(_HOLDS)
_ALL_ON_HOLD = with_linked(_HOLDS.where(holds.c.scope.is_(None), holds.c.records == ""))


@dataclass(frozen=True, slots=True)
class DueContent:
    """`expired` are past their age, `going` adds what derives from them, and `held` counts what stays."""

    expired: list[RecordRow]
    going: list[RecordRow]
    held: int
    unapproved: int
    """How many are due, and wait for an officer."""


@dataclass(frozen=True, slots=True)
class DueAudit:
    """The day keys of the facts logged before a midnight, and whether a hold has put that midnight back."""

    before: int
    slots: list[int]
    held_back: bool


def _perhaps_due(reading: Reading, under: Limits) -> list[RecordRow]:
    """Whether something keeps them or not, but without those that an erasure has taken."""
    found = (
        RecordRow._make(row)
        for condition in agenda.candidates(under.policy, "due", reading.now)
        for row in reading.connection.execute(select(records).where(condition))
    )
    return list({row.id: row for row in found if row.erasure is None}.values())


def due_content(reading: Reading) -> DueContent:
    now = limits(reading)
    old = [row for row in _perhaps_due(reading, now) if now.term(row).due <= reading.now]
    free = [row for row in old if not now.defers_erasure(row, "retention", reading.now)]
    expired = [row for row in free if now.expired(row, reading.now)]
    reached = covered(reading, (), expired, "retention")
    held = {row.id for row in (*old, *reached) if now.defers_erasure(row, "retention", reading.now)}
    set_aside = select(erasures.c.id).filter_by(state="held", ground="retention")
    held.update(reading.connection.scalars(select(records.c.id).where(records.c.erasure.in_(set_aside))))
    going = [row for row in reached if not now.defers_erasure(row, "retention", reading.now)]
    return DueContent(expired, going, len(held), len(set(free).difference(going)))


def withdraw_expired(writing: Writing, by: str) -> tuple[str | None, DueContent]:
    """Start one erasure for all of it, so that each partition is rebuilt once."""
    resume_unheld(writing, by)  # Those that waited for the end of a minimum keep time.
    agenda.update(writing)
    due = due_content(writing)
    if not due.expired:
        return None, due
    return request_erasure(writing, by, ids=[row.id for row in due.expired], ground="retention").started, due


def set_aside_expired(
    writing: Writing, by: str, subject: str, held: Callable[[RecordRow], bool] = lambda _: True
) -> None:
    """For records that are about to be held: what has expired is kept, but no agent gets it back."""
    # A restriction stops the clock as well, but lifting it under the hold would bring these back.
    now = replace(limits(writing), restricted=frozenset(), exclusions=Exclusions())
    rows = filter(held, concerning(writing, person(writing, subject)))
    if expired := [row for row in rows if row.erasure is None and now.expired(row, writing.now)]:
        hold_back(writing, by, expired, "retention")


def wipe_tombstones(reading: Reading, *, dry_run: bool = False) -> int:
    """Unless it is a dry run, the caller holds the append lock."""
    oldest = reading.now - limits(reading).policy.tombstone_age * SECOND
    return tombstones.wipe(reading, oldest, dry_run=dry_run)


def due_queries(reading: Reading, audit_before: int, limit: int | None = None) -> list[int]:
    """The keys of kept queries. One also goes with its read's facts, without which nothing leads to it."""
    oldest = max(reading.now - limits(reading).policy.query_age * SECOND, audit_before - 1)
    held = select(kept_queries.c.slot).where(kept_queries.c.subject.in_(_ALL_ON_HOLD))
    due = select(kept_queries.c.slot).where(kept_queries.c.time <= oldest, kept_queries.c.slot.not_in(held))
    return list(reading.connection.scalars(due.distinct().limit(limit)))


def due_audit(reading: Reading) -> DueAudit:
    age, connection = limits(reading).policy.audit_age, reading.connection
    if age is None:
        return DueAudit(0, [], held_back=False)
    by_age = max(0, (reading.now - age * SECOND) // DAY * DAY)
    # One key seals a whole day, so the facts are kept from the first day that concerns a held subject.
    given = reads.join(disclosures, disclosures.c.position == reads.c.position)
    firsts = (
        select(func.min(reads.c.time)).select_from(given).where(disclosures.c.subject.in_(_ON_HOLD)),
        select(func.min(kept_queries.c.time)).where(kept_queries.c.subject.in_(_ON_HOLD)),
    )
    before = min(
        [by_age, *(time // DAY * DAY for time in map(connection.scalar, firsts) if time is not None)]
    )
    done = connection.scalar(select(func.max(audit_expiries.c.before))) or 0
    sealed = select(bodies.c.slot).where(
        bodies.c.name == FACTS,
        bodies.c.slot > STORE_KEY,
        bodies.c.position >= reading.ledger.size_at(connection, done - 1),
        bodies.c.position < reading.ledger.size_at(connection, before - 1),
    )
    return DueAudit(before, sorted(connection.scalars(sealed.distinct())), held_back=before < by_age)
