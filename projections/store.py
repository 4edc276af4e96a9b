"""A ledger with its projections and its index."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from functools import partial

from attestmem.ledger import signing, verification, volumes
from attestmem.ledger.errors import IntegrityError, KeyMissing, ServiceUnavailable, StaleLog
from attestmem.ledger.log import Ledger
from attestmem.projections import fold, notes, tombstones
from attestmem.projections.calls import caller, stated
from attestmem.projections.calls.outages import Outages
from attestmem.projections.index.indexer import Indexer
from attestmem.projections.index.protocol import Index
from attestmem.projections.session import EpochCache, Reading, Writing
from attestmem.projections.tables import directory
from attestmem.projections.tables.catalogue import PROJECTIONS

logger = logging.getLogger(__name__)


class Store:
    """With `suspect`, the database may have changed while it was closed, so the projections are replayed."""

    def __init__(self, ledger: Ledger, open_index: Callable[[], Index], *, suspect: bool = False) -> None:
        self.ledger = ledger
        self._cache = EpochCache()
        self.suspect = suspect
        self.damage: IntegrityError | None = None
        """What kept a suspect log from being replayed. Every piece of work raises it."""
        self._load()
        self.index = open_index()
        self.indexer = Indexer(self.index, self.reading)
        self.outages = Outages(ledger.time.date, self.writing)
        self.anchor_error: str | None = None
        """Why the anchor did not take this process's last change, if it did not."""
        self.withdrawals = 0
        """Grows whenever this process takes access away, so that an iterator can drop what it holds."""

    def _load(self) -> None:
        if self.suspect:
            try:
                self.replay()
            except KeyMissing:
                pass  # The damage is in the vault, and a repair needs the tables as they are.
            except IntegrityError as error:
                self.damage = verification.first_damage(self.ledger) or error
                return
        fold.catch_up(PROJECTIONS, self.ledger)
        with self.ledger.database.writing() as connection:
            directory.load(self.ledger, connection)

    @contextmanager
    def reading(self) -> Iterator[Reading]:
        if self.damage:
            raise copy(self.damage)
        with self.ledger.reading() as connection:
            yield Reading(self.ledger, connection, self._cache)

    @contextmanager
    def writing(self, *, any_time: bool = False) -> Iterator[Writing]:
        """All that the block appends is committed together, or not at all. It must not be nested.

        While the clock is in doubt it raises `ClockError`, but for work that may be done at `any_time`.
        """
        if self.damage:
            raise copy(self.damage)
        call = caller.CURRENT.get()
        with self.ledger.writing(partial(fold.fold, PROJECTIONS)) as transaction:
            writing = Writing(transaction, self._cache)
            if not any_time:
                self.ledger.time.require_believed()
            if call is not None:
                transaction.via = call.via or stated.via_of(writing, call.caller)
            yield writing
            notes.write_out(writing)
            tombstones.write_out(writing)
            if transaction.size > transaction.start:
                fold.advance(transaction.connection, transaction.size)
        if call is not None:
            # Kept, or an erasure would register anew a purpose that it has just destroyed.
            call.via = transaction.via
        if transaction.journaled:
            self.withdrawals += 1
            if not self.advance_anchor():
                return
        for step in writing.afterwards:
            with volumes.writing_to(self.ledger.anchor.folder):
                step()

    def advance_anchor(self) -> bool:
        """Whether the anchor could be written. A commit stands without it, so its call must not raise.

        The upkeep tries again. No key is destroyed until it succeeds.
        """
        try:
            signing.advance_anchor(self.ledger)
        except StaleLog:
            raise
        except (ServiceUnavailable, IntegrityError) as error:
            logger.warning("Could not bring the anchor up to date: %s", error)
            self.anchor_error = str(error)
            return False
        self.anchor_error = None
        return True

    def mend_directory(self) -> None:
        with self.ledger.database.writing() as connection:
            directory.mend(self.ledger, connection)

    def replay(self) -> int:
        """Make the projections' tables anew from the log. Gives the number of events."""
        events = fold.catch_up(PROJECTIONS, self.ledger, afresh=True)
        self._cache, self.suspect = EpochCache(), False
        return events
