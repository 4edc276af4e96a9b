"""Making a restored store ready beside the present one, which stays as it is until all is verified."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from sqlalchemy import Connection, func, select

from attestmem.ledger import journal, migrations, signing, tree
from attestmem.ledger.clock import format_micros
from attestmem.ledger.custody.master_key import MasterKey
from attestmem.ledger.errors import (
    ClockError,
    DiskFull,
    IntegrityError,
    InvalidInput,
    KeyMissing,
    MasterKeyError,
    ServiceUnavailable,
    StoreError,
)
from attestmem.ledger.events.log import LogRestored, SigningKeyRotated
from attestmem.ledger.events.records import MemoryCorrected, MemoryWritten
from attestmem.ledger.events.upkeep import TombstonesRecorded
from attestmem.ledger.files import durable
from attestmem.ledger.files.anchor import Anchor, Marks
from attestmem.ledger.files.vault import ROOT_FILE, Vault
from attestmem.ledger.journal import Journaled
from attestmem.ledger.log import Ledger
from attestmem.ledger.proofs.checkpoints import Checkpoint
from attestmem.ledger.storage.database import Database, sqlite_engine
from attestmem.ledger.storage.schema import REVISION, events
from attestmem.ledger.timekeeper import Timekeeper
from attestmem.ledger.verification import check_events
from attestmem.projections import fold, tombstones
from attestmem.projections.session import EpochCache, Writing
from attestmem.projections.tables import directory
from attestmem.projections.tables.catalogue import PROJECTIONS
from attestmem.recovery.backup import backup, copies, lost_names, replay
from attestmem.recovery.backup.backup import LEDGER_FILE, Manifest
from attestmem.recovery.backup.installation import Site
from attestmem.recovery.backup.stock import Stock, take_stock
from attestmem.retention.notices import rescue


@dataclass(frozen=True)
class Order:
    """What to restore. The store's own ledger, or its own keys, stand in for a half that is not named."""

    ledger: Path | None
    keys: Path | None
    replace: bool
    without_anchor: bool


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
        if order.keys is None or not (order.replace or site.anchor.store()):
            raise
        return None


def _stage_keys(
    site: Site, order: Order, master_key: MasterKey, own: Vault | None, store: str | None
) -> Vault:
    stores = {store, site.anchor.store(), own and own.id}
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
    except DiskFull:
        raise
    except (ServiceUnavailable, IntegrityError) as error:
        raise type(error)(f"{error}. If it is damaged, name a backup: `attestmem restore BACKUP`") from None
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
    ledger = Ledger(engine, staged.vault, site.anchor, staged.time)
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
        present.current = (
            checkpoint is not None and site.anchor.checkpoint() is not None and ledger.database.is_whole()
        )
        present.lines += journal.left_out(ledger, connection, low)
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
        vault.put_back(signer, own.wrapped(signer))
    kept = (stock.needed - stock.gone) | {signer}
    vault.destroy([slot for slot in vault.occupied() if slot not in kept])
    return size


@contextmanager
def _checking() -> Iterator[None]:
    try:
        yield
    except DiskFull:
        raise
    except (IntegrityError, ServiceUnavailable) as error:
        hint = ". Use the key backup that was made with this ledger" if isinstance(error, KeyMissing) else ""
        raise IntegrityError(
            f"nothing was restored, since the check failed: {error}{hint}", getattr(error, "position", None)
        ) from None


def stage(site: Site, order: Order, master_key: MasterKey, time: Timekeeper) -> None:
    anchor = site.anchor
    manifest = backup.checked(order.ledger, "ledger") if order.ledger else None
    own = _own_vault(site, order, master_key)
    site.stage.mkdir(mode=0o700)
    _stage_log(site, order)
    vault = _stage_keys(site, order, master_key, own, manifest.store if manifest else None)
    marks, lines = anchor.marks(vault), list(journal.read(anchor, vault))
    _require_time(time, marks)
    staged_anchor = site.staged_anchor
    staged_anchor.create()
    staged_anchor.tombstones = anchor.tombstones
    ledger = Ledger(sqlite_engine(site.stage / LEDGER_FILE), vault, staged_anchor, time)
    with closing(ledger.database):
        with _checking(), ledger.database.writing() as connection:
            if migrations.current_revision(connection) != REVISION:
                migrations.upgrade(connection)
            if manifest:
                _require_signed(ledger, connection, manifest)
        with ledger.reading() as connection:
            present = _present(site, order, ledger, connection)
            abandoned = _last_checkpoint(ledger, connection, anchor, marks, present)
        _require_wanted(order, present)
        with _checking():
            lines += map(journal.parse, present.lines)
            _replay(order, ledger, own, anchor.name_keys(vault), lines, abandoned, marks.slots)


