"""Statements of the hot paths. On SQLite they are compiled once and go straight to the driver.

SQLAlchemy's work for each execution is several times SQLite's own for a lookup by key, and a write or a
recall makes some twenty of them. On PostgreSQL the round trip dominates, so nothing is bypassed there.
Only integers, text and bytes may pass through: no column type or default is applied.
"""

import json
import sqlite3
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


class Prepared:
    def __init__(self, statement: "Select[*tuple[Any, ...]] | Insert | Update | Delete") -> None:
        self._statement = statement
        self._compiled: dict[tuple[str, ...], tuple[str, Mapping[str, Any]]] = {}
        columns = statement.selected_columns.keys() if isinstance(statement, Select) else []
        self._row: Any = namedtuple("Row", columns, rename=True)  # type: ignore[misc]

    def _sql(self, names: tuple[str, ...]) -> tuple[str, Mapping[str, Any]]:
        """The text for these parameters, and the values that the statement itself holds."""
        if (found := self._compiled.get(names)) is None:
            compiled = self._statement.compile(
                dialect=sqlite.dialect(paramstyle="named"), column_keys=list(names)
            )
            constants = {name: value for name, value in compiled.params.items() if name not in names}
            self._compiled[names] = found = str(compiled), constants
        return found

    def _on_sqlite(self, connection: Connection, values: dict[str, Any]) -> list[Any]:
        sql, constants = self._sql(tuple(values))
        for name, value in values.items():
            if type(value) is list:
                values[name] = json.dumps(value)
        driver: Any = connection.connection.dbapi_connection
        try:
            rows: list[Any] = driver.execute(sql, {**constants, **values} if constants else values).fetchall()
        except sqlite3.Error as error:
            raise OperationalError(None, None, error) from None
        return rows

    def tuples(self, connection: Connection, /, **values: Any) -> Sequence[Any]:
        if connection.dialect.name == "sqlite":
            return self._on_sqlite(connection, values)
        return connection.execute(self._statement, values).all()

    def rows(self, connection: Connection, /, **values: Any) -> list[Any]:
        """Rows whose columns can be read by name."""
        return list(map(self._row._make, self.tuples(connection, **values)))

    def first(self, connection: Connection, /, **values: Any) -> Any:
        return next(iter(self.rows(connection, **values)), None)

    def scalar(self, connection: Connection, /, **values: Any) -> Any:
        found = self.tuples(connection, **values)
        return found[0][0] if found else None

    def run(self, connection: Connection, /, **values: Any) -> None:
        if connection.dialect.name == "sqlite":
            self._on_sqlite(connection, values)
        else:
            connection.execute(self._statement, values)

    def run_each(self, connection: Connection, rows: Iterable[dict[str, Any]]) -> None:
        if connection.dialect.name == "sqlite":
            for values in rows:
                self._on_sqlite(connection, values)
        elif many := list(rows):
            connection.execute(self._statement, many)
