"""One sweep at a time. The system takes the lease back from a holder that dies, so it needs no timeout."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from filelock import FileLock, Timeout
from sqlalchemy.exc import DBAPIError

from attestmem.ledger.log import Ledger

# Bound to a transaction, so that it also holds behind a connection pooler.
_TRY = "SELECT pg_try_advisory_xact_lock(hashtext('attestmem sweep ' || current_schema()))"


@contextmanager
def lease(ledger: Ledger) -> Iterator[bool]:
    """Whether it was free. It only spares double work: each step checks again under the append lock."""
    if not ledger.database.shared:
        with ExitStack() as stack:
            try:
                stack.enter_context(FileLock(ledger.anchor.folder / "sweeping.lock", timeout=0))
                free = True
            except Timeout:
                free = False
            yield free
        return
    with ledger.reading() as connection:
        connection.exec_driver_sql("BEGIN ISOLATION LEVEL READ COMMITTED")
        try:
            # This transaction is idle for as long as the sweep runs.
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
            yield bool(connection.exec_driver_sql(_TRY).scalar())
        finally:
            try:
                connection.exec_driver_sql("ROLLBACK")
            except DBAPIError:
                connection.invalidate()
