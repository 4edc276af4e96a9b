"""Retiring keys that no erasure of records covers: logged first, overwritten once that is durable."""

from collections.abc import Collection, Sequence

from sqlalchemy import Connection, select

from attestmem.ledger import signing, volumes
from attestmem.ledger.events.log import KeysRetired, RetirementReason
from attestmem.ledger.log import END, Ledger
from attestmem.ledger.storage.database import MOST_PER_COMMIT
from attestmem.ledger.storage.schema import events
from attestmem.projections.session import Writing
from attestmem.projections.store import Store

# No commit holds more writers than this, so a crash leaves no earlier retirement undone.
_MOST_UNDONE = MOST_PER_COMMIT


def retire(
    writing: Writing, reason: RetirementReason, slots: Sequence[int], before: int | None = None
) -> None:
    """Log the retirement and delete what the keys sealed. Call `destroy` after the commit."""
    writing.append(KeysRetired(reason=reason, slots=tuple(slots), before=before))
    writing.transaction.drop_bodies(slots)


def destroy(store: Store, slots: Collection[int]) -> None:
    """The anchor learns of it first, or a restore would find these keys missing for no reason."""
    ledger = store.ledger
    if not slots:
        return
    if any(any(wrapped) for _, wrapped in ledger.vault.stored(slots)):
        signing.advance_anchor(ledger)
    with volumes.writing_to(ledger.vault.folder):
        ledger.vault.directory.forget(slots)
    ledger.anchor.name_keys(ledger.vault).destroy(slots)
    ledger.vault.destroy(slots)


def pending(ledger: Ledger, connection: Connection) -> int:
    """The position before which every retired key has been overwritten."""
    positions = select(events.c.position).where(events.c.type == KeysRetired.__name__)
    return min(
        connection.scalars(positions.order_by(events.c.position.desc()).limit(_MOST_UNDONE)), default=END
    )


def finish(store: Store, since: int | None = None) -> int:
    """Overwrite the keys that a crash left between the two steps. Gives the `since` for the next call."""
    ledger = store.ledger
    with ledger.reading() as connection:
        size = ledger.size(connection)
        since = pending(ledger, connection) if since is None else since
        retired = [entry.event for entry in ledger.entries(connection, since, size, [KeysRetired])]
    # A restore does without the keys of requests, so these need no checkpoint.
    requests = {slot for event in retired if event.reason == "causes_attributed" for slot in event.slots}
    ledger.vault.destroy(requests)
    destroy(store, {slot for event in retired for slot in event.slots} - requests)
    return size
