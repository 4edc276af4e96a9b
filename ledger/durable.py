"""File writes that survive a crash."""

import os
import threading
from pathlib import Path


def open_private(path: Path) -> int:
    """Open for reading and writing in place, creating the file with mode 0600."""
    return os.open(path, os.O_RDWR | os.O_CREAT, 0o600)


def sync(path: Path) -> None:
    """Flush a file, or a folder's list of files, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def replace(path: Path, data: bytes) -> None:
    """Give `path` this content, with mode 0600, wholly or not at all."""
    draft = path.with_name(f"{path.name}.new")
    with os.fdopen(open_private(draft), "wb") as file:
        file.truncate()
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    sync(path.parent)


class SlotFiles:
    """Files of fixed-size slots that are only appended to, or overwritten in place.

    A slot never moves, so zeroing it leaves no second copy in a free page or a write-ahead log. Its size
    divides a disk sector, so a write is not torn. Each access opens the file anew, which is what makes a
    network mount show another node's writes. The caller keeps writers apart.
    """

    def __init__(self, folder: Path, slot_size: int) -> None:
        self.folder = folder
        self._size = slot_size
        self._unsynced: set[Path] = set()
        self._syncing = threading.Lock()

    def read(self, name: str, index: int | None = None) -> bytes:
        """One slot, or the whole file. Empty where there is none."""
        try:
            descriptor = os.open(f"{self.folder}/{name}", os.O_RDONLY)
        except FileNotFoundError:
            return b""
        try:
            if index is None:
                return os.pread(descriptor, os.fstat(descriptor).st_size, 0)
            return os.pread(descriptor, self._size, index * self._size)
        finally:
            os.close(descriptor)

    def count(self, name: str) -> int:
        try:
            return -(-(self.folder / name).stat().st_size // self._size)
        except FileNotFoundError:
            return 0

    def write(self, name: str, index: int, data: bytes = b"") -> None:
        """Fill one slot, padded with zeros, or several whole ones. They are durable after `sync`."""
        path, data = self.folder / name, data.ljust(self._size, b"\0")
        descriptor = open_private(path)
        try:
            if os.pwrite(descriptor, data, index * self._size) != len(data):
                raise OSError("the disk took only part of a write")
        finally:
            os.close(descriptor)
        self._unsynced.update((path, self.folder) if index == 0 else (path,))

    def sync(self) -> None:
        with self._syncing:
            self._sync()

    def _sync(self) -> None:
        for path in list(self._unsynced):
            # Taken off first, so that a write by another thread during the flush is not forgotten.
            self._unsynced.discard(path)
            try:
                sync(path)
            except BaseException:
                self._unsynced.add(path)
                raise
