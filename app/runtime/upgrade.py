"""Bringing the files of a store of format 1 under the log's checks. A crash only delays it."""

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
    # 2. Write the directory anew from the log, with each entry authenticated.
    store.mend_directory()
    # 3. Record the tombstones, which the log cannot remake, as they are. The anchor's marks follow.
    with store.writing(any_time=True) as writing:
        if tombstones.recorded(writing) is None:
            tombstones.salvage(writing, None)
        writing.append(StoreUpgraded(format=FORMAT, finished=True))
