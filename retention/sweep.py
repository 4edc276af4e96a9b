"""The sweep: erasing all that is due. Each step can be repeated, so a crash only delays it."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Literal

from sqlalchemy import select

from attestmem.access.schedules import agenda
from attestmem.ledger.events.requests import SweepCompleted
from attestmem.ledger.frozen import Frozen
from attestmem.projections import retirement, settings
from attestmem.projections.session import Reading
from attestmem.projections.store import Store
from attestmem.projections.tables import names
from attestmem.projections.tables.reads import reads, unattributed
from attestmem.retention.erasure import request
from attestmem.retention.erasure.effect import Effect, effect_of, require_expected
from attestmem.retention.erasure.eraser import Eraser
from attestmem.retention.erasure.reach import Reach
from attestmem.retention.erasure.state import State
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
    awaiting_restore: int = 0
    """Records that would go, but for a restore that no officer has confirmed."""
    effect: Effect = Effect()


def _plan(reading: Reading) -> tuple[Sweep, Reach, set[str]]:
    """The dry run, with the records and the handles of the names that it counts."""
    ahead, unused = due.Outlook.of(State.of(reading)), {row.handle for row in unused_names.expired(reading)}
    found = ahead.records
    effect = effect_of(
        "sweep",
        erased=found.erased,
        held=[row for row in found.held if row.erasure is None],
        reinstated=found.reinstated,
        awaiting_review=found.unapproved,
        audit=ahead.audit.slots,
        queries=len(ahead.queries),
        tombstones=ahead.tombstones,
    )
    planned = Sweep(
        outcome="dry_run",
        policy=settings.policy(reading).version,
        records=len(effect.erased),
        held=len(found.overdue),
        awaiting_review=len(found.unapproved),
        awaiting_restore=len(found.postponed),
        audit_held_back=ahead.audit.held_back,
        names=len(unused),
        effect=effect,
        **effect.model_dump(include={"queries", "tombstones", "audit_days"}),
    )
    return planned, found, unused


def preview(reading: Reading) -> Sweep:
    return _plan(reading)[0]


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


def _expire_names(store: Store, planned: set[str]) -> int:
    """A name that only this sweep leaves unused waits for the next, so that the dry run is exact."""
    if not planned:
        return 0
    with store.writing() as writing:
        unused = [row for row in unused_names.expired(writing) if row.handle in planned]
        slots = unused_names.drop(writing, "names_expired", unused)
    retirement.destroy(store, slots)
    return len(slots)


def sweep(
    store: Store,
    eraser: Eraser,
    principal: str,
    *,
    drain: Callable[[], object],
    settle: Callable[[], object],
    expect: str | None = None,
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
            agenda.update(writing)
            planned, found, unused = _plan(writing)
            require_expected(planned.effect, expect)
            # All that has expired goes in one erasure, the last to start, so each partition is rebuilt once.
            policy, erasure = planned.policy, next(reversed(request.apply(writing, by, found)), None)
            tombstones = due.wipe_tombstones(writing) if wiping else 0
        with ExitStack() as afterwards:
            # Last, so that an erasure that is stuck does not stop the other clocks, nor they it.
            afterwards.callback(eraser.finish)
            queries, days, held_back = _expire_reads(store, drain)
            dropped = _expire_names(store, unused)
        settle()
        counts = dict(zip(_COUNTS, (planned.records, queries, tombstones, days, dropped), strict=True))
        # Under a policy, a sweep that finds nothing is logged too, as evidence that retention runs.
        if policy or any(counts.values()):
            with store.writing() as writing:
                writing.append(
                    SweepCompleted(by=by, policy=policy, erasure=erasure, held=planned.held, **counts)
                )
    done = {"outcome": "swept", "audit_held_back": held_back, "certificate": erasure}
    return planned.model_copy(update=done | counts)
