"""Bytes to text. Unicode and Windows-1252 are recognised; any other encoding must be named."""

import codecs
import io
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

from charset_normalizer import from_bytes

from attestmem.importing.formats.source import MIB, FilePath, Source, open_source
from attestmem.ledger.errors import InvalidInput

MAX_TEXT_FILE_BYTES = 16 * MIB
ASSUMED = "cp1252"

# In order of preference. Here UTF-16 and UTF-32 count only with a byte-order mark.
_NARROW = ["utf_8", "utf_16", "utf_32", ASSUMED]
# Nearly any bytes decode as these, but a file in one of them has a zero by the end of its first line.
_WIDE = ["utf_16", "utf_32", "utf_16_le", "utf_16_be", "utf_32_le", "utf_32_be"]
# The share of unlikely characters, by the library's measure, above which Windows-1252 is not assumed.
_MOST_CHAOS = 0.5
_ADVICE = "Save it as UTF-8, or import it with --encoding (such as cp1250, cp1251, cp932 or gb18030)."


def read_text(path: FilePath, *, encoding: str | None = None) -> str:
    """The whole of a small text file, with no byte-order mark and with `\\n` for every line end."""
    with open_source(path) as source:
        return whole_text(source, choose_encoding(source, encoding))


def whole_text(source: Source, encoding: str) -> str:
    if source.rewound().seek(0, io.SEEK_END) > MAX_TEXT_FILE_BYTES:
        raise InvalidInput(f"The file is larger than {MAX_TEXT_FILE_BYTES // MIB} MiB.")
    with decoded(source, encoding) as text:
        return text.read().replace("\r\n", "\n").replace("\r", "\n")


@contextmanager
def decoded(source: Source, encoding: str) -> Iterator[TextIO]:
    """One pass over the text, from just after any byte-order mark, with line ends as they are."""
    text = io.TextIOWrapper(source.rewound(), encoding=encoding, newline="")
    try:
        if text.read(1) != "\ufeff":
            text.seek(0)
        yield text
    except UnicodeError:
        raise InvalidInput(f"The file is cut short, or is not all in {encoding}. {_ADVICE}") from None
    finally:
        # Dropping the wrapper would close the source. An abandoned pass may find it closed already.
        with suppress(ValueError):
            text.detach()


def choose_encoding(source: Source, named: str | None) -> str:
    """The encoding to read the file in. A byte-order mark outranks `named`."""
    sample = source.sample()
    wide = b"\0" in sample[: len(sample.partition(b"\n")[0]) + 2]
    tried = _WIDE if wide else _NARROW
    found = from_bytes(sample, 1, 4096, threshold=math.inf, cp_isolation=tried, preemptive_behaviour=False)
    best = min(found, key=lambda each: each.chaos if wide else tried.index(each.encoding), default=None)
    named = named and _codec(named)
    if named and not (best and (best.bom or (named in ("utf-16", "utf-32") and wide))):
        return named
    if best is None or (best.encoding == ASSUMED and best.chaos > _MOST_CHAOS):
        raise InvalidInput(f"The file is binary, damaged, or neither Unicode nor Windows-1252. {_ADVICE}")
    return codecs.lookup(best.encoding).name


def _codec(name: str) -> str:
    try:
        "a".encode(name)  # Also refuses the codecs that are not text encodings, such as zlib.
    except (LookupError, ValueError):
        raise InvalidInput(f"{name!r} is not a known text encoding. Try utf-8 or cp1252.") from None
    return codecs.lookup(name).name
