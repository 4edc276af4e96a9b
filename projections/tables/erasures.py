"""The state of each erasure: held, requested, keys_destroyed, rebuilt, verified, certified."""

from typing import Any

from sqlalchemy import Column, Connection, Integer, Select, Table, Text, select

from attestmem.ledger.events.erasure import (
    ErasureCertified,
    ErasureRequested,
    ErasureResumed,
    ErasureVerified,
    KeysDestroyed,
    PartitionsRebuilt,
)
from attestmem.ledger.log import END, Entry
from attestmem.ledger.storage.schema import Number
from attestmem.projections.fold import Projection
from attestmem.projections.tables.names import names

PROJECTION = Projection("erasures", layout=2)

UNDER_WAY = ("requested", "keys_destroyed", "rebuilt", "verified")

erasures = Table(
    "erasures",
    PROJECTION.metadata,
    Column("id", Text, primary_key=True),
    Column("subject", Text),
    Column("ground", Text, nullable=False),
    Column("by", Text, nullable=False),
    Column("state", Text, nullable=False, index=True),
    Column("requested", Number, nullable=False),
    Column("requested_at", Number, nullable=False),
    # The position from which no hold kept it back.
    Column("started", Number, nullable=False, index=True),
    Column("records", Integer),
    Column("certified", Number),
    Column("certified_at", Number),
)
# The subjects and principals whose names an erasure takes.
erased_names = Table(
    "erased_names",
    PROJECTION.metadata,
    Column("erasure", Text, primary_key=True),
    Column("handle", Text, primary_key=True, index=True),
)


def names_taken(erasure: str) -> Select[str]:
    return select(erased_names.c.handle).where(erased_names.c.erasure == erasure)


def _set(connection: Connection, entry: Entry[Any], **values: object) -> None:
    connection.execute(erasures.update().where(erasures.c.id == entry.event.erasure).values(values))


@PROJECTION.on(ErasureRequested)
def _requested(connection: Connection, entry: Entry[ErasureRequested]) -> None:
    event = entry.event
    row = {"id": event.erasure, "requested": entry.position, "requested_at": entry.time, "started": END}
    connection.execute(
        erasures.insert(), {**row, **event.model_dump(include={"subject", "ground", "by"}), "state": "held"}
    )
    if taken := {event.subject, *event.also} - {None}:
        connection.execute(
            erased_names.insert(), [{"erasure": event.erasure, "handle": each} for each in taken]
        )
    if not event.held:
        _started(connection, entry)


@PROJECTION.on(ErasureResumed)
def _resumed(connection: Connection, entry: Entry[ErasureResumed]) -> None:
    if entry.event.names_stay:
        connection.execute(erased_names.delete().filter_by(erasure=entry.event.erasure))
    _started(connection, entry)


def _started(connection: Connection, entry: Entry[Any]) -> None:
    _set(connection, entry, state="requested", started=entry.position)
    taken = names.c.handle.in_(names_taken(entry.event.erasure))
    unclaimed = names.update().where(taken, names.c.erasure.is_(None))
    connection.execute(unclaimed.values(erasure=entry.event.erasure))


@PROJECTION.on(KeysDestroyed)
def _destroyed(connection: Connection, entry: Entry[KeysDestroyed]) -> None:
    _set(connection, entry, state="keys_destroyed")


@PROJECTION.on(PartitionsRebuilt)
def _rebuilt(connection: Connection, entry: Entry[PartitionsRebuilt]) -> None:
    _set(connection, entry, state="rebuilt", records=entry.event.records)


@PROJECTION.on(ErasureVerified)
def _verified(connection: Connection, entry: Entry[ErasureVerified]) -> None:
    _set(connection, entry, state="verified")


@PROJECTION.on(ErasureCertified)
def _certified(connection: Connection, entry: Entry[ErasureCertified]) -> None:
    _set(connection, entry, state="certified", certified=entry.position, certified_at=entry.time)
