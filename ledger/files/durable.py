"""File writes that survive a crash."""

import errno
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from attestmem.ledger.errors import StoreError

try:
    import fcntl
except ImportError:
    fcntl = None  # type: ignore[assignment]

_IN_PLACE = os.O_RDWR | os.O_CREAT


def require_posix() -> None:
    if fcntl is None:
        raise StoreError(
            "a store needs the file locks and flushes of Linux or macOS. On Windows, run it in WSL or a "
            "container, and reach it with Memory.connect"
        )


def open_private(path: Path | str, flags: int = _IN_PLACE) -> int:
    """Open for reading and writing in place, creating the file with mode 0600."""
    return os.open(path, flags, 0o600)


@contextmanager
def opened(path: Path | str, flags: int = _IN_PLACE) -> Iterator[int]:
    """Like `open_private`. Any error of the system names the file."""
    descriptor = open_private(path, flags)
    try:
        yield descriptor
    except OSError as error:
        error.filename = error.filename or os.fspath(path)
        raise
    finally:
        os.close(descriptor)


def put(descriptor: int, data: bytes, at: int) -> None:
    while data:
        taken = os.pwrite(descriptor, data, at)
        data, at = data[taken:], at + taken


def flush(descriptor: int) -> None:
    """On macOS `fsync` stops at the drive's cache, and only some file systems offer more."""
    if full := getattr(fcntl, "F_FULLFSYNC", None):
        try:
            fcntl.fcntl(descriptor, full)
            return
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.EINVAL, errno.ENOTTY):
                raise
    os.fsync(descriptor)


def sync(path: Path | str) -> None:
    """Flush a file, or a folder's list of files, to the disk."""
    with opened(path, os.O_RDONLY) as descriptor:
        flush(descriptor)


def replace(path: Path, data: bytes) -> None:
    """Give `path` this content, with mode 0600, wholly or not at all."""
    draft = path.with_name(f"{path.name}.new")
    with opened(draft, _IN_PLACE | os.O_TRUNC) as descriptor:
        put(descriptor, data, 0)
        flush(descriptor)
    draft.replace(path)
    sync(path.parent)


def overwrite(path: Path, data: bytes = b"") -> None:
    """Write in place, with zeros over the rest, so that no freed block keeps what was there."""
    with opened(path) as descriptor:
        put(descriptor, data.ljust(os.fstat(descriptor).st_size, b"\0"), 0)
        flush(descriptor)


def read(path: Path) -> bytes:
    """Empty where there is no such file."""
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""


class SlotFiles:
    """Files of fixed-size slots that are only appended to, or overwritten in place.

    A slot never moves, so zeroing it leaves no second copy in a free page or a write-ahead log. Its size
    divides a disk sector, so a write is not torn. Each access opens the file anew, which is what makes a
    network mount show another node's writes. The caller keeps writers apart.
    """

    def __init__(self, folder: Path, slot_size: int) -> None:
        self.folder = folder
        self._size = slot_size
        self._unsynced: dict[str, list[tuple[int, int]]] = {}
        """By file, the first slot and the number of slots of each write."""
        self._failed: set[str] = set()
        self._listed: set[str] = set()
        """Files whose names are known to be on the disk."""
        self._writing, self._syncing = threading.Lock(), threading.Lock()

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
        with opened(f"{self.folder}/{name}") as descriptor:
            self._put(descriptor, name, index, data)

    def append(self, name: str, index: int | None, data: bytes) -> int:
        """Write past the last slot, which must put the data at `index` if that is given. Gives its index.

        A writer whose database session was ended has lost the append lock without knowing, so the file's own
        lock keeps it from overwriting what another has added since.
        """
        with opened(f"{self.folder}/{name}") as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            end = -(-os.fstat(descriptor).st_size // self._size)
            if index not in (None, end):
                raise OSError("another process wrote to the keys meanwhile")
            self._put(descriptor, name, end, data)
        return end

    def _put(self, descriptor: int, name: str, index: int, data: bytes) -> None:
        data = data.ljust(self._size, b"\0")
        with self._writing:
            put(descriptor, data, index * self._size)
            self._unsynced.setdefault(name, []).append((index, len(data) // self._size))
            if index == 0:
                self._listed.discard(name)

    def sync(self) -> None:
        with self._syncing:
            for name in list(self._unsynced):
                # Taken off first, so that a write by another thread during the flush is not forgotten.
                with self._writing:
                    written = self._unsynced.pop(name)
                try:
                    self._flush(name, written)
                except BaseException:
                    with self._writing:
                        self._unsynced.setdefault(name, []).extend(written)
                    self._failed.add(name)
                    raise

    def _flush(self, name: str, written: list[tuple[int, int]]) -> None:
        with opened(f"{self.folder}/{name}") as descriptor:
            # After a failed flush Linux takes the pages for written, so a second flush would pass them over.
            for index, count in written if name in self._failed else ():
                with self._writing:
                    put(descriptor, self.read(name, index, count), index * self._size)
            flush(descriptor)
        # The process that made the file may have been killed before it flushed the folder.
        if name not in self._listed:
            sync(self.folder)
            self._listed.add(name)
        self._failed.discard(name)
