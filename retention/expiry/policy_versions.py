"""Putting a policy in force. No change brings expired data back, or expires stored data unannounced.

A policy that differs from the one in force first does what a sweep under the old one would to records,
tombstones and kept queries. Then it is logged, and the waiting erasures are revisited without destroying. Its
effect is that first sweep, and all that the next one takes or lists for review because of it.
"""

from dataclasses import replace
from datetime import datetime
from itertools import islice

from sqlalchemy import select

from attestmem.access.schedules import agenda
from attestmem.access.sight import limits
from attestmem.ledger.clock import from_micros
from attestmem.ledger.durations import limit, seconds
from attestmem.ledger.errors import InvalidInput
from attestmem.ledger.events.settings import RetentionPolicySet
from attestmem.ledger.files.vault import STORE_KEY
from attestmem.ledger.frozen import Frozen
from attestmem.ledger.log import END, Entry, Part
from attestmem.projections import retirement
from attestmem.projections.session import Reading, Writing
from attestmem.projections.tables import names
from attestmem.projections.tables.record_tables import records
from attestmem.records.pages import Page, open_cursor, seal_cursor
from attestmem.retention.erasure import request, supposed
from attestmem.retention.erasure.effect import Effect, effect_of, require_expected
from attestmem.retention.erasure.reach import Reach, Revisit, reach
from attestmem.retention.erasure.state import State
from attestmem.retention.expiry import due
from attestmem.retention.expiry.due import Outlook
from attestmem.retention.expiry.policy import Policy, cuts_short, table_name


class PolicyVersion(Frozen, defer_build=True):
    """Version 0 is the default, which no one set."""

    version: int
    policy: Policy
    set_at: datetime | None = None
    set_by: str | None = None


class PolicyChange(Frozen, defer_build=True):
    """`records_expiring` counts `effect.expiring`: those that the next sweep takes because of this policy."""

    version: int
    changed: bool
    records_expiring: int
    empty_scopes: tuple[str, ...]
    """Scopes that the policy names and no record has, which may be misspelt."""
    effect: Effect = Effect()
    """Its `erased` had expired under the policy before, and go as this one is set."""

    @property
    def needs_confirming(self) -> bool:
        return self.effect.model_copy(update={"erased": ()}).destroys


def _describe(reading: Reading, entry: Entry[RetentionPolicySet]) -> PolicyVersion:
    document = reading.ledger.text(reading.connection, entry.position, "document")
    return PolicyVersion(
        version=entry.event.version,
        policy=Policy.model_validate_json(document or "{}"),
        set_at=from_micros(entry.time),
        set_by=names.principal_name(reading, entry.event.by),
    )


def in_force(reading: Reading, at: int = END) -> PolicyVersion:
    entry = reading.ledger.latest(reading.connection, RetentionPolicySet, at)
    return _describe(reading, entry) if entry else PolicyVersion(version=0, policy=Policy())


def history(reading: Reading, cursor: str | None, limit: int) -> Page[PolicyVersion]:
    start = open_cursor(reading.vault, cursor) + 1
    entries = list(
        islice(reading.ledger.entries(reading.connection, start, types=[RetentionPolicySet]), limit + 1)
    )
    following = seal_cursor(reading.vault, entries[limit - 1].position) if len(entries) > limit else None
    return Page[PolicyVersion](
        items=tuple(_describe(reading, each) for each in entries[:limit]), next_cursor=following
    )


def _event(policy: Policy, handles: dict[str, str], by: str, version: int) -> RetentionPolicySet:
    ages = {handle: policy.ages(scope) for scope, handle in handles.items()}
    return RetentionPolicySet(
        by=by,
        version=version,
        max_age=limit(policy.content.longest),
        scope_max_age={handle: limit(each.longest) for handle, each in ages.items()},
        min_keep=seconds(policy.content.min_keep),
        scope_min_keep={handle: seconds(each.min_keep) for handle, each in ages.items()},
        tombstone_age=seconds(policy.tombstones.max_age),
        query_age=seconds(policy.queries.max_age),
        audit_age=limit(policy.audit.max_age),
        schedule=policy.content.schedule(),
        scope_schedule={handle: schedule for handle, each in ages.items() if (schedule := each.schedule())},
    )


