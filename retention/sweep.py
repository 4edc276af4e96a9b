"""The sweep: erasing all that is due. Each step can be repeated, so a crash only delays it."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Literal

from sqlalchemy import select

from attestmem.ledger.events.requests import SweepCompleted
from attestmem.ledger.frozen import Frozen
from attestmem.projections import retirement, settings
from attestmem.projections.session import Reading
from attestmem.projections.store import Store
from attestmem.projections.tables import names
from attestmem.projections.tables.reads import reads, unattributed
from attestmem.retention.erasure.eraser import Eraser
from attestmem.retention.expiry import due, policy_versions, unused_names
from attestmem.retention.lease import lease
from attestmem.retention.notices import closing

_MOST_PER_COMMIT = 500
_COUNTS = ("records", "queries", "tombstones", "audit_days", "names")


class Sweep(Frozen, defer_build=True):
    """What went, or in a dry run what would. With the outcome `busy`, another sweep holds the lease."""

    outcome: Literal["swept", "dry_run", "busy"]
    policy: int
    records: int = 0
    held: int = 0
    """Records that would have gone but for a legal hold or a restriction."""
    awaiting_review: int = 0
    """Records that are due, and stay until an officer approves them."""
    queries: int = 0
    tombstones: int = 0
    audit_days: int = 0
    audit_held_back: bool = False
    names: int = 0
    certificate: str | None = None


def preview(reading: Reading) -> Sweep:
    content, audit = due.due_content(reading), due.due_audit(reading)
    return Sweep(
        outcome="dry_run",
        policy=settings.policy(reading).version,
        records=len(content.going),
        held=content.held,
        awaiting_review=content.unapproved,
        queries=len(due.due_queries(reading, audit.before)),
        tombstones=due.wipe_tombstones(reading, dry_run=True),
        audit_days=len(audit.slots),
        audit_held_back=audit.held_back,
        names=len(unused_names.expired(reading)),
    )


def _expire_reads(store: Store, drain: Callable[[], object]) -> tuple[int, int, bool]:
    """Kept queries, then audit facts. Gives the counts of both, and whether a hold kept facts back."""
    queries = 0
    while True:
        with store.reading() as reading:
            audit = due.due_audit(reading)
            if not audit.slots and not due.due_queries(reading, audit.before, 1):
                return queries, 0, audit.held_back
        with store.writing() as writing:
            audit = due.due_audit(writing)
            # A read's sealed request is destroyed when its cause is known, which takes its facts.
            waiting = select(reads.c.position).join(unattributed, unattributed.c.position == reads.c.position)
            uncaused = writing.connection.execute(waiting.where(reads.c.time < audit.before).limit(1)).first()
            slots = due.due_queries(writing, audit.before, _MOST_PER_COMMIT)
            last = not slots and uncaused is None
            if slots:
                retirement.retire(writing, "queries_expired", slots)
            elif last and audit.slots:
                retirement.retire(writing, "audit_facts_expired", audit.slots, audit.before)
        retirement.destroy(store, audit.slots if last else slots)
        queries += len(slots)
        if last:
            return queries, len(audit.slots), audit.held_back
        if uncaused:
            drain()


def _expire_names(store: Store) -> int:
    with store.reading() as reading:
        if not unused_names.expired(reading):
            return 0
    with store.writing() as writing:
        slots = unused_names.drop(writing, "names_expired", unused_names.expired(writing))
    retirement.destroy(store, slots)
    return len(slots)


def sweep(
    store: Store, eraser: Eraser, principal: str, *, drain: Callable[[], object], settle: Callable[[], object]
) -> Sweep:
    """`drain` gives each abstention its cause, and `settle` closes the requests whose erasure has ended."""
    with lease(store.ledger) as free:
        if not free:
            with store.reading() as reading:
                return Sweep(outcome="busy", policy=settings.policy(reading).version)
        retirement.finish(store)
        with store.reading() as reading:
            store.ledger.time.require_believed(destroying=True)
            wiping = due.wipe_tombstones(reading, dry_run=True)
        closing.lapse(store)
        if wiping:
            drain()  # A pending cause may depend on one of them.
        with store.writing() as writing:
            by = names.principal(writing, principal)
            policy_versions.rebind(writing, by)
            policy = settings.policy(writing).version
            erasure, content = due.withdraw_expired(writing, by)
            tombstones = due.wipe_tombstones(writing) if wiping else 0
        with ExitStack() as afterwards:
            # Last, so that an erasure that is stuck does not stop the other clocks, nor they it.
            afterwards.callback(eraser.finish)
            queries, days, held_back = _expire_reads(store, drain)
            dropped = _expire_names(store)
        settle()
        counts = dict(zip(_COUNTS, (len(content.going), queries, tombstones, days, dropped), strict=True))
        # Under a policy, a sweep that finds nothing is logged too, as evidence that retention runs.
        if policy or any(counts.values()):
            with store.writing() as writing:
                writing.append(
                    SweepCompleted(by=by, policy=policy, erasure=erasure, held=content.held, **counts)
                )
    return Sweep(
        outcome="swept",
        policy=policy,
        held=content.held,
        awaiting_review=content.unapproved,
        audit_held_back=held_back,
        certificate=erasure,
        **counts,
    )
