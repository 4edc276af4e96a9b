"""Checking the vault's directory against the names in the log, and mending it from them.

The caller holds the append lock, so that no name comes or goes meanwhile.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, Text, cast, func, select

from attestmem.ledger import volumes
from attestmem.ledger.errors import KeyMissing, ServiceUnavailable
from attestmem.ledger.files.directory import Stored
from attestmem.ledger.log import Ledger
from attestmem.ledger.storage.database import AnyRow
from attestmem.ledger.storage.prepared import Prepared, among
from attestmem.ledger.storage.schema import bodies
from attestmem.projections.tables.names import learn, names, sealed_name

_IN_USE = Prepared(select(names.c.slot).join(bodies, sealed_name))
_IN_USE_AMONG = Prepared(select(names).join(bodies, sealed_name).where(among(names.c.slot, "slots")))
# As one value, which is fetched many times sooner than a row for each.
_UNERASED = select(func.aggregate_strings(cast(names.c.slot, Text), " ")).where(names.c.erasure.is_(None))


class Comparison(NamedTuple):
    damaged: list[Stored]
    stale: list[Stored]
    """Entries of writes that were undone, or of keys that were destroyed just before a crash."""
    lacking: list[AnyRow]
    """Names that have no sound entry."""


def compare(ledger: Ledger, connection: Connection) -> Comparison:
    in_use = {slot for (slot,) in _IN_USE.tuples(connection)}
    damaged, stale, lacking = list[Stored](), list[Stored](), set(in_use)
    for each in ledger.vault.directory.stored():
        if each.slot in in_use:
            lacking.discard(each.slot)
        else:
            (damaged if each.slot is None else stale).append(each)
    return Comparison(damaged, stale, _IN_USE_AMONG.rows(connection, slots=sorted(lacking)))


def load(ledger: Ledger, connection: Connection) -> None:
    """On opening: learn from the log each name that the directory has no entry for."""
    directory = ledger.vault.directory
    claimed = directory.load()
    unerased = np.fromstring(connection.scalar(_UNERASED) or "", np.int64, sep=" ")
    surplus, unclaimed = (
        one[np.isin(one, other, invert=True)] for one, other in ((claimed, unerased), (unerased, claimed))
    )
    lacking = _IN_USE_AMONG.rows(connection, slots=unclaimed.tolist())
    stale = set(surplus.tolist()) - {
        row.slot for row in _IN_USE_AMONG.rows(connection, slots=surplus.tolist())
    }
    last = connection.scalar(select(func.max(names.c.slot))) or 0
    try:
        learn(ledger, connection, lacking)
    except KeyMissing:
        # Any lookup may be for the name that cannot be read, so each tries again, and raises this.
        last = min(row.slot for row in lacking) - 1
    directory.last_slot = last
    with suppress(ServiceUnavailable), volumes.writing_to(directory.files.folder):
        for each in directory.stored(surplus) if stale else ():
            if each.slot in stale:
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
