"""From the keys of names and identifiers to the subjects that may have them.

A process reads the table at its first use, from `pages` and the log's end. Two keys may share a hash, and a
name may have been corrected or erased since, so the caller checks each hit against the sealed names.
"""

import threading
from collections.abc import Iterable, Sequence
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import LCSseq
from rapidfuzz.process import cdist

from attestmem.ledger.events.erasure import KeysDestroyed
from attestmem.ledger.events.log import NameRegistered
from attestmem.ledger.events.people import PersonRegistered
from attestmem.ledger.log import Ledger
from attestmem.projections.session import Reading
from attestmem.projections.store import Store
from attestmem.records.people import pages, spelling
from attestmem.records.people.pages import PAGE, Page

SHORTEST_START = 3
_MOST_SLIPS = 2
_NEAR = 8


class _Table:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._reached = 0
        self._pages: list[Page] = []

    def pages(self, reading: Reading) -> list[Page]:
        """Up to the end of the log."""
        ledger, connection = reading.ledger, reading.connection
        size = ledger.size(connection)
        latest = (ledger.latest(connection, kind, size) for kind in (NameRegistered, PersonRegistered))
        end = max((entry.position + 1 for entry in latest if entry), default=0)
        with self._lock:
            for reached, page in pages.full_pages(reading, size) if not self._reached else ():
                self._pages, self._reached = [*self._pages, page], reached
            while self._reached < end and (logged := pages.entries(reading, self._reached, end)):
                page, kept = pages.made(reading, logged), self._pages
                if kept and len(kept[-1].handles) < PAGE:
                    page, kept = pages.joined(kept[-1], page), kept[:-1]
                self._pages, self._reached = [*kept, page], logged[-1].position + 1
            self._reached = max(self._reached, end)
            return self._pages


_TABLES: WeakKeyDictionary[Ledger, _Table] = WeakKeyDictionary()


def _pages(reading: Reading) -> list[Page]:
    return _TABLES.setdefault(reading.ledger, _Table()).pages(reading)


def candidates(reading: Reading, keys: Iterable[str]) -> list[str]:
    """The handles that have or had one of the keys, in the order of the keys. Not for a `Writing`."""
    wanted, found = pages.hashed(keys), list[tuple[int, bytes]]()
    for page in _pages(reading):
        starts, ends = page.keys.searchsorted(wanted), page.keys.searchsorted(wanted, side="right")
        for key in (ends - starts).nonzero()[0].tolist():
            owners = page.key_owners[starts[key] : ends[key]]
            found += ((key, handle) for handle in page.handles[owners].tolist())
    found.sort(key=lambda each: each[0])
    return [handle.decode() for handle in dict.fromkeys(handle for _, handle in found)]


def _are_few(bits: NDArray[np.uint32]) -> NDArray[np.bool_]:
    """Whether no more bits are set than there may be slips."""
    for _ in range(_MOST_SLIPS):
        bits = bits & (bits - np.uint32(1))
    return np.asarray(bits == 0)


def _nearness(typed: bytes, words: NDArray[np.bytes_], letters: NDArray[np.uint32]) -> NDArray[np.int16]:
    """How near each word seems: by the letters that either must lose for the two to be equal. 0 is far."""
    own, found = np.uint32(pages.letters_in(typed)), np.zeros(len(words), np.int16)
    some = np.flatnonzero(_are_few(own & ~letters))
    alike = some[_are_few(letters[some] & ~own)]
    slips = cdist([typed], words[alike].tolist(), scorer=LCSseq.distance, score_cutoff=_MOST_SLIPS)[0]
    found[alike] = np.where(slips <= _MOST_SLIPS, _NEAR - 2 * slips.astype(np.int16), 0)
    if len(typed) >= SHORTEST_START:
        begun = some[np.char.startswith(words[some], typed)]
        found[begun] = np.maximum(found[begun], _NEAR - 1)
    return found


def near_candidates(reading: Reading, typed: Sequence[str], most: int) -> list[str]:
    """The handles whose names seem nearest to these plain words."""
    if not (table := _pages(reading)):
        return []
    words, letters = np.concatenate([p.words for p in table]), np.concatenate([p.letters for p in table])
    firsts = np.cumsum([0, *(len(page.handles) for page in table)])
    owners = np.concatenate(
        [p.word_owners.astype(np.int64) + at for p, at in zip(table, firsts, strict=False)]
    )
    total = np.zeros(firsts[-1], np.int16)
    for word in typed:
        nearest = np.zeros_like(total)
        for form in {word, spelling.stem(word)}:
            near = np.flatnonzero(nearness := _nearness(pages.spelt(form), words, letters))
            np.maximum.at(nearest, owners[near], nearness[near])
        total += nearest
    some = np.flatnonzero(total)
    best = some[np.argsort(-total[some], kind="stable")[:most]]
    homes = firsts.searchsorted(best, side="right") - 1
    handles = (table[home].handles[owner - firsts[home]] for home, owner in zip(homes, best, strict=True))
    return [handle.decode() for handle in dict.fromkeys(handles)]


class Upkeep:
    """Keeps the files of the pages whole, so that the next process finds a person at once."""

    def __init__(self, store: Store) -> None:
        self._store = store
        with store.ledger.reading() as connection:
            self._done = store.ledger.size(connection)

    def run(self) -> None:
        with self._store.reading() as reading:
            size = reading.ledger.size(reading.connection)
            erased = reading.ledger.latest(reading.connection, KeysDestroyed)
            if erasing := bool(erased and erased.position >= self._done):
                _TABLES.pop(reading.ledger, None)
            if erasing or size >= self._done + PAGE:
                for _ in pages.full_pages(reading, size):
                    pass
                self._done = size
