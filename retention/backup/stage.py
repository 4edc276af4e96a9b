"""Making a restored store ready beside the present one, which stays as it is until all is verified."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from sqlalchemy import Connection, func, select

from attestmem.ledger import journal, migrations, signing, tree
from attestmem.ledger.clock import Clock
from attestmem.ledger.custody.master_key import MasterKey
from attestmem.ledger.errors import (
    IntegrityError,
    InvalidInput,
    KeyMissing,
    MasterKeyError,
    ServiceUnavailable,
    StoreError,
)
from attestmem.ledger.events.log import LogRestored, SigningKeyRotated
from attestmem.ledger.events.records import MemoryCorrected, MemoryWritten
from attestmem.ledger.files import durable
from attestmem.ledger.files.anchor import Anchor
from attestmem.ledger.files.vault import ROOT_FILE, Vault
from attestmem.ledger.journal import Journaled
from attestmem.ledger.log import Ledger
from attestmem.ledger.proofs.checkpoints import Checkpoint
from attestmem.ledger.storage.database import Database, sqlite_engine
from attestmem.ledger.storage.schema import REVISION, events
from attestmem.ledger.verification import check_events
from attestmem.projections import fold
from attestmem.projections.folds.catalogue import PROJECTIONS
from attestmem.projections.session import EpochCache, Writing
from attestmem.retention.backup import backup, copies, replay
from attestmem.retention.backup.backup import LEDGER_FILE, Manifest
from attestmem.retention.backup.installation import Site
from attestmem.retention.backup.stock import Stock, take_stock


@dataclass(frozen=True)
class Order:
    """What to restore. The store's own ledger, or its own keys, stand in for a half that is not named."""

    ledger: Path | None
    keys: Path | None
    replace: bool


@dataclass
class _Present:
    """What the ledger that is being replaced can still tell."""

    lines: list[journal.Line] = field(default_factory=list)
    current: bool = False
    writes_lost: int = 0


def _hash(connection: Connection, position: int) -> bytes | None:
    found: bytes | None = connection.scalar(select(events.c.hash).where(events.c.position == position))
    return found


def _own_vault(site: Site, order: Order, master_key: MasterKey) -> Vault | None:
    if not Vault.exists(site.keys):
        if order.keys is None:
            raise InvalidInput(
                f"there are no keys in {site.keys}. Name a backup that has them, or add --keys"
            )
        return None
    try:
        return Vault(site.keys, master_key)
    except MasterKeyError:
        # With nothing to show whose keys these are, they may be all that another store has.
        if order.keys is None or not (order.replace or site.anchor.marks().store):
            raise
        return None


def _stage_keys(
    site: Site, order: Order, master_key: MasterKey, own: Vault | None, store: str | None
) -> Vault:
    stores = {store, site.anchor.marks().store, own and own.id}
    if order.keys and (order.keys / backup.MANIFEST).exists():
        stores.add(backup.checked(order.keys, "keys").store)
    elif order.keys:
        stores.add(Vault(order.keys, master_key).id)
    if len(stores - {None, ""}) > 1:
        raise StoreError(
            "the ledger, the keys and the anchor are not all of one store. Restore another store's backup "
            "into a folder of its own"
        )
    if own is None and order.keys:
        Vault(order.keys, master_key)
    copies.copy_keys(order.keys or site.keys, site.staged_keys)
    if own:
        # The root key never changes, so a backup from before the master key was rotated needs no old one.
        durable.replace(site.staged_keys / ROOT_FILE, (site.keys / ROOT_FILE).read_bytes())
    return Vault(site.staged_keys, master_key)


def _stage_log(site: Site, order: Order) -> None:
    file = site.stage / LEDGER_FILE
    if order.ledger:
        file.touch(mode=0o600)
        shutil.copyfile(order.ledger / LEDGER_FILE, file)
        return
    try:
        if engine := site.engine():
            with closing(Database(engine)) as database, database.reading() as connection:
                if migrations.current_revision(connection) is not None:
                    return copies.save_log(connection, file)
    except ServiceUnavailable as error:
        raise ServiceUnavailable(
            f"{error}. If it is damaged, name a backup: `attestmem restore BACKUP`"
        ) from None
    raise InvalidInput("there is no ledger here to adopt. Name a backup: `attestmem restore BACKUP`")


def _require_signed(ledger: Ledger, connection: Connection, manifest: Manifest) -> None:
    signed = Checkpoint.open(manifest.checkpoint, signing.keys_of(signing.history(ledger, connection)))
    size = ledger.size(connection)
    if size != signed.size or tree.root(connection, size) != signed.root:
        raise IntegrityError("the backup's ledger is not the one that its checkpoint signed")


def _present(site: Site, order: Order, staged: Ledger, copy: Connection) -> _Present:
    present = _Present()
    if (engine := site.engine()) is None:
        return present
    ledger = Ledger(engine, staged.vault, site.anchor, staged.clock)
    with closing(ledger.database), ExitStack() as reading:
        # A server that is down would fail the restore after the point of no return.
        if site.server:
            with ledger.reading() as connection:
                migrations.current_revision(connection)
        reading.enter_context(suppress(IntegrityError, ServiceUnavailable))
        connection = reading.enter_context(ledger.reading())
        if (first := _hash(connection, 0)) is None:
            return present
        if first != _hash(copy, 0):
            if not order.replace:
                raise StoreError("another store's ledger is in this one's place. To replace it, add --yes")
            return present
        checkpoint, size = signing.anchored(ledger, connection), ledger.size(connection)
        low, high = 0, size
        while low < high:
            middle = (low + high) // 2
            low, high = (
                (middle + 1, high) if _hash(connection, middle) == _hash(copy, middle) else (low, middle)
            )
        writes = events.c.type.in_([MemoryWritten.__name__, MemoryCorrected.__name__])
        present.writes_lost = (
            connection.scalar(select(func.count()).where(writes, events.c.position >= low)) or 0
        )
        present.lines = journal.lines(ledger, connection, checkpoint.size if checkpoint else 0, size)
        present.current = checkpoint is not None
    return present


