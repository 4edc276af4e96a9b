"""Checking the vault's directory against the names in the log, and mending it from them.

The caller holds the append lock, so that no name comes or goes meanwhile.
"""

from contextlib import suppress
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from attestmem.ledger import volumes
from attestmem.ledger.errors import KeyMissing, ServiceUnavailable
from attestmem.ledger.files.directory import Stored
from attestmem.ledger.log import Ledger
from attestmem.ledger.storage.database import AnyRow, chunks
from attestmem.ledger.storage.prepared import Prepared
from attestmem.ledger.storage.schema import bodies
from attestmem.projections.tables.names import learn, names, sealed_name

_IN_USE = Prepared(select(names.c.slot).join(bodies, sealed_name))


class Comparison(NamedTuple):
    sound: list[Stored]
    damaged: list[Stored]
    stale: list[Stored]
    """Entries of writes that were undone, or of keys that were destroyed just before a crash."""
    lacking: list[AnyRow]
    """Names that have no sound entry."""


def compare(ledger: Ledger, connection: Connection) -> Comparison:
    in_use, found = {slot for (slot,) in _IN_USE.tuples(connection)}, Comparison([], [], [], [])
    for each in ledger.vault.directory.stored():
        (found.damaged if each.slot is None else found.sound if each.slot in in_use else found.stale).append(
            each
        )
    for chunk in chunks(sorted(in_use - {each.slot for each in found.sound})):
        found.lacking.extend(connection.execute(select(names).where(names.c.slot.in_(chunk))))
    return found


def load(ledger: Ledger, connection: Connection) -> None:
    """On opening: learn every name, from the directory where it is sound and else from the log."""
    directory, found = ledger.vault.directory, compare(ledger, connection)
    for each in found.sound:
        directory.take(each)
    last = connection.scalar(select(func.max(names.c.slot))) or 0
    try:
        learn(ledger, connection, found.lacking)
    except KeyMissing:
        # Any lookup may be for the name that cannot be read, so each tries again, and raises this.
        last = min(row.slot for row in found.lacking) - 1
    directory.last_slot = last
    with suppress(ServiceUnavailable), volumes.writing_to(directory.files.folder):
        for each in found.stale:
            directory.wipe(each)
        directory.files.sync()


def mend(ledger: Ledger, connection: Connection) -> None:
    directory, found = ledger.vault.directory, compare(ledger, connection)
    tags = learn(ledger, connection, found.lacking)
    directory.files.folder.mkdir(mode=0o700, exist_ok=True)
    for each in (*found.damaged, *found.stale):
        directory.wipe(each)
    for slot, tag in tags.items():
        directory.add(tag, slot)
    directory.files.sync()
