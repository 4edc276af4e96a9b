"""Which ledger a folder of keys, or an anchor, belongs to. A second one would destroy the first's keys.

Each folder holds a note of its own place and of its ledger's. A note that names another place came with a
copy or a move of the folder, and binds no one.
"""

import json
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from sqlalchemy import select

from attestmem.ledger import signing
from attestmem.ledger.errors import StoreError
from attestmem.ledger.files import durable
from attestmem.ledger.log import Ledger
from attestmem.ledger.storage.schema import events
from attestmem.recovery.backup.backup import LEDGER_FILE

CLAIM_FILE = "ledger.json"

# These outlast a new host name, a failover and a renaming, and differ in a copy.
_ON_SERVER = (
    "SELECT oid || '/' || 'events'::regclass::oid FROM pg_database WHERE datname = current_database()"
)


def _claimant(folder: Path) -> str:
    """Where no note says, the ledger that lies beside the folder, if any does."""
    with suppress(ValueError, TypeError, KeyError):
        note = json.loads(durable.read(folder / CLAIM_FILE))
        if note["folder"] == str(folder):
            return str(note["ledger"])
    return str(folder.parent / LEDGER_FILE)


def _is_another_copy(other: Path, own: Path, first: bytes | None) -> bool:
    """Whether the file is still there, is not this ledger's, and has not given way to another store's."""
    if not other.is_absolute() or not other.exists() or (own.exists() and own.samefile(other)):
        return False
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"{other.as_uri()}?mode=ro", uri=True)) as database:
        return (
            first is None
            or (first,) == database.execute("SELECT hash FROM events WHERE position = 0").fetchone()
        )
    return True


def _refusal(folder: Path, claimant: str) -> StoreError:
    return StoreError(
        f"{folder} belongs to another ledger ({claimant}), of which this one is a copy. Give the copy "
        "keys and an anchor of its own. If that ledger is no longer wanted, remove it and "
        f"{folder / CLAIM_FILE}"
    )


def require_free(store: Path, folders: list[Path]) -> None:
    """Before a restore into `store`."""
    for folder in map(Path.resolve, folders):
        if _is_another_copy(Path(claimant := _claimant(folder)), store / LEDGER_FILE, None):
            raise _refusal(folder, claimant)


def _note(folder: Path, ledger: str) -> bytes:
    return json.dumps({"folder": str(folder), "ledger": ledger}).encode()


def hand_over(store: Path, folders: list[Path]) -> None:
    """For a restore into `store`, which may move the ledger to another database."""
    for folder in map(Path.resolve, folders):
        durable.replace(folder / CLAIM_FILE, _note(folder, str((store / LEDGER_FILE).resolve())))


def due(store: Path, ledger: Ledger) -> dict[Path, bytes]:
    """Refuse a ledger whose folders are another's. Gives the notes to write once it has been opened."""
    own, notes = store / LEDGER_FILE, {}
    with ledger.reading() as connection:
        first = connection.scalar(select(events.c.hash).where(events.c.position == 0))
        shared = ledger.database.shared
        name = (
            f"PostgreSQL {connection.exec_driver_sql(_ON_SERVER).scalar()}" if shared else str(own.resolve())
        )
    for folder in (ledger.vault.folder.resolve(), ledger.anchor.folder.resolve()):
        claimant = _claimant(folder)
        on_server = claimant.startswith("PostgreSQL ")
        if claimant != name and on_server:
            with ledger.reading() as connection:
                signing.anchored(ledger, connection)  # One that a restore has left behind is told so.
        if claimant != name and (on_server or _is_another_copy(Path(claimant), own, first)):
            raise _refusal(folder, claimant)
        note = _note(folder, name)
        if durable.read(folder / CLAIM_FILE) != note:
            notes[folder / CLAIM_FILE] = note
    return notes
