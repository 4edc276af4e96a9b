"""The keys, kept apart from the ledger so that destroying one erases what it sealed, in every backup.

The master key wraps one root key, and the root key wraps every other. A key is known by its slot, a
number that is never used twice. Keys are not cached: one that was destroyed is gone for every process.
Writers hold the log's append lock.
"""

import os
from collections.abc import Iterable, Iterator
from copy import copy
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from attestmem.ledger import volumes
from attestmem.ledger.custody.master_key import MasterKey, unwrap_root, wrap_root
from attestmem.ledger.errors import MasterKeyError, StoreError
from attestmem.ledger.files import durable
from attestmem.ledger.files.directory import Directory
from attestmem.ledger.sealing import KEY_SIZE, seal, tag, unseal

STORE_KEY = -1
"""The slot of the key that lasts as long as the store. It seals nothing about a subject but handles."""

_SLOTS_PER_FILE = 4096
_SLOTS_PER_READ = 512
_SLOT_SIZE = 64
_WRAPPED_SIZE = 60
ROOT_FILE = "root.key"


class Vault:
    def __init__(self, folder: Path, master_key: MasterKey) -> None:
        try:
            data = (folder / ROOT_FILE).read_bytes()
        except FileNotFoundError:
            raise StoreError(f"the keys are missing from {folder}; put them back from a key backup") from None
        root = unwrap_root(data, master_key)
        if root is None:
            raise MasterKeyError(
                f"the master key is not the one that the keys in {folder} are wrapped with. Give the right "
                "one through ATTESTMEM_MASTER_KEY or ATTESTMEM_MASTER_KEY_FILE. If it is right, "
                f"{ROOT_FILE} is damaged: copy that file from a key backup"
            )
        self._use(folder, root)

    def _use(self, folder: Path, root: bytes) -> None:
        self.folder, self._root = folder, root
        self._wrapping_key, self._store_key, self._tag_key = (
            tag(root, use) for use in ("wrap", "seal", "tag")
        )
        self._slots = durable.SlotFiles(folder / "slots", _SLOT_SIZE)
        self._last_file = max((int(path.name) for path in self._slots.folder.glob("[0-9]" * 8)), default=0)
        self.directory = Directory(folder / "directory", self.tag("directory"))
        self._used = 0
        self.id = self.tag("store id")[:16].hex()
        """The same in every backup of a store, and in no other store."""

    def copy_in(self, folder: Path) -> "Vault":
        """A copy of this vault, whichever master key it was made under."""
        other = copy(self)
        other._use(folder, self._root)
        return other

    @staticmethod
    def exists(folder: Path) -> bool:
        return (folder / ROOT_FILE).exists()

    @staticmethod
    def create(folder: Path, master_key: MasterKey) -> None:
        for path in (folder, folder / "slots", folder / "directory"):
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
        durable.replace(folder / ROOT_FILE, wrap_root(os.urandom(KEY_SIZE), master_key))
        durable.sync(folder.parent)

    def rewrap(self, *master_keys: MasterKey) -> None:
        """From now on each of these master keys opens the vault, and no other does."""
        durable.replace(self.folder / ROOT_FILE, wrap_root(self._root, *master_keys))

    @staticmethod
    def stored_files(folder: Path) -> list[Path]:
        """The files that make up the vault in a folder. A master key is never among them."""
        slots, buckets = folder.glob("slots/" + "[0-9]" * 8), folder.glob("directory/" + "[0-9a-f]" * 2)
        return [*sorted(slots), *sorted(buckets), folder / ROOT_FILE]

    @staticmethod
    def _place(slot: int) -> tuple[str, int]:
        return f"{slot // _SLOTS_PER_FILE:08d}", slot % _SLOTS_PER_FILE

    def size(self) -> int:
        """How many slots were ever used."""
        known, number = self._used, self._last_file
        while (used := self._slots.count(f"{number:08d}")) >= _SLOTS_PER_FILE:
            number += 1
        if number * _SLOTS_PER_FILE + used < known:  # The file has lost slots, which must not be used again.
            number, used = known // _SLOTS_PER_FILE + 1, 0
        self._last_file, self._used = number, (size := number * _SLOTS_PER_FILE + used)
        return size

    def reserve(self, used: int) -> None:
        """Count this many slots as used, whatever the files hold."""
        self._used = max(self._used, used)

    def create_key(self) -> int:
        slot = self.size()
        self._slots.append(*self._place(slot), seal(self._wrapping_key, os.urandom(KEY_SIZE), b"%d" % slot))
        return slot

    def skip_past(self, used: int) -> int:
        """Hand out no slot of a file that `used` slots reach into. Gives the new size."""
        self._last_file = max(used, self.size()) // _SLOTS_PER_FILE + 1
        self.put_back(self._last_file * _SLOTS_PER_FILE, b"")
        return self.size()

    def occupied(self) -> Iterator[int]:
        """The slots that are not zeroed."""
        for path in sorted(self._slots.folder.glob("[0-9]" * 8)):
            data, first = path.read_bytes(), int(path.name) * _SLOTS_PER_FILE
            for at in range(0, len(data), _SLOT_SIZE):
                if any(data[at : at + _SLOT_SIZE]):
                    yield first + at // _SLOT_SIZE

    def put_back(self, slot: int, wrapped: bytes) -> None:
        self._slots.folder.mkdir(mode=0o700, exist_ok=True)
        self._slots.write(*self._place(slot), wrapped)

    def wrapped(self, slot: int) -> bytes:
        """The key as it lies on disk."""
        return self._slots.read(*self._place(slot))[:_WRAPPED_SIZE]

    def key(self, slot: int) -> bytes | None:
        """The key, or None if it is destroyed or lost. `Ledger.require_destroyed` tells which."""
        if slot == STORE_KEY:
            return self._store_key
        return self._unwrap(slot, self.wrapped(slot))

    def _unwrap(self, slot: int, wrapped: bytes) -> bytes | None:
        return unseal(self._wrapping_key, wrapped, b"%d" % slot)

    def corrected(self, slot: int) -> bytes | None:
        """The key as it should lie on disk, if one flipped bit is all that is wrong with it."""
        found = int.from_bytes(self.wrapped(slot))
        guesses = (
            (found ^ 1 << bit).to_bytes(_WRAPPED_SIZE) for bit in range(8 * _WRAPPED_SIZE if found else 0)
        )
        return next((each for each in guesses if self._unwrap(slot, each)), None)

    def stored(self, slots: Iterable[int]) -> Iterator[tuple[int, bytes]]:
        """Like `wrapped`, with one read for slots that lie together. Each gives up the interpreter's lock."""
        for _, group in groupby(sorted(set(slots) - {STORE_KEY}), lambda slot: slot // _SLOTS_PER_READ):
            near = list(group)
            data = self._slots.read(*self._place(near[0]), near[-1] - near[0] + 1)
            for slot in near:
                at = (slot - near[0]) * _SLOT_SIZE
                yield slot, data[at : at + _WRAPPED_SIZE]

    def wrapped_rows(self, slots: NDArray[np.int64]) -> NDArray[np.uint8]:
        """Like `stored`, for many slots, which must be in order. A slot that the files lack is all zeros."""
        rows = np.zeros((len(slots), _SLOT_SIZE), np.uint8)
        starts = np.flatnonzero(np.diff(slots // _SLOTS_PER_FILE, prepend=-1)).tolist()
        for start, end in pairwise((*starts, len(slots))):
            first, count = int(slots[start]), int(slots[end - 1] - slots[start]) + 1
            data = self._slots.read(*self._place(first), count).ljust(count * _SLOT_SIZE, b"\0")
            stretch = np.frombuffer(data, np.uint8).reshape(-1, _SLOT_SIZE)
            stretch.take(slots[start:end] - first, axis=0, out=rows[start:end], mode="clip")
        return rows

    def keys(self, slots: Iterable[int]) -> dict[int, bytes | None]:
        found = {slot: self._unwrap(slot, wrapped) for slot, wrapped in self.stored(slots)}
        return {STORE_KEY: self._store_key, **found}

    def destroy(self, slots: Iterable[int]) -> None:
        """A slot that reads as zeros is written too: whoever zeroed it may not have lived to flush it."""
        present = [slot for slot, wrapped in self.stored(slots) if wrapped]
        with volumes.writing_to(self.folder):
            for _, run in groupby(enumerate(present), lambda at: (at[1] - at[0], at[1] // _SLOTS_PER_FILE)):
                adjacent = [slot for _, slot in run]
                self._slots.write(*self._place(adjacent[0]), bytes(len(adjacent) * _SLOT_SIZE))
            self.sync()

    def files(self, slots: Iterable[int]) -> list[Path]:
        """The only files in which these keys were ever written."""
        return [
            self._slots.folder / f"{each:08d}" for each in sorted({slot // _SLOTS_PER_FILE for slot in slots})
        ]

    def tag(self, *fields: str) -> bytes:
        """A tag under the store-wide key. One made from a name must never enter the ledger."""
        return tag(self._tag_key, *fields)

    def sync(self) -> None:
        self._slots.sync()
        self.directory.files.sync()
