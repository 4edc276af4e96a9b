"""Putting a policy in force. No change brings expired data back, or expires stored records unannounced."""

from dataclasses import replace
from datetime import datetime
from itertools import islice

from sqlalchemy import select, true

from attestmem.access.schedules import agenda
from attestmem.access.schedules.timetable import Timetable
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
from attestmem.projections.tables.record_tables import RecordRow, records
from attestmem.records.pages import Page, open_cursor, seal_cursor
from attestmem.retention.expiry import due
from attestmem.retention.expiry.policy import Policy, cuts_short, table_name


class PolicyVersion(Frozen, defer_build=True):
    """Version 0 is the default, which no one set."""

    version: int
    policy: Policy
    set_at: datetime | None = None
    set_by: str | None = None


class PolicyChange(Frozen, defer_build=True):
    """`records_expiring` are readable under the policy before, and past their age under this one."""

    version: int
    changed: bool
    records_expiring: int
    empty_scopes: tuple[str, ...]
    """Scopes that the policy names and no record has, which may be misspelt."""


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


def preview(reading: Reading, policy: Policy) -> PolicyChange:
    """What the policy would do. `InvalidInput` if it breaks a minimum keep time that is in force."""
    current = in_force(reading)
    for scope in (None, *{**current.policy.scopes, **policy.scopes}):
        max_age, min_keep = policy.ages(scope).longest, current.policy.ages(scope).min_keep
        if cuts_short(max_age, min_keep):
            raise InvalidInput(
                f"in {table_name(scope)}, max_age ({max_age}) is shorter than the min_keep in force "
                f"({min_keep}). If that is meant, first set a policy that lowers min_keep"
            )
    handles = {scope: names.handle(reading, "scope", scope) for scope in policy.scopes}
    now = limits(reading)
    event = _event(policy, handles, "", current.version + 1)
    proposed = replace(now, policy=event, timetable=Timetable(reading, event))
    # The agenda is for the policy in force, so under schedules every record is looked at.
    wanted = [true()] if event.has_schedules else agenda.candidates(event, "ends", reading.now)
    untaken = select(records).where(records.c.erasure.is_(None))
    rows = (
        RecordRow._make(row) for each in wanted for row in reading.connection.execute(untaken.where(each))
    )
    expiring = [
        row for row in rows if proposed.expired(row, reading.now) and not now.expired(row, reading.now)
    ]
    used = select(records.c.id).limit(1)
    changed = policy != current.policy or not current.version
    return PolicyChange(
        version=current.version + changed,
        changed=changed,
        records_expiring=len(expiring),
        empty_scopes=tuple(
            scope for scope in handles if not reading.connection.scalar(used.filter_by(scope=handles[scope]))
        ),
    )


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


def put_in_force(writing: Writing, by: str, policy: Policy, *, confirmed: bool) -> PolicyChange:
    """After the commit, finish the erasure and the retirement of keys that it may begin."""
    rebind(writing, by)
    change = preview(writing, policy)
    if change.records_expiring and not confirmed:
        raise InvalidInput(
            f"this policy expires {change.records_expiring:,} of the stored records at once, and no later "
            "policy brings them back. To go ahead, pass confirm=True (--yes on the command line)"
        )
    if change.changed:
        # Under a laxer policy, what has expired but is not yet swept would count again.
        due.withdraw_expired(writing, by)
        due.wipe_tombstones(writing)
        if slots := due.due_queries(writing, 0):
            retirement.retire(writing, "queries_expired", slots)
        _log(writing, by, policy, change.version)
    return change
