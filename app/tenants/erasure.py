"""Erasing a whole tenant, with a certificate that outlives it.

The certificate is signed only once the store is gone, by the store's own key. Until then that key waits in
a file of its own, wrapped with the master key, so that an erasure which was cut short can be finished.
"""

import os
import shutil
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from sqlalchemy import func, select

from attestmem.config.store import CONFIG_FILE, Config
from attestmem.ledger import signing, tree
from attestmem.ledger.clock import Clock, from_micros, system_clock
from attestmem.ledger.errors import ErasureHeld, ErasureIncomplete, IntegrityError, MasterKeyError
from attestmem.ledger.files import durable
from attestmem.ledger.files.vault import ROOT_FILE, Vault
from attestmem.ledger.proofs.notes import Signer, encode
from attestmem.ledger.sealing import new_id
from attestmem.ledger.storage import schema, schemas
from attestmem.memory import Memory
from attestmem.models.inference import Models
from attestmem.projections import fold
from attestmem.projections.index import home
from attestmem.projections.index.edge import remove_index
from attestmem.projections.tables import placement
from attestmem.projections.tables.catalogue import PROJECTIONS
from attestmem.projections.tables.record_tables import records
from attestmem.retention.erasure.certificate import Certificate
from attestmem.runtime import assembly
from attestmem.runtime.lock import LOCKS
from attestmem.runtime.site import locked
from attestmem.tenants.creation import SCHEMA_PREFIX
from attestmem.tenants.folder import (
    CERTIFICATES,
    ERASING,
    TenantFolder,
    is_suspended,
    resume,
    suspend,
    tenant_config,
)

_CONTEXT = b"attestmem signing key of an erased tenant"
_DOOMED_ROOT = f"{ROOT_FILE}.erasing"
_CHECKED = (
    "The log was verified, and no hold was in force.",
    "Every file of keys was overwritten, read back as zeros and deleted. Only the key that signs this, and a "
    "master key that was the tenant's own, were kept. They are destroyed next.",
    "The ledger and the index were deleted.",
)
_LIMITS = (
    "Freed disk blocks and file system snapshots were not checked, and can keep old keys and vectors.",
    "Backups of the tenant hold its records until the key backups among them are deleted.",
    "Copies that were given to callers or exported earlier are out of reach, and no one was notified.",
)


class _Order(BaseModel):
    """What was decided while the store could still be read."""

    statement: dict[str, Any]
    key_name: str
    wrapped_key: str


def erase(
    tenants: TenantFolder, name: str, *, clock: Clock = system_clock, models: Models | None = None
) -> tuple[Certificate, Path]:
    """Give the certificate, and the file that keeps it. Raises `ErasureHeld` if any hold is in force."""
    folder, pending = tenants.existing(name), tenants.path / ERASING / name
    with locked(tenants.own(ERASING) / "_lock", 0, "a tenant is being erased already; wait for that"):
        config = tenant_config(folder) if (folder / CONFIG_FILE).exists() else None
        if not pending.exists() or (config and Vault.exists(config.keys_dir)):
            _decide(tenants.existing(name), pending, clock, models)
        try:
            order = _Order.model_validate_json(pending.read_bytes())
        except ValidationError:
            raise IntegrityError(f"{pending} is damaged, so no certificate can be signed") from None
        file = tenants.own(CERTIFICATES) / f"{name}.{order.statement['id']}.note"
        if not file.exists():
            config = tenant_config(folder)
            seed = assembly.master_key(config).unwrap(bytes.fromhex(order.wrapped_key), _CONTEXT)
            if seed is None:
                raise MasterKeyError("the master key is not the one with which this erasure began")
            done = {**_destroy(folder, config), "completed_at": clock()}
            signed = Certificate.sign(Signer(order.key_name, seed), **order.statement, **done)
            durable.replace(file, signed.note.encode())
        _remove(folder)
        # Renamed first, since one that was half overwritten would read as damaged.
        _shred(pending.replace(pending.with_name("_finished")))
        durable.sync(tenants.path)
    return Certificate.read(file.read_text(encoding="utf-8")), file


