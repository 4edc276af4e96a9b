"""Restoring a store from a backup, or adopting an old copy that was put back in its place."""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from attestmem.audit.folder import as_path
from attestmem.config.store import Config, load_config
from attestmem.ledger import signing, volumes
from attestmem.ledger.clock import Clock, system_clock
from attestmem.ledger.errors import AttestmemError, InvalidInput, StoreError, StoreLocked
from attestmem.ledger.events.log import LogRestored
from attestmem.ledger.files import durable
from attestmem.ledger.frozen import Frozen
from attestmem.models.inference import Models
from attestmem.recovery.backup import installation, stage
from attestmem.recovery.backup.backup import locate
from attestmem.recovery.backup.installation import Site
from attestmem.runtime import assembly, claims
from attestmem.runtime.lifetime import Runtime
from attestmem.runtime.lock import LOCKS, StoreLock, holder
from attestmem.runtime.site import locked, restoring_alone, site_of

Folder = str | os.PathLike[str]


class Restored(Frozen):
    """Where the restored log goes on, and what the restore repeated or lost."""

    position: int
    """Where the log records the restore, as `verify` reports it."""
    origin: str
    repeated: int
    """How many events of the anchor's journal were repeated."""
    holds_lost: int
    """Holds that will not reach lost data once it is back, since they name its ids or a name that is lost."""
    restrictions_lost: int = 0
    """Likewise, restrictions and objections."""
    anchored: bool
    verifier_key: str
    new_verifier_key: bool
    """The latest signing key was lost, so whoever checks signatures needs this one."""


def _path(name: str, given: Folder) -> Path:
    return as_path(given, name).absolute()


def _halves(backup: Folder | None, keys: Folder | None) -> tuple[Path | None, Path | None]:
    ledger = keys_found = None
    if backup is not None:
        path = _path("backup", backup)
        if (ledger := locate(path, "ledger")) is None:
            raise InvalidInput(f"there is no backup of a ledger in {path}")
        keys_found = locate(path, "keys")
    if keys is not None and (keys_found := locate(path := _path("keys", keys), "keys")) is None:
        raise InvalidInput(f"there is no backup of keys in {path}")
    return ledger, keys_found


def _put_in_place(site: Site, config: Config, order: stage.Order, clock: Clock) -> None:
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
            held.enter_context(locked(claim, config.lock_wait_seconds, refusal))
        claims.require_free(folder, [site.keys, site.anchor.folder])
        held.enter_context(restoring_alone(site, config))
        if installation.settle(site) and order.ledger is None and order.keys is None:
            return
        if site.anchor.installing.exists() and not (order.ledger and order.keys):
            raise StoreError(
                "a restore was interrupted, and what it had staged is not here. Run it again where it "
                "began, or name a backup with its keys"
            )
        # An earlier mark must not stand beside a new stage, which is not yet verified.
        site.anchor.installing.unlink(missing_ok=True)
        try:
            installation.discard(site)
            stage.stage(site, order, master_key, assembly.timekeeper(config, clock))
            claims.hand_over(folder, [site.keys, site.anchor.folder])
            installation.decide(site)
            assembly.write_config(folder, config)
        finally:
            installation.settle(site)


def restore(
    path: Folder,
    backup: Folder | None = None,
    *,
    keys: Folder | None = None,
    without_anchor: bool = False,
    replace: bool = False,
    clock: Clock = system_clock,
    models: Models | None = None,
    **settings: Any,
) -> Restored:
    """Restore the store at `path`, which no process may have open, and repeat what the anchor has journaled.

    With no `backup`, the ledger in place is adopted. The keys are those in `keys`, else those in the
    backup, else the store's own. `replace` allows writes that the backup lacks to be lost.
    Retention then destroys nothing until `maintenance.confirm_restore` is called.
    """
    durable.require_posix()
    folder = _path("path", path)
    config = load_config(folder, settings)
    site, order = (
        site_of(folder, config),
        stage.Order(*_halves(backup, keys), replace=replace, without_anchor=without_anchor),
    )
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
        raise volumes.shortage(error, folder) or StoreError(f"the restore failed: {error}") from None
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
        restrictions_lost=event.restrictions_lost,
        anchored=event.abandoned_checkpoint is not None,
        verifier_key=str(key),
        new_verifier_key=key.name == event.origin,
    )
