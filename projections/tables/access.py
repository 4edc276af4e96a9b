"""Grants, roles, restrictions and holds. A row keeps when it began and ended, so the past can be judged."""

from typing import Any

from sqlalchemy import Boolean, Column, ColumnElement, Connection, Table, Text, and_

from attestmem.ledger.events.access import (
    AccessGranted,
    AccessRevoked,
    RestrictionLifted,
    RoleAssigned,
    RoleRemoved,
    SubjectRestricted,
)
from attestmem.ledger.events.erasure import HoldPlaced, HoldReleased
from attestmem.ledger.log import END, Entry
from attestmem.ledger.storage.schema import Number
from attestmem.projections.fold import Projection

PROJECTION = Projection("access", layout=2)


def _periods(name: str, *columns: Column[Any]) -> Table:
    """`began` and `ended` are positions; `ended` is `END` while the row is in force."""
    return Table(
        name,
        PROJECTION.metadata,
        Column("began", Number, primary_key=True, autoincrement=False),
        Column("began_at", Number, nullable=False),
        Column("ended", Number, nullable=False, default=END, index=True),
        Column("ended_at", Number),
        *columns,
    )


grants = _periods(
    "grants",
    Column("id", Text, nullable=False, index=True),
    Column("principal", Text, nullable=False, index=True),
    Column("subject", Text, index=True),
    Column("scope", Text),
    Column("read", Boolean, nullable=False),
    Column("write", Boolean, nullable=False),
    Column("expires_at", Number),
    Column("emergency", Boolean, nullable=False),
)
roles = _periods(
    "roles", Column("principal", Text, nullable=False, index=True), Column("role", Text, nullable=False)
)
restrictions = _periods(
    "restrictions", Column("id", Text, nullable=False), Column("subject", Text, nullable=False)
)
holds = _periods(
    "holds",
    Column("id", Text, nullable=False, index=True),
    Column("subject", Text, nullable=False),
    Column("ground", Text, nullable=False),
    Column("scope", Text),
    # The ids of the records that it names, with spaces between.
    Column("records", Text, nullable=False),
    Column("review_on", Number),
)


def in_force(table: Table, at: int | ColumnElement[Any] = END) -> ColumnElement[bool]:
    """The rows in force just before the event at position `at`; by default, now."""
    return and_(table.c.began < at, table.c.ended >= at)


def _begin(connection: Connection, table: Table, entry: Entry[Any], **values: object) -> None:
    connection.execute(table.insert(), {"began": entry.position, "began_at": entry.time, **values})


def _end(connection: Connection, table: Table, entry: Entry[Any], **match: object) -> None:
    # The sum keeps SQLite off the index on `ended`, through which it would walk every row in force.
    rows = table.update().where(table.c.ended + 0 == END).filter_by(**match)
    connection.execute(rows.values(ended=entry.position, ended_at=entry.time))


@PROJECTION.on(AccessGranted)
def _granted(connection: Connection, entry: Entry[AccessGranted]) -> None:
    event = entry.event
    terms = event.model_dump(include={"principal", "subject", "scope", "expires_at", "emergency"})
    _begin(
        connection,
        grants,
        entry,
        id=event.grant,
        read="read" in event.actions,
        write="write" in event.actions,
        **terms,
    )


@PROJECTION.on(AccessRevoked)
def _revoked(connection: Connection, entry: Entry[AccessRevoked]) -> None:
    _end(connection, grants, entry, id=entry.event.grant)


@PROJECTION.on(RoleAssigned)
def _assigned(connection: Connection, entry: Entry[RoleAssigned]) -> None:
    _begin(connection, roles, entry, principal=entry.event.principal, role=entry.event.role)


@PROJECTION.on(RoleRemoved)
def _removed(connection: Connection, entry: Entry[RoleRemoved]) -> None:
    _end(connection, roles, entry, principal=entry.event.principal, role=entry.event.role)


@PROJECTION.on(SubjectRestricted)
def _restricted(connection: Connection, entry: Entry[SubjectRestricted]) -> None:
    _begin(connection, restrictions, entry, id=entry.event.restriction, subject=entry.event.subject)


@PROJECTION.on(RestrictionLifted)
def _lifted(connection: Connection, entry: Entry[RestrictionLifted]) -> None:
    _end(connection, restrictions, entry, id=entry.event.restriction)


@PROJECTION.on(HoldPlaced)
def _placed(connection: Connection, entry: Entry[HoldPlaced]) -> None:
    event = entry.event
    terms = event.model_dump(include={"subject", "ground", "scope", "review_on"})
    _begin(connection, holds, entry, id=event.hold, records=" ".join(event.records), **terms)


@PROJECTION.on(HoldReleased)
def _released(connection: Connection, entry: Entry[HoldReleased]) -> None:
    _end(connection, holds, entry, id=entry.event.hold)
