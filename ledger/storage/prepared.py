"""Statements of the hot paths, which are compiled once and go straight to the driver.

SQLAlchemy's work for each execution is several times SQLite's own for a lookup by key, and as much as a round
trip to PostgreSQL. A write or a recall makes some twenty of them.
Only integers, text and bytes may pass through: no column type or default is applied.
"""

import json
from collections import namedtuple
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import Boolean, ColumnElement, Connection, Delete, Insert, Select, Update, bindparam
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import OperationalError
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement


class _Among(FunctionElement[bool]):
    type = Boolean()
    inherit_cache = True


@compiles(_Among)
def _among_array(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(clause, **options) for clause in element.clauses)
    return f"{column} = ANY({values})"


@compiles(_Among, "sqlite")
def _among_json(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(clause, **options) for clause in element.clauses)
    return f"{column} IN (SELECT value FROM json_each({values}))"


def among(column: ColumnElement[Any], name: str) -> ColumnElement[bool]:
    """Whether the column is in the list passed as `name`. It is one parameter, of any length."""
    return _Among(column, bindparam(name)).as_comparison(1, 2)


def _failure(connection: Connection, error: Any) -> OperationalError:
    """What SQLAlchemy would raise. As there, a connection that is broken is never used again."""
    if connection.dialect.is_disconnect(error, connection.connection, None):
        connection.invalidate(error)
    return OperationalError(None, None, error)


class Prepared:
    def __init__(self, statement: "Select[*tuple[Any, ...]] | Insert | Update | Delete") -> None:
        self._statement = statement
        self._compiled: dict[tuple[str, ...], tuple[str, Mapping[str, Any]]] = {}
        self._reads = bool(isinstance(statement, Select) or statement.exported_columns)
        columns = statement.selected_columns.keys() if isinstance(statement, Select) else []
        self._row: Any = namedtuple("Row", columns, rename=True)  # type: ignore[misc]

    def _bound(self, connection: Connection, values: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        """The text for these parameters, and their values with those that the statement itself holds."""
        dialect = connection.dialect
        if (found := self._compiled.get(key := (dialect.name, *values))) is None:
            compiled = self._statement.compile(
                dialect=sqlite.dialect(paramstyle="named") if dialect.name == "sqlite" else dialect,
                column_keys=list(values),
            )
            own = {name: value for name, value in compiled.params.items() if name not in values}
            self._compiled[key] = found = str(compiled), own
        if dialect.name == "sqlite":
            for name, value in values.items():
                if type(value) is list:
                    values[name] = json.dumps(value)
        sql, constants = found
        return sql, {**constants, **values} if constants else values

    def tuples(self, connection: Connection, /, **values: Any) -> Sequence[Any]:
        driver: Any = connection.connection.dbapi_connection
        try:
            cursor = driver.execute(*self._bound(connection, values))
            rows: list[Any] = cursor.fetchall() if self._reads else []
        except connection.dialect.loaded_dbapi.Error as error:
            raise _failure(connection, error) from None
        return rows

    def rows(self, connection: Connection, /, **values: Any) -> list[Any]:
        """Rows whose columns can be read by name."""
        return list(map(self._row._make, self.tuples(connection, **values)))

    def first(self, connection: Connection, /, **values: Any) -> Any:
        return next(iter(self.rows(connection, **values)), None)

    def scalar(self, connection: Connection, /, **values: Any) -> Any:
        found = self.tuples(connection, **values)
        return found[0][0] if found else None

    def run(self, connection: Connection, /, **values: Any) -> None:
        self.tuples(connection, **values)

    def run_each(self, connection: Connection, rows: Iterable[dict[str, Any]]) -> None:
        """The rows must have the same names."""
        if bound := [self._bound(connection, values) for values in rows]:
            driver: Any = connection.connection.dbapi_connection
            try:
                # A batch costs PostgreSQL's driver more than a single statement does.
                if len(bound) == 1:
                    driver.execute(*bound[0])
                else:
                    driver.cursor().executemany(bound[0][0], [values for _, values in bound])
            except connection.dialect.loaded_dbapi.Error as error:
                raise _failure(connection, error) from None
