"""Retiring keys that no erasure of records covers: logged first, overwritten once that is durable."""

from collections.abc import Sequence

from attestmem.ledger.events.log import KeysRetired, RetirementReason
from attestmem.ledger.log import END
from attestmem.projections.session import Writing
from attestmem.projections.store import Store

# No commit holds more writers than this, so a crash leaves no earlier retirement undone.
_MOST_UNDONE = 64


def retire(
    writing: Writing, reason: RetirementReason, slots: Sequence[int], before: int | None = None
) -> None:
    """Log the retirement and delete what the keys sealed. Call `vault.destroy` after the commit."""
    writing.append(KeysRetired(reason=reason, slots=tuple(slots), before=before))
    writing.transaction.drop_bodies(slots)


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
        for entry in ledger.entries(connection, since, size, [KeysRetired]):
            ledger.vault.destroy(entry.event.slots)
    return size
