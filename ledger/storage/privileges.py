"""What the application's PostgreSQL role may do: append to the log, and keep projections of its own."""

from collections.abc import Iterable

from sqlalchemy import Connection, text

from attestmem.ledger.errors import InvalidInput

# Bodies are deleted when their key is destroyed. Verification notices any that no event accounts for.
_GRANTED = {
    "alembic_version": "SELECT",
    "events": "SELECT, INSERT",
    "subtrees": "SELECT, INSERT",
    "bodies": "SELECT, INSERT, DELETE",
}
_POWERS = text("""
SELECT CASE
    WHEN bool_or(r.rolsuper) THEN 'is a superuser'
    WHEN bool_or(r.rolcreaterole) THEN 'can create roles'
    WHEN bool_or(r.rolname IN ('pg_execute_server_program', 'pg_write_server_files'))
        THEN 'can write the files of the server'
    WHEN bool_or(r.oid = c.relowner) THEN 'owns the log'
    WHEN bool_or(r.oid = n.nspowner) THEN 'owns the schema'
    WHEN bool_or(r.oid = d.datdba) THEN 'owns the database'
    WHEN bool_or(has_table_privilege(r.oid, c.oid, 'UPDATE, DELETE, TRUNCATE, TRIGGER'))
        THEN 'may change events'
END
FROM pg_roles r, pg_database d, pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE pg_has_role(CAST(:role AS name), r.oid, 'MEMBER')
    AND d.datname = current_database() AND c.oid = CAST('events' AS regclass)
""")
_ROLE = text("SELECT quote_ident(rolname) FROM pg_roles WHERE rolname = CAST(:role AS text)")
_OTHERS_TABLES = text("""
SELECT quote_ident(tablename) FROM pg_tables
WHERE schemaname = current_schema() AND tablename = ANY(:names) AND tableowner <> :role
""")


def _run(connection: Connection, statement: str) -> None:
    connection.exec_driver_sql(statement.replace("%", "%%"))


def grant(connection: Connection, role: str, disposable: Iterable[str]) -> None:
    """Give `role` what a node needs, in the caller's transaction, unless it could alter the log anyway.

    A replay drops and makes the `disposable` tables, so the role must own them. Those that it does not
    own are handed to it where that is allowed. Otherwise they are dropped, and it makes them anew.
    """
    quoted = connection.scalar(_ROLE, {"role": role}) if role.isprintable() else None
    if quoted is None:
        raise InvalidInput(f"PostgreSQL has no role {role!r}. Make it first with CREATE ROLE ... LOGIN")
    schema = connection.scalar(text("SELECT quote_ident(current_schema())"))
    _run(connection, f"GRANT USAGE, CREATE ON SCHEMA {schema} TO {quoted}")
    owner = connection.scalar(text("SELECT current_user"))
    for table, privileges in _GRANTED.items() if role != owner else ():
        _run(connection, f"REVOKE ALL ON {table} FROM {quoted}")
        _run(connection, f"GRANT {privileges} ON {table} TO {quoted}")
    if power := connection.scalar(_POWERS, {"role": role}):
        raise InvalidInput(
            f"the role {role!r} {power}, itself or through another role, so it could alter the log. Make "
            "a plain role for the application"
        )
    may_create = text("SELECT has_schema_privilege(CAST(:role AS name), current_schema(), 'CREATE')")
    # A GRANT by a role that may not give it is only a warning.
    if not connection.scalar(may_create, {"role": role}):
        raise InvalidInput(f"the role {owner!r} does not own the schema {schema}, so it cannot grant its use")
    may_give = connection.scalar(text("SELECT pg_has_role(CAST(:role AS name), 'USAGE')"), {"role": role})
    for table in connection.scalars(_OTHERS_TABLES, {"names": list(disposable), "role": role}).all():
        _run(connection, f"ALTER TABLE {table} OWNER TO {quoted}" if may_give else f"DROP TABLE {table}")


def share(connection: Connection, role: str, table: str) -> None:
    """Let `role` read and write the rows of a table that is neither the log's nor disposable."""
    quoted = connection.scalar(_ROLE, {"role": role})
    for name in connection.scalars(_OTHERS_TABLES, {"names": [table], "role": role}).all():
        _run(connection, f"GRANT SELECT, INSERT, DELETE ON {name} TO {quoted}")
