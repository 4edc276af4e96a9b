"""Bringing a store of an earlier format up to this one. A crash only delays it."""

from contextlib import suppress

from sqlalchemy import select

from attestmem.ledger import journal, signing
from attestmem.ledger.envelope import FORMAT
from attestmem.ledger.errors import IntegrityError
from attestmem.ledger.events.erasure import RecordsWithdrawn
from attestmem.ledger.events.upkeep import StoreUpgraded
from attestmem.ledger.storage.database import chunks
from attestmem.projections import tombstones
from attestmem.projections.session import Writing
from attestmem.projections.store import Store
from attestmem.projections.tables.erasures import erasures
from attestmem.projections.tables.record_tables import records


def _close_held_erasures(writing: Writing) -> None:
    """Format 1 hid what was written while a subject's erasure was held, and erased it with the rest."""
    connection = writing.connection
    end = next(writing.ledger.entries(connection, types=[StoreUpgraded])).position
    waiting = select(erasures).where(erasures.c.state == "held", erasures.c.requested < end)
    for erasure in connection.execute(waiting).all():
        theirs = select(records.c.id).filter_by(subject=erasure.subject, erasure=None)
        for chunk in chunks(connection.scalars(theirs.where(records.c.created < end)).all()):
            writing.append(RecordsWithdrawn(erasure=erasure.id, records=tuple(chunk)))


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
    # 3. Journal what earlier formats did not. A damaged journal is left to `repair`, which writes it anew.
    with suppress(IntegrityError):
        journal.complete(ledger, signing.advance_anchor(ledger))
    # 4. Record the tombstones of format 1, which the log cannot remake, and keep closed what it hid.
    with store.writing(any_time=True) as writing:
        if begun_in == 1 and tombstones.recorded(writing) is None:
            tombstones.salvage(writing, None)
        if begun_in == 1:
            _close_held_erasures(writing)
        writing.append(StoreUpgraded(format=FORMAT, finished=True))
