"""Putting a staged restore in place of the store. Each step can be repeated, so a crash only delays it."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Engine

from attestmem.ledger import migrations
from attestmem.ledger.errors import StoreError
from attestmem.ledger.files import durable
from attestmem.ledger.files.anchor import Anchor
from attestmem.ledger.storage.database import Database, sqlite_engine
from attestmem.projections import fold
from attestmem.recovery.backup import copies
from attestmem.recovery.backup.backup import LEDGER_FILE

_STAGE = "restoring"


@dataclass(frozen=True)
class Site:
    """Where a store's parts lie. `server` connects to its PostgreSQL, if the ledger is there."""

    folder: Path
    keys: Path
    anchor: Anchor
    server: Callable[[], Engine] | None

    @property
    def stage(self) -> Path:
        return self.folder / _STAGE

    @property
    def staged_keys(self) -> Path:
        """Keys never leave the volume that is meant for them."""
        return self.keys / _STAGE

    @property
    def staged_anchor(self) -> Anchor:
        return Anchor(self.stage / "anchor", names=self.staged_keys / "names")

    def engine(self) -> Engine | None:
        if self.server:
            return self.server()
        return sqlite_engine(self.folder / LEDGER_FILE) if (self.folder / LEDGER_FILE).exists() else None

    def unsettled(self) -> bool:
        return self.anchor.installing.exists() or self.stage.exists() or self.staged_keys.exists()

    def decided(self) -> bool:
        return self.anchor.installing.exists() and self.stage.exists() and self.staged_keys.exists()


def discard(site: Site) -> None:
    copies.shred([site.staged_anchor.names, site.staged_keys])
    if site.stage.exists():
        shutil.rmtree(site.stage)


def _move_to_server(staged: Path, server: Engine) -> None:
    source, target = Database(sqlite_engine(staged)), Database(server)
    try:
        with source.reading() as log, target.writing() as connection:
            migrations.upgrade(connection)
            connection.exec_driver_sql("ALTER TABLE events DISABLE TRIGGER USER")
            connection.exec_driver_sql(f"TRUNCATE {', '.join(table.name for table in copies.LOG_TABLES)}")
            connection.exec_driver_sql("ALTER TABLE events ENABLE TRIGGER USER")
            copies.copy_log(log, connection)
            fold.positions.drop(connection, checkfirst=True)
    finally:
        source.close()
        target.close()
    staged.unlink()


def _move_ledger(site: Site) -> None:
    staged = site.stage / LEDGER_FILE
    if not staged.exists():
        return
    if site.server:
        _move_to_server(staged, site.server())
    else:
        # A write-ahead log of the old file would be applied to the new one.
        for suffix in ("-wal", "-shm", "-journal"):
            (site.folder / f"{LEDGER_FILE}{suffix}").unlink(missing_ok=True)
        durable.sync(site.folder)
        staged.replace(site.folder / LEDGER_FILE)
        durable.sync(site.folder)
    durable.sync(site.stage)


def decide(site: Site) -> None:
    """The point of no return: from here on, whoever opens the store finishes the restore."""
    if (site.stage / f"{LEDGER_FILE}-wal").exists():
        raise StoreError("the restored ledger could not be closed; nothing was changed")
    for path in (site.stage / LEDGER_FILE, site.stage, site.folder, site.keys):
        durable.sync(path)
    durable.replace(site.anchor.installing, b"")


def settle(site: Site) -> bool:
    """Finish a restore that was decided, or clear away one that was not. Says whether one was finished."""
    if decided := site.decided():
        _move_ledger(site)
        copies.copy_keys(site.staged_keys, site.keys)
        site.anchor.take_over(site.staged_anchor)
        site.anchor.installing.unlink()
        durable.sync(site.anchor.folder)
    # With the mark still there, the stage is another node's.
    if not site.anchor.installing.exists():
        discard(site)
    return decided
