"""Copying a log between databases, and keys between folders."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from sqlalchemy import Connection, insert, select, tuple_

from attestmem.ledger import migrations
from attestmem.ledger.files import durable
from attestmem.ledger.files.vault import ROOT_FILE, Vault
from attestmem.ledger.storage.database import Database, sqlite_engine
from attestmem.ledger.storage.prepared import Prepared
from attestmem.ledger.storage.schema import bodies, events, subtrees

LOG_TABLES = (events, bodies, subtrees)

_PAGE = 1000


def copy_log(source: Connection, target: Connection) -> None:
    """The projections stay behind, since they are replayed."""
    for table in LOG_TABLES:
        key, names, add = list(table.primary_key), table.columns.keys(), Prepared(insert(table))
        page = first = select(table).order_by(*key).limit(_PAGE)
        while rows := source.execute(page).all():
            add.run_each(target, (dict(zip(names, row, strict=True)) for row in rows))
            page = first.where(tuple_(*key) > tuple(getattr(rows[-1], column.name) for column in key))


def save_log(source: Connection, path: Path) -> None:
    """Write the log as a new SQLite ledger."""
    path.touch(mode=0o600, exist_ok=False)
    database = Database(sqlite_engine(path))
    try:
        with database.reading() as target:
            # A write-ahead log would hold the whole copy a second time, and grows slower as it grows.
            target.exec_driver_sql("PRAGMA journal_mode=DELETE")
        with database.writing() as target:
            migrations.upgrade(target)
            copy_log(source, target)
    finally:
        database.close()


def copy_keys(source: Path, target: Path) -> None:
    """Make the vault in `target` the same as that in `source`. It can be repeated after a crash."""
    for folder in (target, target / "slots", target / "directory"):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    names = {path.relative_to(source) for path in Vault.stored_files(source)[:-1]}
    for path in Vault.stored_files(target)[:-1]:
        if path.relative_to(target) not in names:
            durable.overwrite(path)
    for name in sorted(names):
        durable.overwrite(target / name, (source / name).read_bytes())
    durable.sync(target / "slots")
    durable.sync(target / "directory")
    durable.replace(target / ROOT_FILE, (source / ROOT_FILE).read_bytes())


def shred(key_folders: Iterable[Path]) -> None:
    """Remove copies of a vault, overwriting the keys first."""
    for folder in key_folders:
        if folder.exists():
            for path in filter(Path.exists, Vault.stored_files(folder)):
                durable.overwrite(path)
            shutil.rmtree(folder)
