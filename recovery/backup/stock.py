"""Which keys a restored log needs, which it has rightly lost, and which belong to the lost history."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection, func, select

from attestmem.ledger.clock import DAY
from attestmem.ledger.events import EVENT_TYPES, Event
from attestmem.ledger.events.erasure import KeysDestroyed, RecordsWithdrawn
from attestmem.ledger.events.log import KeysRetired
from attestmem.ledger.events.records import MemoryCorrected, MemoryReembedded, MemoryWritten
from attestmem.ledger.files.vault import STORE_KEY
from attestmem.ledger.journal import Journaled
from attestmem.ledger.log import FACTS, Ledger
from attestmem.ledger.storage.database import chunks
from attestmem.ledger.storage.schema import bodies, events

_ID = re.compile("[0-9a-f]{32}")
_ABOUT_RECORDS = (MemoryWritten, MemoryCorrected, MemoryReembedded, RecordsWithdrawn)


def _ids_in(event: Event) -> Iterator[str]:
    """The handles and ids that an event is about."""
    return (
        value for name, value in event if name != "by" and isinstance(value, str) and _ID.fullmatch(value)
    )


@dataclass
class Stock:
    ids: set[str] = field(default_factory=set)
    """Every handle and id that the log has, but for those of records."""
    needed: set[int] = field(default_factory=set)
    gone: set[int] = field(default_factory=set)
    """The needed keys that were destroyed after the log's end."""
    facts_before: int | None = None
    """The midnight before which audit facts have expired since."""


def take_stock(ledger: Ledger, connection: Connection, journal: Sequence[Journaled], *, blind: bool) -> Stock:
    """`blind` is for a restore without an anchor, where any zeroed key counts as erased."""
    stock, vault = Stock(), ledger.vault
    kinds = [kind for kind in EVENT_TYPES.values() if not kind.expires and kind not in _ABOUT_RECORDS]
    for entry in ledger.entries(connection, types=kinds):
        stock.ids.update(_ids_in(entry.event))
        if isinstance(entry.event, KeysDestroyed | KeysRetired):
            stock.needed.difference_update(entry.event.slots)
        elif isinstance(slot := getattr(entry.event, "slot", None), int):
            stock.needed.add(slot)
    stock.needed.update(connection.scalars(select(bodies.c.slot).distinct()))
    stock.needed.discard(STORE_KEY)
    # These may be missing, but are kept if they are there: this log may still have a use for them.
    excused = set(connection.scalars(select(bodies.c.slot).where(bodies.c.name == "request").distinct()))
    for event in (each.entry.event for each in journal):
        if isinstance(event, KeysRetired) and event.reason == "names_expired":
            excused.update(event.slots)
        elif isinstance(event, KeysDestroyed | KeysRetired):
            stock.gone.update(stock.needed.intersection(event.slots))
    missing, size = stock.needed.difference(vault.occupied()), vault.size()
    stock.gone.update(slot for slot in missing if slot < size and (blind or slot in excused))
    stock.facts_before = facts_lost_before(connection, stock.gone)
    return stock


def facts_lost_before(connection: Connection, gone: set[int]) -> int | None:
    """The midnight after the last day whose facts these keys sealed, if they sealed any."""
    sealed = select(func.max(events.c.time)).join(bodies, bodies.c.position == events.c.position)
    found = (
        connection.scalar(sealed.where(bodies.c.slot.in_(chunk), bodies.c.name == FACTS))
        for chunk in chunks(sorted(gone))
    )
    return max(((latest // DAY + 1) * DAY for latest in found if latest), default=None)
