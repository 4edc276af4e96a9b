"""From the tag of a name to the slot of its key, in files from which an entry can be wiped.

The files only spare a process the unsealing of every name when it starts. Each entry is authenticated, the
log says which slots must have one, and lookups are answered from memory, so damage here changes no answer.
"""

from collections.abc import Collection, Iterator
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

import numpy as np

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


class Directory:
    """Whoever adds to the files holds the log's append lock."""

    def __init__(self, folder: Path, key: bytes) -> None:
        self.files = SlotFiles(folder, ENTRY_SIZE)
        self._key = key
        self._table = TagTable()
        self.find = self._table.find
        self.last_slot = -1
        """`find` knows every name up to this slot."""

    def _entry(self, tag: bytes, slot: int) -> bytes:
        tag = tag[:_TAG_SIZE]
        return entry_of(tag + blake2b(tag + slot.to_bytes(8), key=self._key, digest_size=8).digest(), slot)

    def stored(self) -> Iterator[Stored]:
        for name in _FILES:
            for place, entry in enumerate(split(self.files.read(name))):
                if any(entry):
                    slot = value_of(entry)
                    yield Stored(name, place, entry, slot if entry == self._entry(entry, slot) else None)

    def take(self, stored: Stored) -> None:
        self._table.add(stored.entry)

    def learn(self, tag: bytes, slot: int) -> None:
        """Know a name without writing it down."""
        if slot not in self.find(tag):
            self._table.add(self._entry(tag, slot))

    def add(self, tag: bytes, slot: int) -> None:
        self.files.append(_FILES[tag[0] % len(_FILES)], None, self._entry(tag, slot))
        self.learn(tag, slot)

    def wipe(self, stored: Stored) -> None:
        self.files.write(stored.file, stored.place)

    def forget(self, slots: Collection[int]) -> None:
        """Wipe the entries of these keys, which are destroyed. It is durable after `files.sync`."""
        files = [(name, data) for name in _FILES if (data := self.files.read(name))]
        gone = np.array([slot for slot in slots if slot > 0], np.int64)
        for name, data in files:
            for place in np.flatnonzero(np.isin(values_in(data), gone)).tolist():
                self._table.remove(data[place * ENTRY_SIZE : (place + 1) * ENTRY_SIZE])
                self.files.write(name, place)