def _decide(folder: Path, pending: Path, clock: Clock, models: Models | None) -> None:
    """Take the tenant from its servers and check it. Moving its root key aside makes the erasure final."""
    with ExitStack() as undo:
        if not is_suspended(folder):
            undo.callback(resume, folder)
        undo.callback(pending.unlink, missing_ok=True)
        suspend(folder)
        config = tenant_config(folder)
        with Memory.open(folder, create=False, clock=clock, models=models) as memory:
            if count := len(memory.retention.holds()):
                raise ErasureHeld(f"the tenant has legal holds in force ({count}), so nothing was erased")
            memory._runtime.eraser.finish()
            memory._runtime.attributor.drain(force=True)
            memory.verify()
            durable.replace(pending, _order(memory, folder.name).model_dump_json().encode())
            _clear_index(memory)
            (config.keys_dir / ROOT_FILE).replace(config.keys_dir / _DOOMED_ROOT)
            undo.pop_all()
            durable.sync(config.keys_dir)


def _order(memory: Memory, name: str) -> _Order:
    runtime, ledger, index = memory._runtime, memory._store.ledger, memory._store.index
    live = select(func.count(), func.sum(records.c.version)).where(records.c.erasure.is_(None))
    with runtime.store.reading() as reading:
        connection = reading.connection
        identity, size = signing.identity(ledger, connection), ledger.size(connection)
        count, versions = connection.execute(live).one()
        root = tree.root(connection, size)
    keys, seed = sum(1 for _ in ledger.vault.occupied()), ledger.vault.key(identity.slot)
    assert seed is not None  # The identity was just made from it.
    statement = {
        "id": new_id(),
        "origin": identity.origin,
        "ground": "request",
        "requested_at": from_micros(ledger.now()),
        "records_erased": count,
        "versions_erased": versions or 0,
        "keys_destroyed": keys,
        "keys_found_before": keys,
        "partitions_rebuilt": 0,
        "vectors_found_before": 0,
        "log_size": size,
        "log_root": encode(root),
        "checked": (f"The whole store of the tenant {name} was erased.", *_CHECKED, *index.checked),
        "limits": (*_LIMITS, *index.unchecked),
    }
    wrapped = assembly.master_key(runtime.config).wrap(seed, _CONTEXT)
    return _Order(statement=statement, key_name=identity.signer.key.name, wrapped_key=wrapped.hex())


def _clear_index(memory: Memory) -> None:
    """While the keys are there, since the names of a store's collections on a server derive from them."""
    store = memory._store
    if memory._runtime.config.qdrant_url is not None:
        store.index.clear()
        with store.reading() as reading:
            store.index.retire(reading, everywhere=True)
            partitions = [each.id for each in placement.all_partitions(reading.connection)]
            if any(store.index.contents(reading, partitions)):
                raise ErasureIncomplete("another process is filling the tenant's index. Stop it first")


def _destroy(folder: Path, config: Config) -> dict[str, int]:
    """Each step can be repeated. Gives how much was read back."""
    files = [config.keys_dir / _DOOMED_ROOT, *Vault.stored_files(config.keys_dir)]
    sizes = [_shred(file) for file in files if file.exists()]
    if not remove_index(config.index_dir, folder / LOCKS):
        raise ErasureIncomplete("another process has the tenant open. Stop it, and run `tenant erase` again")
    if config.database_url is not None:
        url = config.database_url.get_secret_value()
        if config.database_schema and config.database_schema.startswith(SCHEMA_PREFIX):
            schemas.drop(url, config.database_schema)
        else:
            folded = (table for each in PROJECTIONS for table in each.metadata.tables)
            logs = (*schema.metadata.tables, "alembic_version", fold.positions.name, home.homes.name)
            schemas.drop_tables(url, [*folded, *logs])
    for file in folder.glob(f"{assembly.LEDGER_FILE}*"):
        file.unlink()
    durable.sync(folder)
    return {"files_scanned": len(sizes), "bytes_scanned": sum(sizes)}


def _shred(file: Path) -> int:
    """Overwrite a file in place, check that, and delete it. Gives its size."""
    with file.open("r+b", buffering=0) as opened:
        size = os.fstat(opened.fileno()).st_size
        opened.write(bytes(size))
    durable.sync(file)
    if file.read_bytes() != bytes(size):
        raise ErasureIncomplete(f"{file} was overwritten, but does not read back as zeros")
    file.unlink()
    return size


def _remove(folder: Path) -> None:
    """What is left: the settings, the anchor, and a master key that was the tenant's own."""
    if (own_key := folder / "keys" / "master.key").is_file() and not own_key.is_symlink():
        _shred(own_key)
    if folder.exists():
        shutil.rmtree(folder.resolve())
    if folder.is_symlink():
        folder.unlink()
