"""One piece of work on the store: reading it, or writing it under the append lock."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from sqlalchemy import Connection

from attestmem.ledger.events import Event
from attestmem.ledger.log import Entry, Ledger, Part, Transaction
from attestmem.projections import fold

T = TypeVar("T")

_MOST_CACHED = 4096


class EpochCache:
    """Access and settings as they stand in one epoch. It never holds a record or a subject's name."""

    def __init__(self) -> None:
        self._current: tuple[str, dict[Hashable, Any]] = ("", {})

    def of(self, epoch: str) -> dict[Hashable, Any]:
        current = self._current
        if current[0] != epoch or len(current[1]) > _MOST_CACHED:
            self._current = current = (epoch, {})
        return current[1]


class Reading:
    def __init__(self, ledger: Ledger, connection: Connection, cache: EpochCache) -> None:
        self.ledger, self.vault, self.connection = ledger, ledger.vault, connection
        self.now = ledger.now()
        self.epoch = fold.epoch(connection)
        self.shared = cache.of(self.epoch)
        self.memo: dict[Hashable, Any] = {}
        """Lookups that last as long as this piece of work."""

    def cached(self, key: Hashable, load: Callable[[], T]) -> T:
        """A value that only a governing event can change."""
        if key not in self.shared:
            self.shared[key] = load()
        value: T = self.shared[key]
        return value


class Writing(Reading):
    def __init__(self, transaction: Transaction, cache: EpochCache) -> None:
        super().__init__(transaction.ledger, transaction.connection, cache)
        self.transaction = transaction
        self.tombstones: list[bytes] = []
        """Entries that are written out as the work ends."""
        self.decided: set[str] = set()
        """The ids of the records that are noted as the work ends."""
        self.afterwards: list[Callable[[], object]] = []
        """What to do once the commit is durable, and the anchor has it."""

    def append(self, event: Event, **parts: Part | None) -> Entry[Event]:
        """Log an event, and fold it into the projections. Its parts are readable after `flush`."""
        entry = self.transaction.append(event, **parts)
        self.decided.update(event.decides())
        if event.governs:
            self.epoch, self.shared, self.memo = entry.hash.hex(), {}, {}
        return entry

    def flush(self) -> None:
        self.transaction.flush()
