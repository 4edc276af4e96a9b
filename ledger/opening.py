"""Opening a ledger: making it if it is new, migrating it, and refusing one that has gone back in time."""

import json
from contextlib import suppress

from sqlalchemy import Connection, func, select

from attestmem.ledger import migrations, signing
from attestmem.ledger.envelope import require_known_format
from attestmem.ledger.errors import DiskFull, IntegrityError, StaleLog, StoreError
from attestmem.ledger.events.erasure import KeysDestroyed
from attestmem.ledger.events.log import KeysRetired, LogRestored
from attestmem.ledger.log import Ledger
from attestmem.ledger.storage.schema import REVISION, bodies, events
from attestmem.ledger.verification import check_events


class KeysBehind(StoreError):
    """The vault ends before the last key that the ledger uses."""


def migrate(ledger: Ledger) -> None:
    if ledger.anchor.installing.exists():
        raise StoreError(
            "a restore was interrupted. Run `attestmem restore` where it began, which finishes it"
        )
    with ledger.reading() as connection:
        revision = migrations.current_revision(connection)
    if revision is None and ledger.anchor.checkpoint() is not None:
        raise StaleLog(
            "the ledger is empty, but its anchor is not. Put it back, or run `attestmem restore BACKUP`", 0
        )
    if revision != REVISION:
        with ledger.database.writing() as connection:
            migrations.upgrade(connection)


def _slots_used(ledger: Ledger, connection: Connection) -> int:
    used = [connection.scalar(select(func.max(bodies.c.slot))) or 0]
    if destroyed := ledger.latest(connection, KeysDestroyed):
        used.append(destroyed.event.probe_slot)
    if retired := ledger.latest(connection, KeysRetired):
        used.extend(retired.event.slots)
    if restored := ledger.latest(connection, LogRestored):
        used.append(restored.event.slots_used - 1)
    used.append(signing.history(ledger, connection)[-1].slot)
    return int(max(used)) + 1


def prepare(ledger: Ledger, *, mending: bool = False) -> None:
    """After `migrate`. With `mending`, keys that end too early are let through, for a repair to deal with."""
    with ledger.reading() as connection:
        head = connection.scalar(select(events.c.envelope).order_by(events.c.position.desc()).limit(1))
    if head is None and ledger.anchor.checkpoint() is None:
        with ledger.writing() as transaction:
            if transaction.size == 0:
                signing.begin(transaction)
    with suppress(ValueError, TypeError, AttributeError):
        require_known_format(json.loads(head or b"{}").get("format"))
    with ledger.reading() as connection:
        size = ledger.size(connection)
        try:
            checkpoint = signing.anchored(ledger, connection)
        except IntegrityError as error:
            if error.position != size:
                check_events(ledger, connection, size)  # It names the first bad place, if there is one.
            raise
        if checkpoint is None and size > 1:
            raise StaleLog(
                f"the anchor is missing from {ledger.anchor.folder}, so an old log would not be noticed. "
                "Put it back, or run `attestmem restore --without-anchor`"
            )
        # Old keys under a newer ledger would bring destroyed keys back, and hand out used slots again.
        if (used := _slots_used(ledger, connection)) > ledger.vault.size() and not mending:
            raise KeysBehind(
                "the keys are older than the ledger, or a file of them is cut short. Put back the current "
                "keys, run `attestmem repair`, or restore a ledger and keys from one backup: "
                "`attestmem restore BACKUP`"
            )
        ledger.vault.reserve(used)
        ledger.follow_time(
            connection, connection.scalar(select(events.c.time).filter_by(position=size - 1)) or 0
        )
    ledger.anchor.create()
    if checkpoint is None or (size == 1 and ledger.anchor.checkpoint() is None):
        signing.advance_anchor(ledger, afresh=True)
    elif checkpoint.size < size:
        # The store must open all the same, to be read and repaired. Whatever needs the anchor raises this.
        with suppress(IntegrityError, DiskFull):
            signing.advance_anchor(ledger)
