"""Rows from a file of any supported format, which is told by its content and never by its name."""

from collections.abc import Iterator, Sequence

from attestmem.importing.columns import Columns, Row
from attestmem.importing.formats.json_rows import json_rows, looks_like_json
from attestmem.importing.formats.source import FilePath, Source, open_source
from attestmem.importing.formats.table_rows import table_rows
from attestmem.importing.formats.text import choose_encoding, decoded
from attestmem.ledger.errors import InvalidInput

_HEAD_CHARACTERS = 262_144
_SIGNATURES = (
    (b"PK\x03\x04", "a spreadsheet (.xlsx, .ods) or a zip archive. Save it as CSV, or unpack it"),
    (b"\xd0\xcf\x11\xe0", "a spreadsheet (.xls) or another Office document. Save it as CSV"),
    ((b"\x1f\x8b", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"BZh91AY"), "compressed. Unpack it first"),
    (b"%PDF-", "a PDF, not plain text"),
    (b"{\\rtf", "rich text. Save it as plain text"),
    (b"SQLite format 3\x00", "a SQLite database. Export its table as CSV"),
    (b"PAR1\x15", "in Parquet format. Export it as CSV or JSON Lines"),
)


class RowFile:
    """Each iteration is a fresh pass over the rows."""

    def __init__(
        self, source: Source, columns: Sequence[str], encoding: str | None, delimiter: str | None
    ) -> None:
        self._source = source
        self._columns = Columns(columns)
        self._delimiter = delimiter
        start = source.rewound().read(16)
        for signature, kind in _SIGNATURES:
            if start.startswith(signature):
                raise InvalidInput(f"The file is {kind}.")
        self._encoding = choose_encoding(source, encoding)
        with decoded(source, self._encoding) as text:
            self._head = text.read(_HEAD_CHARACTERS)
        if not self._head.strip():
            raise InvalidInput("The file is empty.")
        if self._head.lstrip().lower().startswith(("<?xml", "<!doctype", "<html", "<table")):
            raise InvalidInput("The file is XML or HTML. Save it as CSV or JSON.")

    def __iter__(self) -> Iterator[tuple[int, Row]]:
        with decoded(self._source, self._encoding) as text:
            if looks_like_json(self._head):
                yield from json_rows(text, self._columns)
            else:
                yield from table_rows(text, self._head, self._columns, self._delimiter)


def read_rows(
    path: FilePath, columns: Sequence[str] = (), *, encoding: str | None = None, delimiter: str | None = None
) -> Iterator[tuple[int, Row]]:
    """Stream `(row number, row)` from JSON Lines, JSON, CSV or TSV.

    `columns` are the expected names, beginning with one that every row has. They find a table's header, and
    come back spelled as given here. Other names are kept as they are. A table's cells are trimmed strings,
    or None where empty. A header with no rows under it, or `[]`, yields nothing.
    """
    with open_source(path) as source:
        yield from RowFile(source, columns, encoding, delimiter)
