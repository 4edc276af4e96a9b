"""Noticing damage to a folder of the embedded engine, which itself answers from whatever its files hold.

It maps them into memory, so one that is cut short, or a write with no room behind it, would end the process.
"""

import os
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from attestmem.ledger.files import sparse

MARK = "position.json"

_PAGE = 4096


def _files(folder: Path) -> Iterator[str]:
    for parent, _, names in os.walk(folder):
        yield from (f"{parent}/{name}" for name in names if not name.startswith(MARK))


def checksum(folder: Path) -> int:
    """Of every file's name, size and content. Zeros count alike in a hole or not, as a copy may differ so."""
    total = 0
    for name in sorted(_files(folder)):
        file = Path(name)
        total = zlib.crc32(f"{name.removeprefix(str(folder))} {file.stat().st_size}".encode(), total)
        places, content = 0, 0
        for start, data in sparse.blocks(file, aligned=_PAGE):
            pages = np.frombuffer(data + bytes(-len(data) % _PAGE), np.uint64).reshape(-1, _PAGE // 8)
            used = np.flatnonzero(pages.any(axis=1))
            places = zlib.crc32((used + start // _PAGE).tobytes(), places)
            content = zlib.crc32(pages[used].data, content) if len(used) else content
        total = zlib.crc32(b"%d %d" % (places, content), total)
    return total


class Watch:
    """The files of a folder that is open, as they were last seen."""

    def __init__(self, folder: Path) -> None:
        self._seen = dict.fromkeys(_files(folder), (0, 0))
        self.written = True
        """The engine has written since, so files may have grown or changed."""
        self.is_intact()

    def is_intact(self) -> bool:
        for name, (size, changed) in self._seen.items():
            try:
                now = os.stat(name)  # noqa: PTH116 (a hot path)
            except OSError:
                return False
            # A JSON file is not mapped, and the engine may write it shorter.
            cut_short = now.st_size < size and not (self.written and name.endswith(".json"))
            if cut_short or not (self.written or now.st_mtime_ns == changed):
                return False
            self._seen[name] = now.st_size, now.st_mtime_ns
        self.written = False
        return True

    def regrow(self) -> None:
        """Give files that were cut short their length back, so that the engine can be closed."""
        for name, (size, _) in self._seen.items():
            with suppress(OSError):
                if Path(name).stat().st_size < size:
                    os.truncate(name, size)
