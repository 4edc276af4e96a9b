"""The state of each erasure: held, requested, keys_destroyed, rebuilt, verified, certified."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import Column, Connection, Integer, Select, Table, Text, select

from attestmem.ledger.events.erasure import (
    ErasureCertified,
    ErasureRequested,
    ErasureResumed,
    ErasureVerified,
    KeysDestroyed,
    PartitionsRebuilt,
    RecordsSpared,
)
from attestmem.ledger.log import END, Entry
from attestmem.ledger.storage.schema import Number
from attestmem.projections.fold import Projection
from attestmem.projections.tables.names import names

PROJECTION = Projection("erasures", layout=3)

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
    # What was asked for, by which one that waits is decided again: a person, perhaps only in a scope, as
    # their records stood at the position `asked`.
    Column("about", Text),
    Column("scope", Text),
    Column("asked", Number, nullable=False),
)
# The subjects and principals whose names an erasure takes.
erased_names = Table(
    "erased_names",
    PROJECTION.metadata,
    Column("erasure", Text, primary_key=True),
    Column("handle", Text, primary_key=True, index=True),
)


# Other people's records that an erasure left, since they were inside their minimum keep time.
spared_records = Table(
    "spared_records",
    PROJECTION.metadata,
    Column("record", Text, nullable=False, index=True),
    Column("erasure", Text, nullable=False, index=True),
    Column("time", Number, nullable=False),
)


def names_taken(erasure: str) -> Select[str]:
    return select(erased_names.c.handle).where(erased_names.c.erasure == erasure)


def _take(connection: Connection, erasure: str, handles: Iterable[str | None]) -> None:
    if taken := set(handles) - {None}:
        connection.execute(erased_names.insert(), [{"erasure": erasure, "handle": each} for each in taken])


def _set(connection: Connection, entry: Entry[Any], **values: object) -> None:
    connection.execute(erasures.update().where(erasures.c.id == entry.event.erasure).values(values))


@PROJECTION.on(ErasureRequested)
def _requested(connection: Connection, entry: Entry[ErasureRequested]) -> None:
    event = entry.event
    row = {"id": event.erasure, "requested": entry.position, "requested_at": entry.time, "started": END}
    first = event.continues and connection.scalar(select(erasures.c.asked).filter_by(id=event.continues))
    row |= {"about": event.about or event.subject, "asked": first or entry.position, "state": "held"}
    connection.execute(
        erasures.insert(), row | event.model_dump(include={"subject", "ground", "by", "scope"})
    )
    _take(connection, event.erasure, (event.subject, *event.also))
    if not event.held:
        _started(connection, entry)


@PROJECTION.on(ErasureResumed)
def _resumed(connection: Connection, entry: Entry[ErasureResumed]) -> None:
    event = entry.event
    if event.names_stay or event.names is not None:
        connection.execute(erased_names.delete().filter_by(erasure=event.erasure))
        _take(connection, event.erasure, event.names or ())
    connection.execute(spared_records.delete().filter_by(erasure=event.erasure))
    _started(connection, entry)


@PROJECTION.on(RecordsSpared)
def _spared(connection: Connection, entry: Entry[RecordsSpared]) -> None:
    row = {"erasure": entry.event.erasure, "time": entry.time}
    connection.execute(spared_records.insert(), [{"record": each, **row} for each in entry.event.records])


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
