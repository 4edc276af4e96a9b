"""A backup: the ledger and the keys at one position, in two folders, each with a manifest written last."""

import hashlib
import shutil
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from attestmem.ledger import journal, signing, volumes
from attestmem.ledger.clock import from_micros
from attestmem.ledger.envelope import FORMAT, require_known_format
from attestmem.ledger.errors import IntegrityError, InvalidInput, StoreError
from attestmem.ledger.events.upkeep import TombstonesRecorded
from attestmem.ledger.files import durable
from attestmem.ledger.files.vault import Vault
from attestmem.ledger.frozen import Frozen
from attestmem.ledger.log import Ledger
from attestmem.ledger.storage.database import sqlite_engine
from attestmem.ledger.verification import check_events
from attestmem.recovery.backup import copies

LEDGER, KEYS, MANIFEST, LEDGER_FILE = "ledger", "keys", "backup.json", "ledger.db"

Holds = Literal["ledger", "keys"]


class Backup(Frozen):
    """Where the two halves were written, on the machine that holds the store."""

    ledger: str
    keys: str
    events: int
    made_at: datetime
    checkpoint: str


class Manifest(BaseModel):
    format: int = FORMAT
    holds: Holds
    store: str
    made_at: datetime
    checkpoint: str
    files: dict[str, str]
    """SHA-256, by relative path. They show damage; the checkpoint and the seals show tampering."""


def _digests(folder: Path, holds: Holds) -> dict[str, str]:
    digests = {}
    for path in Vault.stored_files(folder) if holds == "keys" else [folder / LEDGER_FILE]:
        if path.exists():
            with path.open("rb") as file:
                digests[path.relative_to(folder).as_posix()] = hashlib.file_digest(file, "sha256").hexdigest()
    return digests


def locate(path: Path, holds: Holds) -> Path | None:
    """The half of a backup that `path` is, or holds."""
    for folder in (path / holds, path):
        if Vault.exists(folder) if holds == "keys" else (folder / LEDGER_FILE).exists():
            return folder
    return None


def checked(folder: Path, holds: Holds) -> Manifest:
    try:
        manifest = Manifest.model_validate_json((folder / MANIFEST).read_bytes())
    except FileNotFoundError:
        raise InvalidInput(
            f"{folder} has no {MANIFEST}: `attestmem backup` did not write it, or did not finish"
        ) from None
    except ValidationError:
        raise IntegrityError(f"{folder / MANIFEST} is damaged") from None
    require_known_format(manifest.format)
    found = _digests(folder, holds)
    if differing := sorted({name for name, _ in found.items() ^ manifest.files.items()}):
        raise IntegrityError(f"the backup is damaged: {folder / differing[0]} is not as it was written")
    return manifest


def destinations(out: Path, keys_out: Path | None, own: Iterable[Path]) -> tuple[Path, Path]:
    """The folders for the ledger and the keys. `own` are the store's, where no copy of a key may lie."""
    named = [out] if keys_out is None else [out, keys_out]
    if not all(path.is_absolute() for path in named):
        raise InvalidInput("the folders of a backup must be absolute paths")
    named = [path.resolve() for path in named]
    for path in (folder.resolve() for folder in own):
        if any(each.is_relative_to(path) for each in named):
            raise InvalidInput(f"a backup must lie outside {path}, or erased keys would stay in the store")
    for path in named:
        if path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise InvalidInput(f"{path} is not an empty folder. Give each backup a new one")
    ledger, keys = named[0] / LEDGER, named[-1] / KEYS
    if keys.is_relative_to(ledger):
        raise InvalidInput("the keys must not lie inside the ledger's backup")
    return ledger, keys


def _require_anchor(ledger: Ledger) -> None:
    """A restore needs the journal and the tombstones as much as the backup."""
    with ledger.database.writing() as connection:
        recorded = ledger.latest(connection, TombstonesRecorded)
        ledger.anchor.tombstones.read(recorded.event if recorded else None)
    with ledger.anchor.lock():
        for _ in journal.read(ledger.anchor, ledger.vault):
            pass


def write(ledger: Ledger, folders: Sequence[Path]) -> Backup:
    """Writers wait while the keys are copied, and go on while the log is."""
    ledger_out, keys_out = folders
    _require_anchor(ledger)
    try:
        with ExitStack() as undo:
            ledger_out.mkdir(mode=0o700, parents=True)
            undo.callback(shutil.rmtree, ledger_out, ignore_errors=True)
            keys_out.mkdir(mode=0o700, parents=True)
            undo.callback(copies.shred, [keys_out])
            size, note = _copy(ledger, ledger_out / LEDGER_FILE, keys_out)
            # The anchor must know of every slot that a backup refers to.
            signing.advance_anchor(ledger)
            made_at = from_micros(ledger.now())
            halves: tuple[tuple[Path, Holds], ...] = ((keys_out, "keys"), (ledger_out, "ledger"))
            for folder, holds in halves:
                files = _digests(folder, holds)
                manifest = Manifest(
                    holds=holds, store=ledger.vault.id, made_at=made_at, checkpoint=note, files=files
                )
                durable.replace(folder / MANIFEST, manifest.model_dump_json(indent=1).encode() + b"\n")
                durable.sync(folder.parent)
            undo.pop_all()
    except OSError as error:
        raise volumes.shortage(error, ledger_out) or StoreError(
            f"the backup cannot be written: {error}"
        ) from None
    return Backup(ledger=str(ledger_out), keys=str(keys_out), events=size, made_at=made_at, checkpoint=note)


def _copy(ledger: Ledger, file: Path, keys_out: Path) -> tuple[int, str]:
    with ledger.database.snapshot() as snapshot:
        # A key is overwritten only after the commit that says so, and no commit falls inside this block.
        # So the copy has every key that the snapshot needs.
        with ledger.database.writing():
            size = ledger.size(snapshot)
            note = signing.sign_checkpoint(ledger, snapshot, size)
            copies.copy_keys(ledger.vault.folder, keys_out)
        copies.save_log(snapshot, file)
    # What a restore would refuse is refused now, while there is still time to mend the store.
    copy = Ledger(sqlite_engine(file), ledger.vault.copy_in(keys_out), ledger.anchor, ledger.time)
    with closing(copy.database), copy.reading() as connection:
        check_events(copy, connection, size)
    return size, note
