"""Logging that a revoked token is still being tried, without letting its holder fill the log."""

import threading
from contextlib import suppress
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from attestmem.ledger.clock import SECOND
from attestmem.ledger.errors import ServiceUnavailable
from attestmem.ledger.events.tokens import RevokedTokenUsed
from attestmem.projections.store import Store
from attestmem.projections.tables import tokens

_QUIET = 60 * SECOND


@dataclass(slots=True)
class _Tries:
    unlogged: int = 0
    quiet_until: int = 0


_LOCK = threading.Lock()
_TRIES: WeakKeyDictionary[Store, dict[str, _Tries]] = WeakKeyDictionary()


def note_refusal(store: Store, secret: str) -> None:
    """If the token was revoked, count this try. A process logs the count at most once a minute."""
    with store.reading() as reading:
        row, now = tokens.by_secret(reading, secret), reading.now
    if row is None or not row.revoked:
        return
    with _LOCK:
        tries = _TRIES.setdefault(store, {}).setdefault(row.id, _Tries())
        tries.unlogged += 1
        if now < tries.quiet_until:
            return
        count, tries.unlogged, tries.quiet_until = tries.unlogged, 0, now + _QUIET
    # The token is refused whether or not that can be logged.
    with suppress(ServiceUnavailable), store.writing() as writing:
        writing.append(RevokedTokenUsed(token=row.id, principal=row.principal, tries=count))
