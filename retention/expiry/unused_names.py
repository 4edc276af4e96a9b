"""Dropping the name of a subject of whom the store holds nothing else."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Select, Table, exists, or_, select

from attestmem.access.sight import limits
from attestmem.ledger.clock import SECOND
from attestmem.ledger.events.log import RetirementReason
from attestmem.ledger.storage.database import AnyRow
from attestmem.projections import restores, retirement, settings, tombstones
from attestmem.projections.session import Reading, Writing
from attestmem.projections.tables.access import grants, holds, in_force, restrictions
from attestmem.projections.tables.erasures import erased_names, erasures
from attestmem.projections.tables.names import handle, names, reveal
from attestmem.projections.tables.people import registrations, subject_links
from attestmem.projections.tables.reads import disclosures, kept_queries
from attestmem.projections.tables.record_tables import links, records
from attestmem.projections.tables.requests import dropped_names, exclusions, objectors, requests
from attestmem.projections.tables.schedules import UNREGISTERED, idle_names, marks
from attestmem.records.people.register import IDENTITY


def _no(table: Table, *conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    return ~exists().where(table.c.subject == names.c.handle, *conditions)


def _none_since(table: Table, ended: str, since: int) -> ColumnElement[bool]:
    return _no(table, or_(table.c[ended].is_(None), table.c[ended] >= since))


def _unused(since: int, registered_since: int = 0) -> Select[*tuple[Any, ...]]:
    """Names that nothing needs, requests aside, and that no grant, hold or restriction needed `since`."""
    return select(names).where(
        names.c.kind == "subject",
        _no(registrations, registrations.c.time >= registered_since),
        _no(subject_links, in_force(subject_links)),
        _no(exclusions, in_force(exclusions)),
        names.c.erasure.is_(None),
        ~exists().where(dropped_names.c.slot == names.c.slot),
        ~exists().where(links.c.target == names.c.handle),
        *map(_no, (records, disclosures, kept_queries)),
        *(_none_since(table, "ended_at", since) for table in (grants, holds, restrictions)),
        ~exists().where(
            erased_names.c.handle == names.c.handle,
            erasures.c.id == erased_names.c.erasure,
            erasures.c.state == "held",
        ),
    )


def stranger(reading: Reading, subject: str) -> AnyRow | None:
    """The name's row, if the store knows this subject from privacy requests alone."""
    # The request that brings a name in is logged straight after it, or after the return of its objections.
    gap = 2 if reading.connection.scalar(select(objectors.c.mark).filter_by(subject=subject)) else 1
    brought_in = exists().where(requests.c.position == names.c.position + gap, requests.c.subject == subject)
    return reading.connection.execute(_unused(0).where(names.c.handle == subject, brought_in)).first()


def expired(reading: Reading) -> list[AnyRow]:
    """A name lasts as long as a tombstone would, counted from the last thing that needed it."""
    if restores.unconfirmed(reading):
        return []
    since = reading.now - settings.policy(reading).tombstone_age * SECOND
    # A registered person stays for at least the maximum age of the `identity` scope.
    age = limits(reading).max_age(handle(reading, "scope", IDENTITY))
    registered_since = 0 if age is None else max(0, reading.now - age * SECOND)
    idle, registered_at = (
        select(idle_names.c.handle).where(idle_names.c.since <= since),
        idle_names.c.registered_at,
    )
    old = names.c.handle.in_(
        idle.where(registered_at == UNREGISTERED).union_all(
            idle.where(registered_at.between(0, registered_since - 1))
        )
    )
    unused = _unused(since, registered_since)
    unmarked = _no(marks, marks.c.time >= since)
    rows = reading.connection.execute(unused.where(old, unmarked, _none_since(requests, "closed_at", since)))
    return [
        row
        for row in rows.all()
        if not tombstones.stands(reading, [("some of", reveal(reading, row.handle) or "")])
    ]


def drop(writing: Writing, reason: RetirementReason, rows: Sequence[AnyRow]) -> list[int]:
    """Gives the slots to destroy after the commit."""
    slots = [row.slot for row in rows]
    if slots:
        retirement.retire(writing, reason, slots)
    return slots
