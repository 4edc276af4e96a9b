"""File writes that survive a crash."""

import fcntl
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def open_private(path: Path | str) -> int:
    """Open for reading and writing in place, creating the file with mode 0600."""
    return os.open(path, os.O_RDWR | os.O_CREAT, 0o600)


def sync(path: Path | str) -> None:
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
        self._unsynced: set[str] = set()
        self._syncing = threading.Lock()

    def read(self, name: str, index: int | None = None, count: int = 1) -> bytes:
        """Slots from `index` on, or the whole file. Empty where there is none."""
        try:
            descriptor = os.open(f"{self.folder}/{name}", os.O_RDONLY)
        except FileNotFoundError:
            return b""
        try:
            if index is None:
                return os.pread(descriptor, os.fstat(descriptor).st_size, 0)
            return os.pread(descriptor, count * self._size, index * self._size)
        finally:
            os.close(descriptor)

    def count(self, name: str) -> int:
        try:
            return -(-os.stat(f"{self.folder}/{name}").st_size // self._size)  # noqa: PTH116 (a hot path)
        except FileNotFoundError:
            return 0

    def write(self, name: str, index: int, data: bytes = b"") -> None:
        """Fill one slot, padded with zeros, or several whole ones. They are durable after `sync`."""
        with self._opened(name) as descriptor:
            self._put(descriptor, name, index, data)

    def append(self, name: str, index: int | None, data: bytes) -> None:
        """Write past the last slot, which must put the data at `index` if that is given.

        A writer whose database session was ended has lost the append lock without knowing, so the file's own
        lock keeps it from overwriting what another has added since.
        """
        with self._opened(name) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            end = -(-os.fstat(descriptor).st_size // self._size)
            if index not in (None, end):
                raise OSError("another process wrote to the keys meanwhile")
            self._put(descriptor, name, end, data)

    @contextmanager
    def _opened(self, name: str) -> Iterator[int]:
        descriptor = open_private(f"{self.folder}/{name}")
        try:
            yield descriptor
        finally:
            os.close(descriptor)

    def _put(self, descriptor: int, name: str, index: int, data: bytes) -> None:
        data = data.ljust(self._size, b"\0")
        if os.pwrite(descriptor, data, index * self._size) != len(data):
            raise OSError("the disk took only part of a write")
        self._unsynced.update((name, ".") if index == 0 else (name,))

    def sync(self) -> None:
        with self._syncing:
            self._sync()

    def _sync(self) -> None:
        for name in list(self._unsynced):
            # Taken off first, so that a write by another thread during the flush is not forgotten.
            self._unsynced.discard(name)
            try:
                sync(f"{self.folder}/{name}")
            except BaseException:
                self._unsynced.add(name)
                raise
