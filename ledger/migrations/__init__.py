"""Alembic migrations of the log's tables. Projections need none: they are dropped and replayed."""

import json
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection, inspect, select, text

from attestmem.ledger.envelope import require_known_format
from attestmem.ledger.errors import NewerFormat
from attestmem.ledger.storage.schema import REVISION, events


def current_revision(connection: Connection) -> str | None:
    """The database's revision, or None if it is empty. One from a later release is refused."""
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if revision is not None and not (revision.isdecimal() and int(revision) <= int(REVISION)):
        raise NewerFormat(
            f"the ledger has the newer format {revision}, and this release of attestmem reads up to "
            f"{REVISION}; upgrade attestmem. The store was left untouched"
        )
    return revision


def require_known_events(connection: Connection) -> None:
    """A later release may write newer envelopes into the same tables. Damage is left to verification."""
    head = connection.scalar(select(events.c.envelope).order_by(events.c.position.desc()).limit(1))
    with suppress(ValueError, TypeError, AttributeError):
        require_known_format(json.loads(head or b"{}").get("format"))


def upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(config, "head")
