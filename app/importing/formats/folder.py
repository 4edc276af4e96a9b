"""The files of a folder or of a zip archive, in order of name. No link is followed out of it."""

import io
import os
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

from attestmem.importing.formats.limits import MAX_UNPACKED_BYTES, Unreadable, require_within, unpacked_size
from attestmem.importing.formats.source import Source, open_file
from attestmem.ledger.errors import InvalidInput

MAX_FILES = 200_000


def _is_hidden(name: str) -> bool:
    """Also what macOS adds to an archive, and the lock that Office keeps beside an open file."""
    return any(part.startswith((".", "~$", "__MACOSX")) for part in name.split("/"))


def _refuse(error: OSError) -> None:
    raise InvalidInput(f"Cannot read {error.filename!r}: {error.strerror}.")


def folder_files(root: Path, wanted: Callable[[str], bool], left_out: Counter[str]) -> Iterator[Source]:
    paths: list[Path] = []
    for folder, inner, names in os.walk(root, onerror=_refuse):
        inner[:] = [name for name in inner if not _is_hidden(name)]
        left_out["links"] += sum(Path(folder, name).is_symlink() for name in inner)
        paths += [Path(folder, name) for name in names if not _is_hidden(name)]
        require_within(len(paths), MAX_FILES, "files")
    for path in sorted(paths):
        name = os.fsencode(path.relative_to(root).as_posix()).decode(errors="replace")
        if path.is_symlink():
            left_out["links"] += 1
        elif path.is_file() and wanted(name):
            yield Source(partial(open_file, path), name)
        else:
            left_out["files of a format that is not read"] += 1


def archive_files(source: Source, wanted: Callable[[str], bool], left_out: Counter[str]) -> Iterator[Source]:
    """A member is unpacked in memory: a temporary file would leave text where no erasure reaches."""
    try:
        archive = zipfile.ZipFile(source.rewound())
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise Unreadable("The zip archive is damaged or cut short.") from None
    members = [each for each in archive.infolist() if not each.is_dir() and not _is_hidden(each.filename)]
    read = sorted((each for each in members if wanted(each.filename)), key=lambda each: each.filename)
    left_out["files of a format that is not read"] += len(members) - len(read)
    require_within(len(read), MAX_FILES, "files")
    require_within(unpacked_size(read), MAX_UNPACKED_BYTES, "bytes")
    if any(each.flag_bits & 1 for each in read):
        raise Unreadable("The zip archive is encrypted. Unpack it first.")
    # For the other methods, `zipfile` sets no bound on what one step unpacks.
    if any(each.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for each in read):
        raise Unreadable("The zip archive is packed by another method than deflate. Unpack it first.")

    def unpack(member: zipfile.ZipInfo) -> BinaryIO:
        try:
            with archive.open(member) as stream:
                return io.BytesIO(stream.read(member.file_size + 1))
        except (zipfile.BadZipFile, zlib.error, EOFError):
            raise InvalidInput("The zip archive is damaged.") from None

    return (Source(partial(unpack, each), each.filename) for each in read)