def _journaled(ledger: Ledger, connection: Connection, checkpoint: str | None) -> int:
    """The position from which this log is ahead of the anchor, or else its size."""
    if checkpoint is None:
        return 0
    seen, size = signing.claimed(checkpoint), ledger.size(connection)
    return seen.size if seen.size < size and tree.root(connection, seen.size) == seen.root else size


def _pending(lines: Sequence[Journaled], connection: Connection) -> list[Journaled]:
    """The events that this log has neither logged, nor repeated at a restore of its own."""
    pending: list[Journaled] = []
    for each in lines:
        if _hash(connection, each.entry.position) != each.entry.hash:
            pending.append(each)
        elif isinstance(each.entry.event, LogRestored):
            pending.clear()
    return pending


def _sort_keys(ledger: Ledger, own: Vault | None, stock: Stock, signer: int, used: int) -> int:
    """Leave only the keys that the log needs. One of the lost history would outlive its subject's erasure."""
    vault = ledger.vault
    size = vault.skip_past(max([used, own.size() if own else 0, signer, *stock.needed]))
    if own and own.key(signer):
        vault.take(signer, own)
    kept = (stock.needed - stock.gone) | {signer}
    vault.destroy([slot for slot in vault.occupied() if slot not in kept])
    vault.directory.remove_where(lambda slot: slot not in kept)
    return size


@contextmanager
def _checking() -> Iterator[None]:
    try:
        yield
    except (IntegrityError, ServiceUnavailable) as error:
        hint = ". Use the key backup that was made with this ledger" if isinstance(error, KeyMissing) else ""
        raise IntegrityError(
            f"nothing was restored, since the check failed: {error}{hint}", getattr(error, "position", None)
        ) from None


def stage(site: Site, order: Order, master_key: MasterKey, clock: Clock) -> None:
    anchor = site.anchor
    abandoned = anchor.checkpoint()
    manifest = backup.checked(order.ledger, "ledger") if order.ledger else None
    own = _own_vault(site, order, master_key)
    lines = [journal.parse(line) for line in anchor.journal()]
    site.stage.mkdir(mode=0o700)
    _stage_log(site, order)
    vault = _stage_keys(site, order, master_key, own, manifest.store if manifest else None)
    staged_anchor = Anchor(site.stage / "anchor")
    staged_anchor.create()
    staged_anchor.tombstones = anchor.tombstones
    ledger = Ledger(sqlite_engine(site.stage / LEDGER_FILE), vault, staged_anchor, clock)
    with closing(ledger.database):
        with _checking(), ledger.database.writing() as connection:
            if migrations.current_revision(connection) != REVISION:
                migrations.upgrade(connection)
            if manifest:
                _require_signed(ledger, connection, manifest)
        with ledger.reading() as connection:
            present = _present(site, order, ledger, connection)
        _require_wanted(order, present)
        with _checking():
            _replay(site, ledger, own, [*lines, *map(journal.parse, present.lines)], abandoned)


def _require_wanted(order: Order, present: _Present) -> None:
    if present.current and order.ledger is None and order.keys is None:
        raise InvalidInput(
            "the ledger is not behind its anchor, so there is no old copy to adopt. To go back to a backup, "
            "name it: `attestmem restore BACKUP`"
        )
    if present.writes_lost and not order.replace:
        raise InvalidInput(
            f"the store's ledger has {present.writes_lost:,} writes and corrections that this backup lacks, "
            "and they would be lost for good. To go ahead, add --yes"
        )


def _replay(
    site: Site, ledger: Ledger, own: Vault | None, lines: Sequence[Journaled], abandoned: str | None
) -> None:
    with ledger.reading() as connection:
        size = ledger.size(connection)
        ahead = map(
            journal.parse, journal.lines(ledger, connection, _journaled(ledger, connection, abandoned), size)
        )
        lines = list({each.entry.hash: each for each in (*lines, *ahead)}.values())
        pending = _pending(lines, connection)
        stock = take_stock(ledger, connection, lines, blind=abandoned is None)
        signers = [each.entry.event for each in pending]
        latest = [
            *signing.history(ledger, connection),
            *(each for each in signers if isinstance(each, SigningKeyRotated | LogRestored)),
        ][-1]
    slots_used = _sort_keys(ledger, own, stock, latest.slot, site.anchor.marks().slots)
    fold.catch_up(PROJECTIONS, ledger, afresh=True)
    with ledger.writing(partial(fold.fold, PROJECTIONS)) as transaction:
        writing = Writing(transaction, EpochCache())
        plan = replay.plan(writing, pending, stock)
        replay.begin_origin(writing, pending, plan, abandoned, slots_used)
        position = transaction.size - 1
        replay.repeat(writing, plan)
        replay.complete(writing, pending, stock)
        fold.advance(transaction.connection, transaction.size)
    with ledger.reading() as connection:
        end = ledger.size(connection)
        check_events(ledger, connection, end)
        # The repeats stay out of the journal, which has their originals.
        kept = [*(each.line for each in lines), *journal.lines(ledger, connection, position, position + 1)]
        note = signing.sign_checkpoint(ledger, connection, end)
    ledger.anchor.advance(note, kept, ledger.vault.id, ledger.vault.size())
