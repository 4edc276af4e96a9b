"""A file that can be read several times over, and that tells when it changed in between."""

import hashlib
import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from attestmem.ledger.errors import InvalidInput

MIB = 1024 * 1024
MAX_PIPE_BYTES = 64 * MIB

FilePath = str | os.PathLike[str]


class Source:
    """The bytes of one file. One pass reads it at a time."""

    def __init__(self, stream: BinaryIO, name: str = "") -> None:
        self._stream, self.name = stream, name
        self._stamp = self._stat()

    def rewound(self) -> BinaryIO:
        self._stream.seek(0)
        return self._stream

    def blocks(self) -> Iterator[bytes]:
        stream = self.rewound()
        while block := stream.read(MIB // 4):
            yield block

    def sample(self) -> bytes:
        """The first block that is not plain ASCII, or else the last, with no character cut at its end."""
        block = b""
        for block in self.blocks():
            if not block.isascii():
                break
        sample = bytearray(block)
        # Four bytes are a whole number of units in UTF-16 and UTF-32 too.
        while not sample[-2:].isascii() and (more := self._stream.read(4)):
            sample += more
        return bytes(sample)

    def sha256(self) -> str:
        digest = hashlib.sha256()
        for block in self.blocks():
            digest.update(block)
        return digest.hexdigest()

    def changed(self) -> bool:
        return self._stat() != self._stamp

    def _stat(self) -> tuple[int, int] | None:
        if isinstance(self._stream, io.BytesIO):
            return None
        status = os.fstat(self._stream.fileno())
        return status.st_size, status.st_mtime_ns


@contextmanager
def open_source(path: FilePath) -> Iterator[Source]:
    """Open a file or a pipe; `-` is standard input."""
    name = os.fspath(path)
    if os.path.isdir(name or "."):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        raise InvalidInput(f"{name!r} is a directory. Name one file.")
    try:
        stream = os.fdopen(0, "rb", closefd=False) if name == "-" else Path(name).open("rb")  # noqa: SIM115
    except FileNotFoundError:
        raise InvalidInput(f"There is no file {name!r}.") from None
    except OSError as error:
        raise InvalidInput(f"Cannot read {name!r}: {error.strerror}.") from None
    with stream:
        if stream.isatty():
            raise InvalidInput("The input is a terminal. Name a file, or pipe one in.")
        if stat.S_ISREG(os.fstat(stream.fileno()).st_mode):
            yield Source(stream, name)
            return
        # Held in memory: a temporary file would leave text where no erasure reaches.
        data = stream.read(MAX_PIPE_BYTES + 1)
        if len(data) > MAX_PIPE_BYTES:
            raise InvalidInput(
                f"Piped input is limited to {MAX_PIPE_BYTES // MIB} MiB. Save it and name the file."
            )
        yield Source(io.BytesIO(data))