def _require_time(time: Timekeeper, marks: Marks) -> None:
    """A backup may be of any age, so the clock is held against the anchor, and else believed."""
    reading = time.read()
    if marks.time and reading - marks.time > time.longest_gap:
        raise ClockError(
            f"the clock says {format_micros(reading)[:10]}, but the store was last used on "
            f"{format_micros(marks.time)[:10]}. Set the clock right or, if it is right, raise max_idle_days "
            "for the restore"
        )
    time.confirm(reading)


def _last_checkpoint(
    ledger: Ledger, connection: Connection, anchor: Anchor, marks: Marks, present: _Present
) -> str | None:
    """The last that the anchor saw, if the journal reaches it."""
    note, marked = anchor.checkpoint(), marks.checkpoint
    if (
        note
        and marked
        and note != marked
        and not present.current
        and signing.is_own(ledger, connection, note)
    ):
        seen, journaled = signing.claimed(note), signing.claimed(marked)
        if seen.origin != journaled.origin or seen.size > journaled.size:
            raise anchor.damaged()
    return note and (marked or note)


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
    order: Order,
    ledger: Ledger,
    own: Vault | None,
    name_keys: Vault,
    lines: Sequence[Journaled],
    abandoned: str | None,
    used: int,
) -> None:
    with ledger.reading() as connection:
        size = ledger.size(connection)
        ahead = map(
            journal.parse, journal.lines(ledger, connection, _journaled(ledger, connection, abandoned), size)
        )
        lines = journal.in_order([*lines, *ahead])
        pending = _pending(lines, connection)
        stock = take_stock(ledger, connection, lines, blind=abandoned is None)
        saved = rescue.take(ledger, connection, own, pending)
        keys = lost_names.keys([ledger.vault, name_keys, *([own] if own else [])], lines, pending)
        signers = [each.entry.event for each in pending]
        latest = [
            *signing.history(ledger, connection),
            *(each for each in signers if isinstance(each, SigningKeyRotated | LogRestored)),
        ][-1]
    slots_used = _sort_keys(ledger, own, stock, latest.slot, max([used, *keys]))
    for slot, wrapped in keys.items():
        ledger.vault.put_back(slot, wrapped)
    ledger.given_up = stock.gone
    fold.catch_up(PROJECTIONS, ledger, afresh=True)
    with ledger.writing(partial(fold.fold, PROJECTIONS)) as transaction:
        writing = Writing(transaction, EpochCache())
        plan, complete = replay.plan(writing, pending, stock), replay.fully_informed(writing, pending)
        ledger.vault.destroy(plan.names.unused(list(keys)))
        replay.begin_origin(writing, pending, plan, abandoned, slots_used)
        position = transaction.size - 1
        replay.repeat(writing, plan)
        rescue.put_back(writing, saved)
        replay.adopt_tombstones(writing, lines, salvage=order.without_anchor)
        decided = replay.account_for(writing, stock, "restored", complete)
        replay.erase_namesakes(writing, pending, position)
        tombstones.write_out(writing)
        fold.advance(transaction.connection, transaction.size)
        writing.flush()
        directory.mend(ledger, transaction.connection)
    with ledger.reading() as connection:
        end = ledger.size(connection)
        check_events(ledger, connection, end)
        # The repeats stay out of the journal, which has their originals.
        kept = [*(each.line for each in lines), *journal.lines(ledger, connection, position, position + 1)]
        # What it decided anew is no repeat. Another restore would else decide it, and tell of it, once more.
        kept += journal.lines(ledger, connection, decided.start, decided.stop)
        if (recorded := ledger.latest(connection, TombstonesRecorded)) and recorded.position > position:
            kept += journal.lines(ledger, connection, recorded.position, recorded.position + 1)
        note = signing.sign_checkpoint(ledger, connection, end)
    journal.write(ledger, Marks(), note, kept)
