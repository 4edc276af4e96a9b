"""Restoring a store from a backup, or adopting an old copy that was put back in its place."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout
from pydantic import BaseModel, ConfigDict

from attestmem import assembly
from attestmem.audit.folder import as_path
from attestmem.config import Config, load_config
from attestmem.ledger import signing
from attestmem.ledger.anchor import Anchor
from attestmem.ledger.clock import Clock, system_clock
from attestmem.ledger.database import postgres_engine
from attestmem.ledger.errors import AttestmemError, InvalidInput, StoreError, StoreLocked
from attestmem.ledger.events.log import LogRestored
from attestmem.locking import LOCKS, StoreLock, holder
from attestmem.retention import backups, installing, staging
from attestmem.retention.installing import Site

if TYPE_CHECKING:
    from attestmem.recall.models import Models

Folder = str | os.PathLike[str]


class Restored(BaseModel):
    model_config = ConfigDict(frozen=True)

    position: int
    """Where the log records the restore, as `verify` reports it."""
    origin: str
    repeated: int
    """How many events of the anchor's journal were repeated."""
    holds_lost: int
    """Holds on subjects that the backup never had. Their names are unknown, so place them again."""
    anchored: bool
    verifier_key: str
    new_verifier_key: bool
    """The latest signing key was lost, so whoever checks signatures needs this one."""


def _site(folder: Path, config: Config) -> Site:
    url = config.database_url
    server = url and partial(postgres_engine, url.get_secret_value())
    return Site(folder, config.keys_dir, Anchor(config.anchor_dir), server or None)


@contextmanager
def _held(path: Path, wait: float, refusal: str) -> Iterator[None]:
    lock = FileLock(path)
    try:
        lock.acquire(timeout=wait)
    except Timeout:
        raise StoreLocked(refusal) from None
    try:
        yield
    finally:
        lock.release()


def _alone(site: Site, config: Config) -> AbstractContextManager[None]:
    site.anchor.create()
    return _held(
        site.anchor.folder / "restoring.lock", config.lock_wait_seconds, "the store is being restored"
    )


def settle(folder: Path, config: Config) -> None:
    """Before a store is opened: finish a restore that was killed, or clear away what it had staged."""
    site = _site(folder, config)
    if site.unsettled():
        with _alone(site, config):
            installing.settle(site)


def _path(name: str, given: Folder) -> Path:
    return as_path(given, name).absolute()


def _halves(backup: Folder | None, keys: Folder | None) -> tuple[Path | None, Path | None]:
    ledger = keys_found = None
    if backup is not None:
        path = _path("backup", backup)
        if (ledger := backups.locate(path, "ledger")) is None:
            raise InvalidInput(f"there is no backup of a ledger in {path}")
        keys_found = backups.locate(path, "keys")
    if keys is not None and (keys_found := backups.locate(path := _path("keys", keys), "keys")) is None:
        raise InvalidInput(f"there is no backup of keys in {path}")
    return ledger, keys_found


def _put_in_place(site: Site, config: Config, order: staging.Order, clock: Clock) -> None:
    folder, master_key = site.folder, assembly.master_key(config)
    with ExitStack() as held:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if site.server is None:
            try:
                held.callback(StoreLock(folder, config.lock_wait_seconds).release)
            except StoreLocked:
                raise StoreLocked(
                    f"process {holder(folder).get('pid')} has the store open. Stop it before a restore"
                ) from None
        for claim in (folder / LOCKS).glob("index-*"):
            refusal = "another process has the store open. Stop every node before a restore"
            held.enter_context(_held(claim, config.lock_wait_seconds, refusal))
        held.enter_context(_alone(site, config))
        if installing.settle(site) and order.ledger is None and order.keys is None:
            return
        if site.anchor.installing.exists() and not (order.ledger and order.keys):
            raise StoreError(
                "a restore was interrupted, and what it had staged is not here. Run it again where it "
                "began, or name a backup with its keys"
            )
        # An earlier mark must not stand beside a new stage, which is not yet verified.
        site.anchor.installing.unlink(missing_ok=True)
        try:
            installing.discard(site)
            staging.stage(site, order, master_key, clock)
            installing.decide(site)
            assembly.write_config(folder)
        finally:
            installing.settle(site)


def restore(
    path: Folder,
    backup: Folder | None = None,
    *,
    keys: Folder | None = None,
    without_anchor: bool = False,
    replace: bool = False,
    clock: Clock = system_clock,
    models: "Models | None" = None,
    **settings: Any,
) -> Restored:
    """Restore the store at `path`, which no process may have open, and repeat what the anchor has journaled.

    With no `backup`, the ledger in place is adopted. The keys are those in `keys`, else those in the
    backup, else the store's own. `replace` allows writes that the backup lacks to be lost.
    """
    from attestmem.runtime import Runtime

    folder = _path("path", path)
    config = load_config(folder, settings)
    site, order = _site(folder, config), staging.Order(*_halves(backup, keys), replace=replace)
    if backup is None and not assembly.is_store(folder):
        raise InvalidInput(f"there is no store at {folder}. Name one with --store, or name a backup")
    if site.anchor.checkpoint() is None and not without_anchor and not site.anchor.installing.exists():
        raise StoreError(
            f"there is no anchor in {site.anchor.folder}, so erasures and revocations since the backup would "
            "be undone. Put it there or set ATTESTMEM_ANCHOR_DIR; if it is lost, add --without-anchor"
        )
    try:
        _put_in_place(site, config, order, clock)
    except OSError as error:
        raise StoreError(f"the restore failed: {error}") from None
    try:
        runtime = Runtime(folder, create=False, clock=clock, models=models, settings=settings)
    except AttestmemError as error:
        error.args = (f"the store is restored, but cannot be opened yet: {error}",)
        raise
    try:
        runtime.eraser.finish()
        with runtime.store.reading() as reading:
            (*_, entry) = reading.ledger.entries(reading.connection, types=[LogRestored])
            key = signing.identity(reading.ledger, reading.connection).signer.key
    finally:
        runtime.close()
    event = entry.event
    return Restored(
        position=entry.position,
        origin=event.origin,
        repeated=event.replayed,
        holds_lost=event.holds_lost,
        anchored=event.abandoned_checkpoint is not None,
        verifier_key=str(key),
        new_verifier_key=key.name == event.origin,
    )
