"""An operator's work on the database, which needs neither the keys nor an open store."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from sqlalchemy import Connection

from attestmem.config.store import Config
from attestmem.ledger import migrations
from attestmem.ledger.errors import InvalidInput
from attestmem.ledger.storage import privileges
from attestmem.ledger.storage.database import Database, postgres_engine, sqlite_engine, turn_to_open
from attestmem.ledger.storage.schema import REVISION
from attestmem.projections import fold
from attestmem.projections.index import home
from attestmem.projections.tables.catalogue import PROJECTIONS
from attestmem.runtime.assembly import LEDGER_FILE
from attestmem.runtime.lock import StoreLock


@contextmanager
def _writing(folder: Path, config: Config) -> Iterator[Connection]:
    with ExitStack() as held:
        if config.database_url is not None:
            database = Database(postgres_engine(config.database_url.get_secret_value()))
            held.callback(database.close)
            held.enter_context(turn_to_open(database.engine))
        elif (folder / LEDGER_FILE).exists():
            held.callback(StoreLock(folder, config.lock_wait_seconds).release)
            database = Database(sqlite_engine(folder / LEDGER_FILE))
            held.callback(database.close)
        else:
            raise InvalidInput(f"there is no store at {folder}, and no database_url is set")
        connection = held.enter_context(database.writing())
        if migrations.current_revision(connection) is not None:
            migrations.require_known_events(connection)
        yield connection


def migrate(folder: Path, config: Config, grant_to: str | None = None) -> str:
    """Bring the log's tables up to date and grant the application's role, all or nothing."""
    if grant_to is not None and config.database_url is None:
        raise InvalidInput("only a ledger on PostgreSQL has roles; set database_url")
    with _writing(folder, config) as connection:
        if migrations.current_revision(connection) != REVISION:
            migrations.upgrade(connection)
        if grant_to is not None:
            tables = [fold.positions.name, *(name for each in PROJECTIONS for name in each.metadata.tables)]
            privileges.grant(connection, grant_to, tables)
            privileges.share(connection, grant_to, home.homes.name)
    return REVISION


def forget_index(folder: Path, config: Config) -> str | None:
    """Record that the index is no longer where it was. Gives that place in words, if one was known."""
    with _writing(folder, config) as connection:
        return home.forget(connection)
