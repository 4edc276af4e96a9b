"""From the keys of names and identifiers to the subjects that may have them.

The table lives in memory, and is read from the log at a process's first use. On disk it would be one more
thing that an erasure must wipe, and a database keeps what it has deleted. It holds handles and hashes, but no
text. Nothing is ever taken out of it, so the caller checks each hit against the sealed names.
"""

import threading
from array import array
from collections.abc import Collection, Iterable, Iterator, Sequence
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select

from attestmem.ledger.events.log import NameRegistered
from attestmem.ledger.events.people import PersonRegistered
from attestmem.ledger.log import Ledger
from attestmem.ledger.storage.database import chunks
from attestmem.projections.session import Reading
from attestmem.projections.tables.names import names
from attestmem.projections.tables.people import registrations
from attestmem.records.people import spelling
from attestmem.records.people.register import Identity

SHORTEST_START = 3
_MOST_SLIPS = 2
# Only so many letters of a word are compared here, which bounds the forms that each adds to the table.
_COMPARED = 10
_NEAR = 8


def subject_keys(subject: str) -> list[str]:
    return spelling.name_keys(subject) if spelling.is_wordy(subject) else spelling.identifier_keys(subject)


def full_name_keys(name: str) -> list[str]:
    """Keys that no longer name shares, so that a limit on results never cuts off the closest."""
    return [f"full {key}" for key in spelling.name_keys(name)[:1]]


def identity_keys(identity: Identity) -> Iterator[str]:
    for name in identity.names:
        yield from full_name_keys(name)
        yield from (*spelling.name_keys(name), *spelling.short_name_keys(name), *spelling.part_keys(name))
    for identifier in identity.identifiers:
        yield from spelling.identifier_keys(identifier)


def words_of(name: str) -> set[str]:
    """The words by which a name is found when it is misspelt or cut short."""
    return {form for word in spelling.main_words(name) for form in (word.plain, spelling.stem(word.plain))}


def _shortened(word: str) -> list[set[str]]:
    """The word less none, one and two of its letters. Words that are two slips apart share one of these."""
    forms = [{word[:_COMPARED]}]
    for _ in range(_MOST_SLIPS):
        forms.append(
            {each[:at] + each[at + 1 :] for each in forms[-1] for at in range(len(each)) if len(each) > 1}
        )
    return forms


def _logged(reading: Reading, start: int, end: int) -> Iterator[tuple[str, Iterable[str], Sequence[str]]]:
    """The handle, the keys and the names of each subject and each registration between two positions."""
    subjects = select(names.c.position, names.c.handle).filter_by(kind="subject")
    entries = select(registrations.c.position, registrations.c.subject)
    for part, query in (("name", subjects), ("identity", entries)):
        new = query.where(query.selected_columns.position.between(start, end - 1))
        for chunk in chunks(reading.connection.execute(new).all()):
            handles = {row.position: row[1] for row in chunk}
            for position, data in reading.ledger.parts(reading.connection, part, list(handles)).items():
                if part == "name":
                    subject = data.decode()
                    yield handles[position], subject_keys(subject), [subject] * spelling.is_wordy(subject)
                else:
                    identity = Identity.model_validate_json(data)
                    yield handles[position], identity_keys(identity), identity.names


class _Multimap:
    """From hashes to numbers, in two arrays that are sorted by hash."""

    def __init__(self) -> None:
        self._hashes, self._values = np.empty(0, np.int64), np.empty(0, np.int64)
        self._added = array("q"), array("q")

    def add(self, hashes: Collection[int], value: int) -> None:
        self._added[0].extend(hashes)
        self._added[1].extend([value] * len(hashes))

    def get(self, hashes: Iterable[int]) -> NDArray[np.int64]:
        if self._added[0]:
            (added, values), self._added = map(np.array, self._added), (array("q"), array("q"))
            order = np.argsort(added, kind="stable")
            places = np.searchsorted(self._hashes, added[order], side="right")
            self._values = np.insert(self._values, places, values[order])
            self._hashes = np.insert(self._hashes, places, added[order])
        wanted = np.fromiter(hashes, np.int64)
        starts = self._hashes.searchsorted(wanted)
        counts = self._hashes.searchsorted(wanted, side="right") - starts
        found: NDArray[np.int64] = self._values.take(
            np.repeat(starts - (counts.cumsum() - counts), counts) + np.arange(counts.sum())
        )
        return found


