"""What a sweep would take. It is worked out from the ledger, so no missed run loses any."""

from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy import func, select

from attestmem.ledger.clock import DAY, SECOND
from attestmem.ledger.events.settings import RetentionPolicySet
from attestmem.ledger.files.vault import STORE_KEY
from attestmem.ledger.log import FACTS
from attestmem.ledger.storage.schema import bodies
from attestmem.projections import restores, settings, tombstones
from attestmem.projections.session import Reading, Writing
from attestmem.projections.tables.access import holds, in_force
from attestmem.projections.tables.people import with_linked
from attestmem.projections.tables.reads import disclosures, kept_queries, reads
from attestmem.projections.tables.record_tables import RecordRow
from attestmem.projections.tables.requests import audit_expiries
from attestmem.retention.erasure.effect import Effect, effect_of
from attestmem.retention.erasure.reach import Ask, Expire, Reach, Rows, reach
from attestmem.retention.erasure.request import hold_back
from attestmem.retention.erasure.state import State

_HOLDS = select(holds.c.subject).where(in_force(holds))
_ON_HOLD = with_linked(_HOLDS)
_ALL_ON_HOLD = with_linked(_HOLDS.where(holds.c.scope.is_(None), holds.c.records == ""))


@dataclass(frozen=True, slots=True)
class DueAudit:
    """The day keys of the facts logged before a midnight, and whether a hold has put that midnight back."""

    before: int
    slots: list[int]
    held_back: bool


def set_aside_expired(writing: Writing, by: str, subject: str, held: Callable[[RecordRow], bool]) -> None:
    """For records that are about to be held: what has ended is kept, but no agent gets it back."""
    state = State.of(writing)
    now = state.limits
    rows = (
        row for row in now.graph.concerning(now.graph.person(subject)) if row.erasure is None and held(row)
    )
    # A restriction stops the clock as well, but lifting it under the hold would bring these back.
    if ended := [row for row in rows if now.term(row).ends <= state.now and not now.is_held(row)]:
        hold_back(writing, by, Ask("retention"), ended)


def wipe_tombstones(
    reading: Reading, policy: RetentionPolicySet | None = None, *, dry_run: bool = False
) -> int:
    """Unless it is a dry run, the caller holds the append lock."""
    if restores.unconfirmed(reading):
        return 0
    oldest = reading.now - (policy or settings.policy(reading)).tombstone_age * SECOND
    return tombstones.wipe(reading, oldest, dry_run=dry_run)


def due_queries(
    reading: Reading, audit_before: int, limit: int | None = None, policy: RetentionPolicySet | None = None
) -> list[int]:
    """The keys of kept queries. One also goes with its read's facts, without which nothing leads to it."""
    if restores.unconfirmed(reading):
        return []
    oldest = max(reading.now - (policy or settings.policy(reading)).query_age * SECOND, audit_before - 1)
    held = select(kept_queries.c.slot).where(kept_queries.c.subject.in_(_ALL_ON_HOLD))
    due = select(kept_queries.c.slot).where(kept_queries.c.time <= oldest, kept_queries.c.slot.not_in(held))
    return list(reading.connection.scalars(due.distinct().limit(limit)))


def due_audit(reading: Reading, policy: RetentionPolicySet | None = None) -> DueAudit:
    age, connection = (policy or settings.policy(reading)).audit_age, reading.connection
    if age is None or restores.unconfirmed(reading):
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


@dataclass(frozen=True, slots=True)
class Outlook:
    """All that a sweep would take in some state. `queries` are their keys."""

    records: Reach
    audit: DueAudit
    queries: list[int]
    tombstones: int

    @classmethod
    def of(cls, state: State) -> "Outlook":
        reading, policy = state.reading, state.limits.policy
        audit = due_audit(reading, policy)
        queries = due_queries(reading, audit.before, policy=policy)
        return cls(reach(state, Expire()), audit, queries, wipe_tombstones(reading, policy, dry_run=True))

    def beyond(
        self, before: "Outlook", terms: object, own: Reach, awaiting: Rows = (), held: Rows | None = None
    ) -> Effect:
        """The effect of an act that led from `before` to this. `own` is what it applies itself.

        `held` is what waits in the end, where that is not what `own` holds.
        """
        anyway = {row.id for each in (before.records, own) for row in (*each.erased, *each.postponed)}
        waited = {row.id for row in before.records.unapproved}
        going, unapproved = (*self.records.erased, *self.records.postponed), self.records.unapproved
        return effect_of(
            terms,
            erased=own.erased,
            held=[row for row in (own.held if held is None else held) if row.erasure is None],
            reinstated=own.reinstated,
            expiring=[row for row in going if row.id not in anyway],
            awaiting_review={
                row.id: row for row in (*awaiting, *own.spared, *unapproved) if row.id not in waited
            }.values(),
            audit=sorted(set(self.audit.slots) - set(before.audit.slots)),
            queries=len(set(self.queries) - set(before.queries)),
            tombstones=max(0, self.tombstones - before.tombstones),
        )
