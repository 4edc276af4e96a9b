"""Whether a SQLite ledger is as it was when it was closed. SQLite keeps no checksums of its own.

Opening the file would drop SQLite's locks on it, so this runs before the first connection and after the last.
"""

import zlib
from contextlib import suppress
from pathlib import Path

from attestmem.ledger.files import durable, sparse
from attestmem.recovery.backup.backup import LEDGER_FILE
from attestmem.runtime.lock import LOCKS

LARGEST_READ = 128 << 20
"""A larger ledger is known by its size and its time of change, or every command would take seconds."""


def _note(folder: Path) -> Path:
    return folder / LOCKS / "ledger.sum"


def _checksum(folder: Path) -> bytes:
    file, total = folder / LEDGER_FILE, 0
    if (stat := file.stat()).st_size > LARGEST_READ:
        return b"%d %d" % (stat.st_size, stat.st_mtime_ns)
    for each in (file, folder / f"{LEDGER_FILE}-wal"):
        for _, data in sparse.blocks(each):
            total = zlib.crc32(data, total)
    return b"%d %d" % (stat.st_size, total)


def is_suspect(folder: Path) -> bool:
    """After a crash there is no checksum, and only a ledger that is quick to replay counts as suspect."""
    size = (folder / LEDGER_FILE).stat().st_size if (folder / LEDGER_FILE).exists() else 0
    noted = durable.read(_note(folder))
    return size > 0 and (noted != _checksum(folder) if noted else size <= LARGEST_READ)


def forget(folder: Path) -> None:
    _note(folder).unlink(missing_ok=True)


def note(folder: Path) -> None:
    with suppress(OSError):
        _note(folder).write_bytes(_checksum(folder))
