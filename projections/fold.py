"""Projections: tables that are a fold over the log, each with the position that it has reached.

They are folded in the commit that appends the events. One that is behind catches up on opening; if one
is missing or has another layout, all are dropped and replayed, so they need no migrations.
"""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from typing import Any, TypeVar

from sqlalchemy import (
    Column,
    Connection,
    Index,
    Integer,
    MetaData,
    NullPool,
    Table,
    Text,
    bindparam,
    create_engine,
    inspect,
    select,
)

from attestmem.ledger.events import Event
from attestmem.ledger.log import Entry, Ledger, altered
from attestmem.ledger.storage.prepared import Prepared
from attestmem.ledger.storage.schema import Number

FoldStep = Callable[[Connection, Entry[Any]], None]
H = TypeVar("H", bound=FoldStep)

_own = MetaData()
positions = Table(
    "projection_positions",
    _own,
    Column("name", Text, primary_key=True),
    Column("layout", Integer, nullable=False),
    Column("position", Number, nullable=False),
    Column("epoch", Text, nullable=False),
)
_ADVANCE = Prepared(positions.update().values(position=bindparam("size")))
_NEW_EPOCH = Prepared(positions.update().values(epoch=bindparam("token")))
_EPOCH = Prepared(select(positions.c.epoch).limit(1))
_REPLAY_CACHE_KIB = 48 << 10
# A database with an empty name lies in a temporary file, which goes with its connection.
_SCRATCH = create_engine("sqlite://", creator=lambda: sqlite3.connect(""), poolclass=NullPool)


class Projection:
    """Raise `layout` whenever the tables or the fold change."""

    def __init__(self, name: str, layout: int) -> None:
        self.name, self.layout = name, layout
        self.metadata = MetaData()
        self.handlers: dict[type[Event], FoldStep] = {}

    def on(self, *kinds: type[Event]) -> Callable[[H], H]:
        def register(handler: H) -> H:
            self.handlers.update(dict.fromkeys(kinds, handler))
            return handler

        return register


def index_where_set(first: Column[Any], *rest: Column[Any]) -> Index:
    """An index over the rows in which `first` is not null, which costs the other rows nothing."""
    where = first.is_not(None)
    return Index(
        f"{first.table.name}_by_{first.name}", first, *rest, sqlite_where=where, postgresql_where=where
    )


def epoch(connection: Connection) -> str:
    """A token that changes whenever access, a setting or the layout of the index does."""
    token: str = _EPOCH.scalar(connection)
    return token


def new_epoch(connection: Connection, entry: Entry[Any]) -> None:
    _NEW_EPOCH.run(connection, token=entry.hash.hex())


def advance(connection: Connection, size: int) -> None:
    _ADVANCE.run(connection, size=size)


def fold(projections: Sequence[Projection], connection: Connection, entry: Entry[Any]) -> None:
    for projection in projections:
        if handler := projection.handlers.get(type(entry.event)):
            handler(connection, entry)
    if entry.event.governs:
        new_epoch(connection, entry)


def _reached(projections: Sequence[Projection], connection: Connection) -> dict[str, int] | None:
    """Each projection's position, or None if they must all be replayed."""
    wanted = {positions.name, *(name for projection in projections for name in projection.metadata.tables)}
    if not wanted <= set(inspect(connection).get_table_names()):
        return None
    rows = connection.execute(select(positions)).all()
    if {(row.name, row.layout) for row in rows} != {(each.name, each.layout) for each in projections}:
        return None
    return {row.name: row.position for row in rows}


def _every(ledger: Ledger, connection: Connection, start: int, end: int) -> Iterator[Entry[Event]]:
    """Like `Ledger.entries`, but a gap in the log raises."""
    for position, opened in zip_longest(range(start, end), ledger.opened_events(connection, start, end)):
        if opened is None or opened.envelope.position != position:
            raise altered(f"event {position} is missing", position)
        if entry := opened.entry():
            yield entry


def _digests(projections: Sequence[Projection], connection: Connection) -> dict[str, int]:
    """By table, a number that depends on its rows but not on their order.

    A table that is filled from sealed parts, and that a replay leaves empty, is left out.
    """
    return {
        name: sum(
            hash(repr(tuple(row)))
            for row in connection.execute(select(table).execution_options(yield_per=1000))
        )
        for projection in projections
        for name, table in projection.metadata.tables.items()
        if not table.info.get("from_sealed_parts")
    }


@contextmanager
def _roomy(connection: Connection) -> Iterator[None]:
    """A replay fills indexes in random order, and with SQLite's usual cache writes each page many times."""
    if connection.dialect.name != "sqlite":
        yield
        return
    usual = connection.exec_driver_sql("PRAGMA cache_size").scalar_one()
    connection.exec_driver_sql(f"PRAGMA cache_size=-{_REPLAY_CACHE_KIB}")
    try:
        yield
    finally:
        connection.exec_driver_sql(f"PRAGMA cache_size={usual}")


def differing(projections: Sequence[Projection], ledger: Ledger) -> set[str]:
    """The tables that do not hold what a replay gives. It replays into a temporary file."""
    with ledger.database.snapshot() as connection:
        size, held = ledger.size(connection), _digests(projections, connection)
    with _SCRATCH.connect() as scratch, _roomy(scratch), ledger.reading() as connection:
        for metadata in (_own, *(projection.metadata for projection in projections)):
            metadata.create_all(scratch, checkfirst=False)
        for entry in _every(ledger, connection, 0, size):
            fold(projections, scratch, entry)
        return {name for name, digest in _digests(projections, scratch).items() if digest != held[name]}


def catch_up(projections: Sequence[Projection], ledger: Ledger, *, afresh: bool = False) -> int:
    """Bring every projection to the end of the log, in one commit. Gives the number of events replayed."""
    with ledger.database.writing() as connection, _roomy(connection):
        size = ledger.size(connection)
        reached = _reached(projections, connection)
        if afresh or reached is None or max(reached.values()) > size:
            existing = set(inspect(connection).get_table_names())
            for metadata in (_own, *(projection.metadata for projection in projections)):
                # SQLite keeps in memory all that it drops, but not what it deletes.
                for name in existing.intersection(metadata.tables):
                    connection.execute(metadata.tables[name].delete())
                # Dropping a table would block the other processes, which go on reading the old rows.
                if reached is None or not ledger.database.shared:
                    metadata.drop_all(connection)
                    metadata.create_all(connection)
            rows = [
                {"name": each.name, "layout": each.layout, "position": 0, "epoch": ""} for each in projections
            ]
            connection.execute(positions.insert(), rows)
            reached = {projection.name: 0 for projection in projections}
        start = min(reached.values())
        if start < size:
            for entry in _every(ledger, connection, start, size):
                fold(
                    [each for each in projections if reached[each.name] <= entry.position], connection, entry
                )
            advance(connection, size)
        return size - start
