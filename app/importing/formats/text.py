"""Bytes to text. Unicode and Windows-1252 are recognised; any other encoding must be named, never guessed."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

from attestmem.importing.formats.source import MIB, FilePath, Source, open_source
from attestmem.ledger.errors import InvalidInput

MAX_TEXT_FILE_BYTES = 16 * MIB

# UTF-32 comes first, because its little-endian mark begins with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_SIGNATURES = (
    (b"PK\x03\x04", "a spreadsheet (.xlsx, .ods) or a zip archive. Save it as CSV, or unpack it"),
    (b"\xd0\xcf\x11\xe0", "a spreadsheet (.xls) or another Office document. Save it as CSV"),
    ((b"\x1f\x8b", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"BZh91AY"), "compressed. Unpack it first"),
    (b"%PDF-", "a PDF, not plain text"),
    (b"{\\rtf", "rich text. Save it as plain text"),
    (b"SQLite format 3\x00", "a SQLite database. Export its table as CSV"),
    (b"PAR1\x15", "in Parquet format. Export it as CSV or JSON Lines"),
)
_CONTROL = re.compile(rb"[\x01-\x08\x0e-\x19]")
_PLAIN = re.compile(r"[\t\r\n -~]")
_UTF8_LETTER = re.compile(r"[^\x00-\x7f\ufffd]")

# What another code page looks like when read as Windows-1252.
_PUNCTUATION = "\xa0\xad‘’“”„«»‹›–—…•·´°×®™©€§"
_HIGH = re.compile(r"[^\x00-\x7f]+")
_FOREIGN = re.compile(
    rf"[^\x00-\x7f{_PUNCTUATION}]{{4,}}"  # a whole word of high bytes
    rf"|(?<![A-Za-z\x80-\uffff])[À-ÿ]{{2,}}(?![A-Za-z\x80-\uffff])"
    r"|[a-z][À-ÖØ-ÞŠŒŽŸ]"  # a capital inside a word
    r"|[^\W\d_][¡-¦¨ª¬¯±-³¶¸¹º¼-¿÷‚†‡ˆ‰˜][^\W\d_]"  # a symbol inside a word
    r"|[£¥³¹][a-zà-ÿ]{2}|[ƒ\ufffd]"
)


def read_text(path: FilePath, *, encoding: str | None = None) -> str:
    """The whole of a small text file, with no byte-order mark and with `\\n` for every line end."""
    with open_source(path) as source:
        if source.rewound().seek(0, io.SEEK_END) > MAX_TEXT_FILE_BYTES:
            raise InvalidInput(f"The file is larger than {MAX_TEXT_FILE_BYTES // MIB} MiB.")
        with decoded(source, choose_encoding(source, encoding, option=None)) as text:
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
        raise InvalidInput("The file changed while it was being read.") from None
    finally:
        # Dropping the wrapper would close the source. An abandoned pass may find it closed already.
        with suppress(ValueError):
            text.detach()


def choose_encoding(source: Source, named: str | None, option: str | None = "--encoding") -> str:
    """An encoding in which the whole file decodes. A byte-order mark outranks `named`."""
    head = source.rewound().read(8192)
    for signature, kind in _SIGNATURES:
        if head.startswith(signature):
            raise InvalidInput(f"The file is {kind}.")
    named = _codec(named) if named else None
    wide = _wide_encoding(head)
    if named in ("utf-16", "utf-32"):
        named = wide or f"{named}-le"
    known = next((name for mark, name in _MARKS if head.startswith(mark)), named or wide)
    if known is None and _is_binary(head):
        raise InvalidInput("The file is binary, not text.")
    line = _first_bad_line(source, known or "utf-8")
    if line is None:
        return known or "utf-8"
    if known or _is_damaged_utf8(source):
        raise InvalidInput(
            f"Line {line} is not valid {known or 'utf-8'}: the file is cut short, is damaged, "
            "or holds text in another encoding. Save it again as UTF-8."
        )
    if _is_western(source):
        return "cp1252"
    advice = f", or name its encoding with {option} (such as cp1250, cp1251, cp932, cp949 or gb18030)"
    raise InvalidInput(
        f"The file's encoding is not UTF-8 (see line {line}) and does not look like Windows-1252. "
        f"Save it as UTF-8{advice if option else ''}."
    )


def _codec(name: str) -> str:
    try:
        "a".encode(name)  # Also refuses the codecs that are not text encodings, such as zlib.
    except (LookupError, ValueError):
        raise InvalidInput(f"{name!r} is not a known text encoding. Try utf-8 or cp1252.") from None
    return codecs.lookup(name).name


def _wide_encoding(head: bytes) -> str | None:
    """UTF-16 or UTF-32 with no mark, known by the zero bytes that pad its ASCII characters."""
    zeros = head.count(0)
    if not zeros:
        return None
    for name in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"):
        text = head.decode(name, "replace")
        starts_plain = len(_PLAIN.findall(text[:8])) == len(text[:8])
        explains_zeros = zeros >= 4 and "\n" in text and len(_PLAIN.findall(text)) >= 0.75 * zeros
        if starts_plain or explains_zeros:
            return _byte_order(head, name)
    return None


def _byte_order(head: bytes, name: str) -> str:
    if name.startswith("utf-32"):
        return name
    return "utf-16-le" if head[1::2].count(0) >= head[::2].count(0) else "utf-16-be"


def _is_binary(head: bytes) -> bool:
    # Zeros alone do not tell: fixed-width exports pad their values with them.
    return head.startswith(b"\0") or len(_CONTROL.findall(head)) > max(2, len(head) // 50)


def _first_bad_line(source: Source, encoding: str) -> int | None:
    decoder = codecs.getincrementaldecoder(encoding)()
    line = 1
    try:
        for block in source.blocks():
            line += decoder.decode(block).count("\n")
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        return line + error.object[: error.start].decode(encoding, "replace").count("\n")
    except UnicodeError:
        return line
    return None


def _is_damaged_utf8(source: Source) -> bool:
    """Whether the file is UTF-8 in part, so that reading it as Windows-1252 would garble that part."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    good = bad = 0
    for block in source.blocks():
        for line in decoder.decode(block).split("\n"):
            if "\ufffd" in line:
                bad += 1
            elif _UTF8_LETTER.search(line):
                good += 1
    return good * 20 > bad


def _is_western(source: Source) -> bool:
    runs = foreign = 0
    for block in source.blocks():
        text = block.decode("cp1252", "replace")
        if "\ufffd" in text:
            return False
        runs += len(_HIGH.findall(text))
        foreign += len(_FOREIGN.findall(text))
    return foreign * 50 <= runs
