"""From the tag of a name to the slot of its key, in files from which an entry can be wiped.

The files only spare a process the unsealing of every name when it starts. Each entry is authenticated, the
log says which slots must have one, and lookups are answered from memory, so damage here changes no answer.
"""

import threading
from collections.abc import Collection, Iterator
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from attestmem.ledger.files.durable import SlotFiles
from attestmem.ledger.files.tags import ENTRY_SIZE, TagTable, entry_of, split, value_of, values_in

_TAG_SIZE = 16
_FILES = [f"{number:02x}" for number in range(64)]


class Stored(NamedTuple):
    file: str
    place: int
    entry: bytes
    slot: int | None
    """None if the entry is damaged."""


def _file_of(tag: bytes) -> str:
    return _FILES[tag[0] % len(_FILES)]


class Directory:
    """Whoever adds to the files holds the log's append lock."""

    def __init__(self, folder: Path, key: bytes) -> None:
        self.files = SlotFiles(folder, ENTRY_SIZE)
        self._key = key
        self._table = TagTable()
        self._unchecked: dict[str, bytes] = {}
        """The files as they were on opening. Each is checked, and joins the table, when first needed."""
        self._checking = threading.Lock()
        self.doubted: set[int] = set()
        """The slots of entries that failed that check, whose names have yet to be learnt from the log."""
        self.last_slot = -1
        """`find` knows every name up to this slot."""

    def _entry(self, tag: bytes, slot: int) -> bytes:
        tag = tag[:_TAG_SIZE]
        return entry_of(tag + blake2b(tag + slot.to_bytes(8), key=self._key, digest_size=8).digest(), slot)

    def _read(self, name: str, data: bytes) -> Iterator[Stored]:
        for place, entry in enumerate(split(data)):
            if any(entry):
                slot = value_of(entry)
                sound = entry == self._entry(entry, slot) and _file_of(entry) == name
                yield Stored(name, place, entry, slot if sound else None)

    def stored(self, slots: NDArray[np.int64] | None = None) -> Iterator[Stored]:
        """Every entry, or at least those that claim these slots."""
        for name in _FILES:
            data = self.files.read(name)
            if slots is None or np.isin(values_in(data), slots).any():
                yield from self._read(name, data)

    def load(self) -> NDArray[np.int64]:
        """Take in the files. Gives the slot that each entry claims, if it lies where a lookup would look."""
        self._unchecked = {name: self.files.read(name) for name in _FILES}
        claimed = []
        for number, data in enumerate(self._unchecked.values()):
            slots = values_in(data)
            firsts = np.frombuffer(data, np.uint8)[::ENTRY_SIZE][: len(slots)]
            claimed.append(slots[(slots > 0) & (firsts % len(_FILES) == number)])
        return np.concatenate(claimed).astype(np.int64)

    def _check(self, name: str) -> None:
        with self._checking:
            for each in self._read(name, self._unchecked.pop(name, b"")):
                if each.slot is None:
                    self.doubted.add(value_of(each.entry))
                else:
                    self._table.add(each.entry)

    def doubts(self, tag: bytes) -> list[int]:
        """The slots whose names must be learnt before `find` can be believed."""
        self._check(_file_of(tag))
        return list(self.doubted)

    def find(self, tag: bytes) -> list[int]:
        self._check(_file_of(tag))
        return self._table.find(tag)

    def learn(self, tag: bytes, slot: int) -> None:
        """Know a name without writing it down."""
        if slot not in self.find(tag):
            self._table.add(self._entry(tag, slot))

    def add(self, tag: bytes, slot: int) -> None:
        self.files.append(_file_of(tag), None, self._entry(tag, slot))
        self.learn(tag, slot)

    def wipe(self, stored: Stored) -> None:
        self._check(stored.file)
        if stored.slot is not None:
            self._table.remove(stored.entry)
        self.files.write(stored.file, stored.place)

    def forget(self, slots: Collection[int]) -> None:
        """Wipe the entries of these keys, which are destroyed. It is durable after `files.sync`."""
        gone = np.array([slot for slot in slots if slot > 0], np.int64)
        for name in _FILES:
            data = self.files.read(name)
            for place in np.flatnonzero(np.isin(values_in(data), gone, kind="sort")).tolist():
                self._check(name)
                self._table.remove(data[place * ENTRY_SIZE : (place + 1) * ENTRY_SIZE])
                self.files.write(name, place)
