"""How much one file may unpack to, and the refusal of a file that cannot be read at all."""

import io
import zipfile
from collections.abc import Iterable

from attestmem.ledger.errors import InvalidInput

MIB = 1024 * 1024
MAX_UNPACKED_BYTES = 256 * MIB
MAX_DOCUMENT_CHARACTERS = 32_000_000


class Unreadable(InvalidInput):
    """A scan, or a file that is encrypted, damaged, too large or of a format that is not read.

    Alone it is refused. In a folder or a mail it is left out and counted, since no option would help.
    """


def require_within(size: int, limit: int, unit: str = "characters of text") -> None:
    if size > limit:
        raise Unreadable(f"The file holds more than {limit:,} {unit} once unpacked. Split it.")


def unpacked_size(members: Iterable[zipfile.ZipInfo]) -> int:
    """`zipfile` stops at the size that a member declares, so a false one gains nothing."""
    return sum(each.file_size for each in members)


def open_zip(data: bytes) -> zipfile.ZipFile:
    return zipfile.ZipFile(io.BytesIO(data))
