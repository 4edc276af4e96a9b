"""Bytes to text. Unicode and Windows-1252 are recognised; any other encoding must be named."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

from attestmem.importing.formats.limits import MIB, Unreadable
from attestmem.importing.formats.source import FilePath, Source, open_source
from attestmem.inputs.encodings import is_wide, recognised
from attestmem.ledger.errors import InvalidInput

MAX_TEXT_FILE_BYTES = 16 * MIB
_ADVICE = "Save it as UTF-8, or import it with --encoding (such as cp1250, cp1251, cp932 or gb18030)."


def read_text(path: FilePath, *, encoding: str | None = None) -> str:
    """The whole of a small text file, with no byte-order mark and with `\\n` for every line end."""
    with open_source(path) as source:
        return whole_text(source, choose_encoding(source, encoding))


def whole_text(source: Source, encoding: str, most: int | None = None) -> str:
    source.require_size(most or MAX_TEXT_FILE_BYTES)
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
    best = recognised(sample)
    named = named and _codec(named)
    if named and not (best and (best.bom or (named in ("utf-16", "utf-32") and is_wide(sample)))):
        return named
    if best is None:
        raise Unreadable(f"The file is binary, damaged, or neither Unicode nor Windows-1252. {_ADVICE}")
    return codecs.lookup(best.encoding).name


def _codec(name: str) -> str:
    try:
        "a".encode(name)  # Also refuses the codecs that are not text encodings, such as zlib.
    except (LookupError, ValueError):
        raise InvalidInput(f"{name!r} is not a known text encoding. Try utf-8 or cp1252.") from None
    return codecs.lookup(name).name
