"""Room on disk, and errors that name the volume that has none."""

import errno
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from attestmem.ledger.errors import DiskFull, ServiceUnavailable

_FEWEST_INODES = 100


def _full(path: Path) -> DiskFull:
    volume = next(filter(os.path.ismount, (path.resolve(), *path.resolve().parents)))
    return DiskFull(f"the volume {volume}, which holds {path}, is out of space or inodes. Make room there")


def has_room(path: Path, size: int) -> bool:
    left = os.statvfs(next(filter(Path.exists, (path, *path.absolute().parents))))
    # A file system with no limit on either reports a total of 0.
    short = left.f_blocks and left.f_bavail * left.f_frsize < size
    return not (short or (left.f_files and left.f_favail < _FEWEST_INODES))


def require_room(path: Path, size: int) -> None:
    if not has_room(path, size):
        raise _full(path)


def shortage(error: BaseException | None, path: Path) -> DiskFull | None:
    """The error to raise if this one, met while writing at `path`, comes from a full volume."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return _full(Path(error.filename or path))
    # SQLite reports a file that it cannot make or map as a failure to open it, or of I/O.
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    unclear = code in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_IOERR)
    return _full(path) if code == sqlite3.SQLITE_FULL or (unclear and not has_room(path, 1 << 16)) else None


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Turn the system's errors into the store's own."""
    try:
        yield
    except OSError as error:
        raise shortage(error, path) or ServiceUnavailable(f"{path} cannot be written: {error}") from None
