"""Connections to PostgreSQL that give up on a server that has gone silent, and never repeat a password.

A fixed time limit cannot tell a long statement from a dead connection, and TCP keepalives are answered
by a frozen server or a proxy. So when a statement has had no reply for a while, a second connection asks
the server whether it is still at work on it.
"""

import re
import secrets
import time
from collections.abc import Callable
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen
from psycopg.conninfo import make_conninfo
from psycopg.errors import ConnectionTimeout
from psycopg.pq import PGconn, Ping
from sqlalchemy import URL, Engine, create_engine, event
from sqlalchemy.pool import ConnectionPoolEntry

T = TypeVar("T")

PATIENCE = 2.0
REST = 2.0
"""After waiting in vain, calls fail at once for this long, so that they do not pile up."""

_CLIENT_DEFAULTS = {
    "application_name": "attestmem",
    "connect_timeout": 4,
    "client_encoding": "utf8",
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
}
# Each replaces only the server's "off", or the system's two hours. The idle limit frees the append lock
# from a stalled process before those who wait for it give up, and keepalives free a vanished host's locks.
_SESSION_DEFAULTS = """
SELECT set_config(name, wanted, false) FROM (VALUES
    ('synchronous_commit', 'off', 'on'),
    ('idle_in_transaction_session_timeout', '0', '20s'),
    ('lock_timeout', '0', '30s'),
    ('tcp_keepalives_idle', '7200', '20'),
    ('tcp_keepalives_interval', '75', '5')
) AS defaults (name, off, wanted) WHERE current_setting(name) = off
"""
# A pooler makes up the process id that it tells a client, so the server is asked.
_MARK_SESSION = "SELECT pg_backend_pid(), set_config('attestmem.session', %s, false)"
_SEARCH_PATH = re.compile(r"(?<!\S)(?:-c\s*|--)search[_-]path=((?:\\.|\S)*)")
_AT_WORK = """
SELECT 1 FROM pg_stat_activity
WHERE pid = %s AND state NOT LIKE 'idle%%' AND coalesce(wait_event_type, '') <> 'Client'
"""


class _WatchedConnection(psycopg.Connection[Any]):
    at_work: Callable[[], bool]

    def wait(self, gen: PQGen[T], *args: Any, **kwargs: Any) -> T:
        return super().wait(self._watched(gen), *args, **kwargs)

    def _watched(self, steps: PQGen[T]) -> PQGen[T]:
        try:
            wanted = next(steps)
            heard, abandoned = time.monotonic(), False
            while True:
                if ready := (yield wanted):
                    heard, abandoned = time.monotonic(), False
                elif abandoned:
                    self.pgconn.finish()
                    raise psycopg.OperationalError("PostgreSQL has stopped answering")
                elif time.monotonic() - heard > PATIENCE:
                    # It is given up only on the next round, since the reply may have come meanwhile.
                    abandoned = not self.at_work()
                    heard = time.monotonic()
                wanted = steps.send(ready)
        except StopIteration as finished:
            result: T = finished.value
            return result


class _Server:
    def __init__(self, url: URL) -> None:
        self._passwords = [str(each) for each in (url.password, url.query.get("password")) if each]
        self._resting_until = 0.0

    def _dial(self, parameters: dict[str, Any]) -> _WatchedConnection:
        if time.monotonic() < self._resting_until:
            raise ConnectionTimeout("PostgreSQL has stopped answering")
        try:
            connection = _WatchedConnection.connect(**{**parameters, "autocommit": True})
        except psycopg.Error as error:
            problem, timed_out = str(error), isinstance(error, ConnectionTimeout)
        else:
            connection.at_work = lambda: False
            return connection
        for password in self._passwords:
            problem = re.sub(rf"(?<!\w){re.escape(password)}(?!\w)", "***", problem)
        if timed_out:
            self._resting_until = time.monotonic() + REST
            raise ConnectionTimeout(problem)
        raise psycopg.OperationalError(problem)

    def _at_work(self, parameters: dict[str, Any], backend: int) -> bool:
        try:
            second = self._dial(parameters)
        except ConnectionTimeout:
            return False
        except psycopg.Error:
            # A server that refuses another connection, as a full one does, is busy and not gone.
            address = make_conninfo(**{name: each for name, each in parameters.items() if name != "context"})
            return PGconn.ping(address.encode()) == Ping.OK
        try:
            with second:
                return second.execute(_AT_WORK, [backend]).fetchone() is not None
        except psycopg.Error:
            return False

    def connect(self, parameters: dict[str, Any], session: str) -> _WatchedConnection:
        # A pooler refuses `options`, so the schema is chosen after connecting.
        options = parameters.get("options", "")
        paths, others = _SEARCH_PATH.findall(options), _SEARCH_PATH.sub("", options).strip()
        parameters = {**_CLIENT_DEFAULTS, **parameters, "options": others or None}
        connection = self._dial(parameters)
        try:
            ((backend, _),) = connection.execute(_MARK_SESSION, [session])
            connection.at_work = lambda: self._at_work(parameters, backend)
            connection.execute(_SESSION_DEFAULTS)
            if paths:
                unescaped = re.sub(r"\\(.)", r"\1", paths[-1])
                connection.execute("SELECT set_config('search_path', %s, false)", [unescaped])
        except BaseException:
            connection.close()
            raise
        return connection


def engine_for(url: URL) -> Engine:
    engine = create_engine(
        url.set(drivername="postgresql+psycopg"),
        isolation_level="AUTOCOMMIT",
        hide_parameters=True,
        pool_size=8,
        max_overflow=-1,
        pool_pre_ping=True,
        pool_use_lifo=True,
        use_native_hstore=False,
    )
    server = _Server(url)

    @event.listens_for(engine, "do_connect")
    def connect(_: object, record: ConnectionPoolEntry, _args: object, parameters: dict[str, Any]) -> object:
        record.info["session"] = secrets.token_hex(8)
        return server.connect(parameters, record.info["session"])

    return engine
