"""Reading a file without its holes, which are most of an index's files."""

import errno
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_BLOCK = 1 << 22


def blocks(path: Path, *, aligned: int = 1, overlap: int = 0) -> Iterator[tuple[int, bytes]]:
    """Each stretch of data with its offset, a multiple of `aligned`, and `overlap` bytes around it."""
    with suppress(FileNotFoundError), path.open("rb", buffering=0) as file:
        descriptor, at = file.fileno(), 0
        size = os.fstat(descriptor).st_size
        while at < size:
            try:
                start = os.lseek(descriptor, at, os.SEEK_DATA)
                end = os.lseek(descriptor, start, os.SEEK_HOLE)
            except OSError as error:
                if error.errno == errno.ENXIO:
                    return
                start, end = at, size
            start -= start % aligned
            at = min(end + -end % aligned, start + _BLOCK)
            start = max(0, start - overlap)
            yield start, os.pread(descriptor, at - start + overlap, start)
