"""Making and dropping what holds a store on PostgreSQL."""

from collections.abc import Iterable
from contextlib import closing

from attestmem.ledger.storage.database import Database, postgres_engine


def _run(url: str, statement: str, names: Iterable[str]) -> None:
    with closing(Database(postgres_engine(url))) as database, database.reading() as connection:
        quoted = map(connection.dialect.identifier_preparer.quote, names)
        connection.exec_driver_sql(statement.format(", ".join(quoted)))


def create(url: str, schema: str) -> None:
    _run(url, "CREATE SCHEMA {}", [schema])


def drop(url: str, schema: str) -> None:
    _run(url, "DROP SCHEMA IF EXISTS {} CASCADE", [schema])


def drop_tables(url: str, tables: Iterable[str]) -> None:
    """For a store in a schema that may hold other things too."""
    _run(url, "DROP TABLE IF EXISTS {}; DROP FUNCTION IF EXISTS refuse_change()", tables)
