"""Retiring keys that no erasure of records covers: logged first, overwritten once that is durable."""

from collections.abc import Collection, Sequence

from attestmem.ledger import signing
from attestmem.ledger.events.log import KeysRetired, RetirementReason
from attestmem.ledger.log import END
from attestmem.ledger.storage.database import MOST_PER_COMMIT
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
    if any(map(ledger.vault.key, slots)):
        signing.advance_anchor(ledger)
    ledger.vault.destroy(slots)


def finish(store: Store, since: int | None = None) -> int:
    """Overwrite the keys that a crash left between the two steps. Gives the `since` for the next call."""
    ledger = store.ledger
    with ledger.reading() as connection:
        size = ledger.size(connection)
        if since is None:
            since = END
            for _ in range(_MOST_UNDONE):
                if (earlier := ledger.latest(connection, KeysRetired, since)) is None:
                    break
                since = earlier.position
        retired = [entry.event for entry in ledger.entries(connection, since, size, [KeysRetired])]
    for event in retired:
        # A restore does without the keys of requests, so these need no checkpoint.
        if event.reason == "causes_attributed":
            ledger.vault.destroy(event.slots)
        else:
            destroy(store, event.slots)
    return size
