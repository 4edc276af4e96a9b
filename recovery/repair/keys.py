"""Keys that the log needs and the vault lacks, and keys that the log has destroyed and the vault holds."""

from collections.abc import Iterator, Mapping
from functools import partial

from sqlalchemy import func, select

from attestmem.ledger import signing
from attestmem.ledger.clock import from_micros
from attestmem.ledger.errors import KeyMissing
from attestmem.ledger.events.erasure import KeysDestroyed
from attestmem.ledger.events.log import KeysRetired
from attestmem.ledger.files.vault import Vault
from attestmem.ledger.storage.database import chunks
from attestmem.ledger.storage.schema import bodies
from attestmem.projections import retirement
from attestmem.projections.session import Reading
from attestmem.projections.store import Store
from attestmem.projections.tables.erasures import erasures
from attestmem.projections.tables.names import names
from attestmem.projections.tables.record_tables import records
from attestmem.recovery.backup import replay
from attestmem.recovery.backup.stock import Stock, facts_lost_before
from attestmem.recovery.repair.damage import Damage, Finding


def _missing(reading: Reading) -> list[int]:
    ledger, connection, missing = reading.ledger, reading.connection, []
    for chunk in chunks(connection.scalars(select(bodies.c.slot).distinct()).all()):
        for slot in [slot for slot, key in ledger.vault.keys(chunk).items() if key is None]:
            try:
                ledger.require_destroyed(connection, slot)
            except KeyMissing:
                missing.append(slot)
    try:
        signing.identity(ledger, connection)
    except KeyMissing:
        missing.append(signing.history(ledger, connection)[-1].slot)
    return missing


def _put_back(store: Store, found: Mapping[int, bytes]) -> None:
    """Under the append lock, so that no erasure takes one of them between the check and the write."""
    vault = store.ledger.vault
    with store.writing(any_time=True) as writing:
        for slot in found.keys() & _missing(writing):
            vault.put_back(slot, found[slot])


def _give_up(store: Store, lost: set[int], before: int | None) -> None:
    ledger = store.ledger
    ledger.given_up = lost
    try:
        with store.writing(any_time=True) as writing:
            if not all(wrapped for _, wrapped in ledger.vault.stored(lost)):
                ledger.vault.skip_past(max(lost))
            replay.account_for(writing, Stock(gone=lost, facts_before=before), "lost")
    finally:
        ledger.given_up = ()
    retirement.destroy(store, lost)


def _lost(store: Store, reading: Reading, lost: set[int]) -> Finding:
    connection, problem = reading.connection, f"{len(lost):,} keys are lost, and no erasure explains it"
    advice = "Name a key backup that has them with --keys"
    kinds: list[str] = []
    count = 0
    for chunk in chunks(sorted(lost)):
        kinds += connection.scalars(select(names.c.kind).where(names.c.slot.in_(chunk)))
        count += connection.scalar(select(func.count()).where(records.c.slot.in_(chunk))) or 0
    # Grants and policies name a scope by its handle, which nothing else leads back to.
    if "scope" in kinds or signing.history(reading.ledger, connection)[-1].slot in lost:
        action = f"{advice}, or run `attestmem restore BACKUP`. The signing key or a scope's is among them"
        return Finding(Damage(part="keys", problem=problem, action=action, loss=True), None)
    before = facts_lost_before(connection, lost)
    action = (
        f"{advice}. Failing that, what they sealed is given up: {count:,} records are erased with what "
        f"derives from them, {kinds.count('subject'):,} subjects are erased whole, and "
        f"{kinds.count('principal'):,} principals lose their grants"
    ) + (f". The facts of reads before {from_micros(before):%Y-%m-%d} expire" if before else "")
    return Finding(
        Damage(part="keys", problem=problem, action=action, loss=True), partial(_give_up, store, lost, before)
    )


def missing(store: Store, backup: Vault | None) -> Iterator[Finding]:
    vault, found, lost = store.ledger.vault, {}, set()
    with store.reading() as reading:
        for slot in _missing(reading):
            if wrapped := backup.wrapped(slot) if backup and backup.key(slot) else vault.corrected(slot):
                found[slot] = wrapped
            else:
                lost.add(slot)
        beyond_help = [_lost(store, reading, lost)] if lost else []
    if found:
        action = "Put them back: from the key backup if there is one, and else by correcting one flipped bit"
        damage = Damage(part="keys", problem=f"{len(found):,} keys are missing or damaged", action=action)
        yield Finding(damage, partial(_put_back, store, found))
    yield from beyond_help


def returned(store: Store) -> Iterator[Finding]:
    with store.reading() as reading:
        ledger, connection = reading.ledger, reading.connection
        size = ledger.size(connection)
        # Keys are overwritten a moment after they are logged, so the latest may only be waiting for that.
        waiting = retirement.pending(ledger, connection)
        certified = set(connection.scalars(select(erasures.c.id).filter_by(state="certified")))
        slots = [
            slot
            for entry in ledger.entries(connection, 0, min(size, waiting), [KeysRetired])
            for slot in entry.event.slots
        ]
        for destroyed in ledger.entries(connection, 0, size, [KeysDestroyed]):
            slots += destroyed.event.slots if destroyed.event.erasure in certified else ()
    if back := [slot for slot, wrapped in ledger.vault.stored(slots) if any(wrapped)]:
        damage = Damage(
            part="keys",
            problem=f"the slots of {len(back):,} destroyed keys are not empty",
            action="Overwrite them again",
        )
        yield Finding(damage, partial(retirement.destroy, store, back))
