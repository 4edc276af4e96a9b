"""Bringing a store of an earlier format up to this one. A crash only delays it."""

from attestmem.ledger.envelope import FORMAT
from attestmem.ledger.events.upkeep import StoreUpgraded
from attestmem.projections import tombstones
from attestmem.projections.store import Store


def upgrade(store: Store) -> None:
    with store.reading() as reading:
        ledger, connection = reading.ledger, reading.connection
        step, recorded = ledger.latest(connection, StoreUpgraded), tombstones.recorded(reading)
        begun_in = next(ledger.opened_events(connection, 0, 1)).envelope.format
    if recorded:
        ledger.anchor.tombstones.remove_others(recorded)
    if begun_in == FORMAT or (step and step.event.finished and step.event.format == FORMAT):
        return
    # 1. Log it first. From here on an earlier release refuses the store, whose files it would misread.
    with store.writing(any_time=True) as writing:
        writing.append(StoreUpgraded(format=FORMAT, finished=False))
    # 2. Write the directory of format 1 anew from the log, with each entry authenticated.
    if begun_in == 1:
        store.mend_directory()
    # 3. Record its tombstones, which the log cannot remake, as they are. The anchor's marks follow.
    with store.writing(any_time=True) as writing:
        if begun_in == 1 and tombstones.recorded(writing) is None:
            tombstones.salvage(writing, None)
        writing.append(StoreUpgraded(format=FORMAT, finished=True))
