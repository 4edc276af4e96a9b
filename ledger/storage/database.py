"""Connections to SQLite or PostgreSQL, and the append lock.

One lock orders all writers, so position order is commit order: a reader that has seen position n has
seen all before it. Threads that queue for the lock share one commit, each inside its own savepoint, and
none returns before that commit is on disk.
"""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from sqlalchemy import URL, Connection, Engine, Row, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from attestmem.ledger import volumes
from attestmem.ledger.errors import AttestmemError, IntegrityError, ServiceUnavailable, StoreError

MOST_PER_COMMIT = 64
_APPEND_LOCK = """
SELECT current_setting('attestmem.session', true),
    pg_advisory_xact_lock(hashtext('attestmem ' || current_schema()))
"""
_OPENING_LOCK = "SELECT pg_advisory_xact_lock(hashtext('attestmem opening ' || current_schema()))"
_NOT_SET_UP = ("42501", "3F000")  # Insufficient privilege; no schema to create in.

T = TypeVar("T")
AnyRow: TypeAlias = Row[*tuple[Any, ...]]


def chunks(items: Sequence[T], size: int = 500) -> Iterator[Sequence[T]]:
    """Slices short enough to be the parameters of one statement."""
    return (items[start : start + size] for start in range(0, len(items), size))


def sqlite_engine(path: Path) -> Engine:
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        isolation_level="AUTOCOMMIT",
        hide_parameters=True,
        pool_size=8,
        max_overflow=-1,
        pool_use_lifo=True,
        pool_reset_on_return=None,
        connect_args={"check_same_thread": False, "timeout": 30},
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        # The default of secure_delete differs between builds of SQLite.
        for pragma in (
            "secure_delete=ON",
            "journal_mode=WAL",
            "synchronous=FULL",
            "temp_store=MEMORY",
            "fullfsync=ON",
        ):
            connection.execute(f"PRAGMA {pragma}")

    return engine


def postgres_url(url: str) -> URL:
    with suppress(ArgumentError, ValueError):
        parsed = make_url(url)
        # With a bare @ in the password, the rest of it would be taken for the host, and shown in errors.
        misread = "@" in f"{parsed.host} {parsed.database}"
        if parsed.get_backend_name() in ("postgresql", "postgres") and not misread:
            return parsed
    raise StoreError(
        "database_url must have the form postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with %40 for an @ in "
        "the password"
    )


def postgres_engine(url: str) -> Engine:
    try:
        from attestmem.ledger.storage.postgres import engine_for
    except ImportError:
        raise StoreError("PostgreSQL needs the extra attestmem[postgres]") from None
    try:
        return engine_for(postgres_url(url))
    except ArgumentError:
        raise StoreError("the hosts and ports in database_url do not match up") from None


def damaged(file: object) -> IntegrityError:
    return IntegrityError(
        f"{file} is damaged. `attestmem restore` saves the log from it if that is whole; if not, run "
        "`attestmem restore BACKUP`"
    )


