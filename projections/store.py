"""A ledger with its projections and its index."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from attestmem.ledger import signing
from attestmem.ledger.log import Ledger
from attestmem.projections import caller, fold, stated
from attestmem.projections.folds.catalogue import PROJECTIONS
from attestmem.projections.index.indexer import Indexer
from attestmem.projections.index.protocol import Index
from attestmem.projections.outages import Outages
from attestmem.projections.session import EpochCache, Reading, Writing


class Store:
    def __init__(self, ledger: Ledger, open_index: Callable[[], Index]) -> None:
        self.ledger = ledger
        self._cache = EpochCache()
        fold.catch_up(PROJECTIONS, ledger)
        self.index = open_index()
        self.indexer = Indexer(self.index, self.reading)
        self.outages = Outages(ledger.now, self.writing)
        self.withdrawals = 0
        """Grows whenever this process takes access away, so that an iterator can drop what it holds."""

    @contextmanager
    def reading(self) -> Iterator[Reading]:
        with self.ledger.reading() as connection:
            yield Reading(self.ledger, connection, self._cache)

    @contextmanager
    def writing(self) -> Iterator[Writing]:
        """All that the block appends is committed together, or not at all. It must not be nested."""
        call = caller.CURRENT.get()
        with self.ledger.writing(partial(fold.fold, PROJECTIONS)) as transaction:
            writing = Writing(transaction, self._cache)
            if call is not None:
                transaction.via = call.via or stated.via_of(writing, call.caller)
            yield writing
            if transaction.size > transaction.start:
                fold.advance(transaction.connection, transaction.size)
        if call is not None:
            # Kept, or an erasure would register anew a purpose that it has just destroyed.
            call.via = transaction.via
        if transaction.journaled:
            self.withdrawals += 1
            signing.advance_anchor(self.ledger)

    def replay(self) -> int:
        """Make the projections' tables anew from the log. Gives the number of events."""
        return fold.catch_up(PROJECTIONS, self.ledger, afresh=True)
