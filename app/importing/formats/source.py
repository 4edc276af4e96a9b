"""A file that can be read several times over, and that tells when it changed in between."""

import hashlib
import io
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from attestmem.importing.formats.limits import MIB, Unreadable
from attestmem.ledger.errors import InvalidInput

MAX_PIPE_BYTES = 64 * MIB

FilePath = str | os.PathLike[str]


class Source:
    """The bytes of one file. One pass reads it at a time.

    One of a folder's many files is given as a function that opens it, and is closed again by `release`.
    """

    def __init__(self, stream: BinaryIO | Callable[[], BinaryIO], name: str = "") -> None:
        self._open, self.name = stream, name
        self._opened: BinaryIO | None = None
        self._stamp: tuple[int, int] | None = None

    @property
    def _stream(self) -> BinaryIO:
        if self._opened is None:
            self._opened = self._open() if callable(self._open) else self._open
            self._stamp = self._stamp or self._stat()
        return self._opened

    def release(self) -> None:
        if self._opened is not None and callable(self._open):
            self._opened.close()
            self._opened = None

    def rewound(self) -> BinaryIO:
        self._stream.seek(0)
        return self._stream

    def require_size(self, most: int) -> None:
        if self._stream.seek(0, io.SEEK_END) > most:
            raise Unreadable(f"The file is larger than {most // MIB} MiB.")

    def whole(self, most: int) -> bytes:
        self.require_size(most)
        return self.rewound().read()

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


def open_file(path: FilePath) -> BinaryIO:
    try:
        return Path(path).open("rb")
    except FileNotFoundError:
        raise InvalidInput(f"There is no file {os.fspath(path)!r}.") from None
    except OSError as error:
        raise InvalidInput(f"Cannot read {os.fspath(path)!r}: {error.strerror}.") from None


@contextmanager
def open_source(path: FilePath) -> Iterator[Source]:
    """Open a file or a pipe; `-` is standard input."""
    name = os.fspath(path)
    if os.path.isdir(name or "."):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        raise InvalidInput(f"{name!r} is a directory. Name one file.")
    with os.fdopen(0, "rb", closefd=False) if name == "-" else open_file(name) as stream:
        if stream.isatty():
            raise InvalidInput("The input is a terminal. Name a file, or pipe one in.")
        if stat.S_ISREG(os.fstat(stream.fileno()).st_mode):
            yield Source(stream, "" if name == "-" or name.startswith("/dev/std") else name)
            return
        # Held in memory: a temporary file would leave text where no erasure reaches.
        data = stream.read(MAX_PIPE_BYTES + 1)
        if len(data) > MAX_PIPE_BYTES:
            raise InvalidInput(
                f"Piped input is limited to {MAX_PIPE_BYTES // MIB} MiB. Save it and name the file."
            )
        yield Source(io.BytesIO(data))