def _plan(reading: Reading, policy: Policy) -> tuple[PolicyChange, Reach]:
    """Also gives what is to be swept first."""
    current = in_force(reading)
    for scope in (None, *{**current.policy.scopes, **policy.scopes}):
        max_age, min_keep = policy.ages(scope).longest, current.policy.ages(scope).min_keep
        if cuts_short(max_age, min_keep):
            raise InvalidInput(
                f"in {table_name(scope)}, max_age ({max_age}) is shorter than the min_keep in force "
                f"({min_keep}). If that is meant, first set a policy that lowers min_keep"
            )
    handles = {scope: names.handle(reading, "scope", scope) for scope in policy.scopes}
    changed, terms = policy != current.policy or not current.version, ("policy", policy.to_toml())
    first, effect = Reach(), effect_of(terms)
    if changed:
        state, event = State.of(reading), _event(policy, handles, "", current.version + 1)
        before = Outlook.of(state)
        # The agenda is for the policy in force, so under schedules every record is looked at.
        proposed = State(reading, replace(state.limits, policy=event), state.now, event.has_schedules)
        first, then = before.records, supposed.after(proposed, before.records)
        second, gone = reach(then, Revisit(destroy=False)), {row.id for row in first.erased}
        # Each record as it is stored now, to tell what the two steps together withdraw and give back.
        touched = (
            row.id for each in (first, second) for row in (*each.held, *each.set_aside, *each.reinstated)
        )
        rows = state.limits.graph.rows([id for id in touched if id not in gone]).values()
        waits = {row.id for row in (*second.held, *second.set_aside)}
        held = [row for row in rows if row.id in waits]
        back = [row for row in rows if row.erasure and row.id not in waits]
        effect = Outlook.of(supposed.after(then, second)).beyond(
            before, terms, replace(first, reinstated=back), held=held
        )
    used = select(records.c.id).limit(1)
    empty = (
        scope for scope in handles if not reading.connection.scalar(used.filter_by(scope=handles[scope]))
    )
    change = PolicyChange(
        version=current.version + changed,
        changed=changed,
        records_expiring=len(effect.expiring),
        empty_scopes=tuple(empty),
        effect=effect,
    )
    return change, first


def preview(reading: Reading, policy: Policy) -> PolicyChange:
    """What the policy would do. `InvalidInput` if it breaks a minimum keep time that is in force."""
    return _plan(reading, policy)[0]


def _log(writing: Writing, by: str, policy: Policy, version: int) -> None:
    handles = {scope: names.register(writing, "scope", scope).handle for scope in policy.scopes}
    document = Part(STORE_KEY, policy.model_dump_json().encode())
    writing.append(_event(policy, handles, by, version), document=document)
    agenda.update(writing)


def rebind(writing: Writing, by: str) -> None:
    """A restore repeats the policy, but a scope that was newer than the backup has lost its handle."""
    current = in_force(writing)
    handles = {names.handle(writing, "scope", scope) for scope in current.policy.scopes}
    if not handles <= limits(writing).policy.scope_max_age.keys():
        _log(writing, by, current.policy, current.version + 1)


def put_in_force(
    writing: Writing, by: str, policy: Policy, *, confirmed: bool, expect: str | None
) -> PolicyChange:
    """After the commit, finish the erasure and the retirement of keys that it may begin."""
    rebind(writing, by)
    change, first = _plan(writing, policy)
    require_expected(effect := change.effect, expect)
    if change.needs_confirming and not (confirmed or expect):
        raise InvalidInput(
            f"this policy expires {change.records_expiring:,} of the stored records at once, and of the "
            f"audit trail {effect.audit_days:,} days, {effect.queries:,} kept queries and "
            f"{effect.tombstones:,} tombstones. No later policy brings them back. To go ahead, pass the "
            "preview's digest as expect, or confirm=True (--yes on the command line)"
        )
    if change.changed:
        # Under a laxer policy, what has expired but is not yet swept would count again.
        request.apply(writing, by, first)
        due.wipe_tombstones(writing)
        if slots := due.due_queries(writing, 0):
            retirement.retire(writing, "queries_expired", slots)
        _log(writing, by, policy, change.version)
        request.apply(writing, by, reach(State.of(writing), Revisit(destroy=False)))
    return change
