"""Opening a ledger: making it if it is new, migrating it, and refusing one that has gone back in time."""

import json
from contextlib import suppress

from sqlalchemy import Connection, func, select

from attestmem.ledger import migrations, signing
from attestmem.ledger.envelope import require_known_format
from attestmem.ledger.errors import IntegrityError, StaleLog, StoreError
from attestmem.ledger.events.erasure import KeysDestroyed
from attestmem.ledger.events.log import KeysRetired, LogRestored
from attestmem.ledger.log import Ledger
from attestmem.ledger.storage.schema import REVISION, bodies, events
from attestmem.ledger.verification import check_events


def migrate(ledger: Ledger) -> None:
    with ledger.reading() as connection:
        revision = migrations.current_revision(connection)
    if revision is None and ledger.anchor.checkpoint() is not None:
        raise StaleLog(
            "the ledger is empty, but its anchor is not. Put it back, or run `attestmem restore BACKUP`", 0
        )
    if revision != REVISION:
        with ledger.database.writing() as connection:
            migrations.upgrade(connection)


def _require_current_keys(ledger: Ledger, connection: Connection) -> None:
    """Old keys under a newer ledger would bring destroyed keys back, and hand out used slots again."""
    used = [connection.scalar(select(func.max(bodies.c.slot))) or 0]
    if destroyed := ledger.latest(connection, KeysDestroyed):
        used.append(destroyed.event.probe_slot)
    if retired := ledger.latest(connection, KeysRetired):
        used.extend(retired.event.slots)
    if restored := ledger.latest(connection, LogRestored):
        used.append(restored.event.slots_used - 1)
    used.append(signing.history(ledger, connection)[-1].slot)
    if max(used) >= ledger.vault.size():
        raise StoreError(
            "the keys are older than the ledger. Put back the current keys, or restore a ledger and keys "
            "from one backup: `attestmem restore BACKUP`"
        )


def prepare(ledger: Ledger) -> None:
    if ledger.anchor.installing.exists():
        raise StoreError(
            "a restore was interrupted. Run `attestmem restore` where it began, which finishes it"
        )
    migrate(ledger)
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
        _require_current_keys(ledger, connection)
    ledger.anchor.create()
    if checkpoint is None or checkpoint.size < size:
        signing.advance_anchor(ledger)
