"""The keys, kept apart from the ledger so that destroying one erases what it sealed, in every backup.

The master key wraps one root key, and the root key wraps every other. A key is known by its slot, a
number that is never used twice. Keys are not cached: one that was destroyed is gone for every process.
Writers hold the log's append lock.
"""

import base64
import os
from collections.abc import Iterable
from pathlib import Path

from attestmem.ledger import durable
from attestmem.ledger.directory import Directory
from attestmem.ledger.errors import MasterKeyError, StoreError
from attestmem.ledger.sealing import KEY_SIZE, seal, tag, unseal

STORE_KEY = -1
"""The slot of the key that lasts as long as the store. It seals nothing about a subject but handles."""

_SLOTS_PER_FILE = 4096
_SLOT_SIZE = 64
_WRAPPED_SIZE = 60
_ROOT_CONTEXT = b"attestmem root key"


def new_master_key() -> str:
    return base64.b64encode(os.urandom(KEY_SIZE)).decode()


def parse_master_key(text: str) -> bytes:
    text = text.strip().removeprefix("\ufeff")
    try:
        key = bytes.fromhex(text) if len(text) == 2 * KEY_SIZE else base64.b64decode(text, b"-_", True)
    except ValueError:
        key = b""
    if len(key) != KEY_SIZE:
        raise MasterKeyError("the master key must be 32 bytes in base64 or hex")
    return key


class Vault:
    def __init__(self, folder: Path, master_key: bytes) -> None:
        self.folder = folder
        try:
            root = unseal(master_key, (folder / "root.key").read_bytes(), _ROOT_CONTEXT)
        except FileNotFoundError:
            raise StoreError(f"the keys are missing from {folder}; put them back from a key backup") from None
        if root is None:
            raise MasterKeyError("the master key is not the one that this store's keys are wrapped with")
        self._root = root
        self._wrapping_key, self._store_key, self._tag_key = (
            tag(root, use) for use in ("wrap", "seal", "tag")
        )
        self._slots = durable.SlotFiles(folder / "slots", _SLOT_SIZE)
        self._last_file = max((int(path.name) for path in self._slots.folder.glob("[0-9]" * 8)), default=0)
        self.directory = Directory(folder / "directory", buckets=64)

    @staticmethod
    def exists(folder: Path) -> bool:
        return (folder / "root.key").exists()

    @staticmethod
    def create(folder: Path, master_key: bytes) -> None:
        for path in (folder, folder / "slots", folder / "directory"):
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
        durable.replace(folder / "root.key", seal(master_key, os.urandom(KEY_SIZE), _ROOT_CONTEXT))

    def rewrap(self, master_key: bytes) -> None:
        """Put the root key under another master key."""
        durable.replace(self.folder / "root.key", seal(master_key, self._root, _ROOT_CONTEXT))

    @staticmethod
    def _place(slot: int) -> tuple[str, int]:
        return f"{slot // _SLOTS_PER_FILE:08d}", slot % _SLOTS_PER_FILE

    def size(self) -> int:
        """How many slots were ever used."""
        number = self._last_file
        while (used := self._slots.count(f"{number:08d}")) >= _SLOTS_PER_FILE:
            number += 1
        self._last_file = number
        return number * _SLOTS_PER_FILE + used

    def create_key(self) -> int:
        slot = self.size()
        self._slots.write(*self._place(slot), seal(self._wrapping_key, os.urandom(KEY_SIZE), b"%d" % slot))
        return slot

    def wrapped(self, slot: int) -> bytes:
        """The key as it lies on disk."""
        return self._slots.read(*self._place(slot))[:_WRAPPED_SIZE]

    def key(self, slot: int) -> bytes | None:
        """The key, or None once it is destroyed."""
        if slot == STORE_KEY:
            return self._store_key
        return unseal(self._wrapping_key, self.wrapped(slot), b"%d" % slot)

    def destroy(self, slots: Iterable[int]) -> None:
        for slot in slots:
            if slot != STORE_KEY and any(self.wrapped(slot)):
                self._slots.write(*self._place(slot))
        self.sync()

    def files(self, slots: Iterable[int]) -> list[Path]:
        """The only files in which these keys were ever written."""
        return sorted({self._slots.folder / self._place(slot)[0] for slot in slots})

    def tag(self, *fields: str) -> bytes:
        """A tag under the store-wide key. One made from a name must never enter the ledger."""
        return tag(self._tag_key, *fields)

    def sync(self) -> None:
        self._slots.sync()
        self.directory.files.sync()
