"""A ledger with its projections and its index."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from attestmem.ledger import signing
from attestmem.ledger.log import Ledger
from attestmem.projections import fold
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
        with self.ledger.writing(partial(fold.fold, PROJECTIONS)) as transaction:
            yield Writing(transaction, self._cache)
            if transaction.size > transaction.start:
                fold.advance(transaction.connection, transaction.size)
        if transaction.journaled:
            self.withdrawals += 1
            signing.advance_anchor(self.ledger)

    def replay(self) -> int:
        """Make the projections' tables anew from the log. Gives the number of events."""
        return fold.catch_up(PROJECTIONS, self.ledger, afresh=True)