class _Table:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._reached = 0
        self._handles: list[str] = []
        self._owners = _Multimap()
        """From a key or a word to places in `_handles`."""
        self._spellings, self._words = _Multimap(), set[int]()
        """From a word's start, or what is left of it after some slips, to the word."""

    def _learn(self, word: str) -> int:
        if (key := hash(("word", word))) not in self._words:
            self._words.add(key)
            starts = [
                hash(("start", word[:end])) for end in range(SHORTEST_START, min(len(word), _COMPARED + 1))
            ]
            slips = [hash((lost, each)) for lost, forms in enumerate(_shortened(word)) for each in forms]
            self._spellings.add([*starts, *slips], key)
        return key

    def _catch_up(self, reading: Reading) -> None:
        ledger, connection = reading.ledger, reading.connection
        size = ledger.size(connection)
        latest = (ledger.latest(connection, kind, size) for kind in (NameRegistered, PersonRegistered))
        end = max((entry.position + 1 for entry in latest if entry), default=0)
        if end <= self._reached:
            return
        for handle, keys, called in _logged(reading, self._reached, end):
            words = (self._learn(word) for name in called for word in words_of(name))
            self._owners.add({*map(hash, keys), *words}, len(self._handles))
            self._handles.append(handle)
        self._reached = end

    def handles(self, reading: Reading, keys: Iterable[str]) -> list[str]:
        with self._lock:
            self._catch_up(reading)
            owners = self._owners.get(map(hash, keys)).tolist()
            return list(dict.fromkeys(self._handles[owner] for owner in owners))

    def _nearness(self, word: str) -> NDArray[np.int16]:
        """For each place in `_handles`, how near its nearest word seems to this one. It is 0 for none."""
        found = np.zeros(len(self._handles), np.int16)
        for form in {word, spelling.stem(word)}:
            ways = [(_NEAR - 1, [hash(("start", form[:_COMPARED]))])] + [
                (
                    _NEAR - 2 * max(own, theirs),
                    [hash((theirs, each)) for each in forms],
                )
                for own, forms in enumerate(_shortened(form))
                for theirs in range(_MOST_SLIPS + 1)
            ]
            for nearness, hashes in ways:
                owners = self._owners.get(np.unique(self._spellings.get(hashes)).tolist())
                found[owners] = np.maximum(found[owners], nearness)
        return found

    def nearest(self, reading: Reading, words: Sequence[str], most: int) -> list[str]:
        with self._lock:
            self._catch_up(reading)
            total = np.sum([self._nearness(word) for word in words], axis=0)
            some = np.flatnonzero(total)
            best = some[np.argsort(-total[some], kind="stable")[:most]].tolist()
            return list(dict.fromkeys(self._handles[owner] for owner in best))


_TABLES: WeakKeyDictionary[Ledger, _Table] = WeakKeyDictionary()


def candidates(reading: Reading, keys: Iterable[str]) -> list[str]:
    """The handles that have or had one of the keys, in the order of the keys. Not for a `Writing`."""
    return _TABLES.setdefault(reading.ledger, _Table()).handles(reading, keys)


def near_candidates(reading: Reading, words: Sequence[str], most: int) -> list[str]:
    """The handles whose names seem nearest to these plain words, of which there must be some."""
    return _TABLES.setdefault(reading.ledger, _Table()).nearest(reading, words, most)