def _outage(error: DBAPIError | OSError, engine: Engine) -> AttestmemError:
    original = error.orig if isinstance(error, DBAPIError) else error
    if full := volumes.shortage(original, Path(engine.url.database or "")):
        return full
    if getattr(original, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        return damaged(engine.url.database)
    cause = str(original).partition("\n")[0]
    if getattr(original, "sqlstate", None) in _NOT_SET_UP:
        cause += ". Run `attestmem migrate --grant-to ROLE` as the role that owns the schema"
    return ServiceUnavailable(f"the ledger cannot be used: {cause}")


@contextmanager
def turn_to_open(engine: Engine) -> Iterator[Connection]:
    """Keep other processes from opening or migrating this PostgreSQL ledger meanwhile."""
    try:
        with engine.connect() as connection:
            connection.exec_driver_sql("BEGIN ISOLATION LEVEL READ COMMITTED")
            try:
                connection.exec_driver_sql(_OPENING_LOCK)
                yield connection
            finally:
                with suppress(DBAPIError):
                    if not connection.invalidated:
                        connection.exec_driver_sql("ROLLBACK")
    except DBAPIError as error:
        raise _outage(error, engine) from None


@dataclass
class _Commit:
    connection: Connection
    writers: int = 0
    done: threading.Event = field(default_factory=threading.Event)
    durable: bool = False
    failure: AttestmemError | None = None


class Database:
    def __init__(self, engine: Engine, before_commit: Callable[[], None] = lambda: None) -> None:
        self.engine = engine
        self.shared = engine.dialect.name != "sqlite"
        self.on_lock: Callable[[Connection], None] = lambda _: None
        """Runs each time the append lock is taken, and may refuse the commit by raising."""
        self._before_commit = before_commit
        self._turned_away: tuple[float, AttestmemError] = (0.0, AttestmemError())
        self._lock = threading.Lock()
        self._queue: set[int] = set()
        self._holder: int | None = None
        self._open: _Commit | None = None
        self._closed = False

    def _connect(self) -> Connection:
        if self._closed:
            raise StoreError("the store is closed")
        return self.engine.connect()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A connection on which each statement sees all that was committed before it."""
        try:
            with self._connect() as connection:
                yield connection
        except DBAPIError as error:
            raise _outage(error, self.engine) from None

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """Hold the append lock. The block's writes are durable when it ends, and undone if it raises."""
        thread, arrived = threading.get_ident(), time.monotonic()
        if self._holder == thread:
            raise RuntimeError("this thread already holds the append lock")
        try:
            self._queue.add(thread)
            self._lock.acquire()
        except BaseException:
            self._queue.discard(thread)
            # The last writer may have left its commit for this thread to finish.
            with self._lock:
                self._finish()
            raise
        self._queue.discard(thread)
        self._holder = thread
        try:
            commit = self._join(arrived)
            try:
                yield commit.connection
            except BaseException:
                self._undo(commit)
                raise
            commit.writers += 1
        except (DBAPIError, OSError) as error:
            raise _outage(error, self.engine) from None
        finally:
            try:
                if self._open and not (self._queue and 0 < self._open.writers < MOST_PER_COMMIT):
                    self._finish()
            finally:
                self._holder = None
                self._lock.release()
        commit.done.wait()
        if not commit.durable:
            raise copy(commit.failure) or ServiceUnavailable(
                "the ledger cannot be used: a shared commit was given up"
            )

    def _join(self, arrived: float) -> _Commit:
        if self._open is not None:
            self._open.connection.exec_driver_sql("SAVEPOINT writer")
            return self._open
        # Threads that queued behind a failed wait share its failure, or the last would wait for them all.
        if arrived < self._turned_away[0]:
            raise copy(self._turned_away[1])
        try:
            self._open = commit = _Commit(self._connect())
            if self.shared:
                commit.connection.exec_driver_sql("BEGIN ISOLATION LEVEL READ COMMITTED")
                # Another client's session may have another store's schema.
                if (
                    commit.connection.exec_driver_sql(_APPEND_LOCK).scalar()
                    != commit.connection.info["session"]
                ):
                    raise StoreError("the pooler in front of PostgreSQL must be in session mode")
            else:
                commit.connection.exec_driver_sql("BEGIN IMMEDIATE")
        except DBAPIError as error:
            self._turned_away = (time.monotonic(), _outage(error, self.engine))
            raise
        self.on_lock(commit.connection)
        return commit

    def _undo(self, commit: _Commit) -> None:
        writers, commit.writers = commit.writers, 0
        if writers and not commit.connection.invalidated:
            with suppress(DBAPIError):
                commit.connection.exec_driver_sql("ROLLBACK TO SAVEPOINT writer")
                commit.writers = writers

    def _finish(self) -> None:
        commit, self._open = self._open, None
        if commit is None:
            return
        try:
            if commit.writers and not commit.connection.invalidated:
                self._before_commit()
                if self.shared:
                    # PostgreSQL answers COMMIT in a failed transaction with a silent rollback.
                    commit.connection.exec_driver_sql("SELECT 1")
                commit.connection.exec_driver_sql("COMMIT")
                commit.durable = True
        except (DBAPIError, OSError) as error:
            commit.failure = _outage(error, self.engine)
        finally:
            commit.done.set()
            if not commit.durable and not commit.connection.invalidated:
                try:
                    commit.connection.exec_driver_sql("ROLLBACK")
                except DBAPIError:
                    commit.connection.invalidate()
            commit.connection.close()

    def is_whole(self) -> bool:
        """Whether SQLite finds its file sound. A server checks its own pages."""
        try:
            with self.reading() as connection:
                return self.shared or connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar() == "ok"
        except IntegrityError:
            return False

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """A connection on which every statement sees the database as the first one did."""
        with self.reading() as connection:
            connection.exec_driver_sql(
                "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY" if self.shared else "BEGIN"
            )
            try:
                yield connection
            finally:
                connection.exec_driver_sql("ROLLBACK")

    def close(self) -> None:
        self._closed = True
        self.engine.dispose()
