"""Rows from a table, a workbook or JSON, which are told apart by their content."""

import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, suppress
from functools import cached_property
from typing import TextIO

from attestmem.importing.columns import Columns, Row
from attestmem.importing.formats import workbook
from attestmem.importing.formats.header import Header, NoHeader, find_header
from attestmem.importing.formats.json_rows import json_rows, looks_like_json
from attestmem.importing.formats.limits import MAX_UNPACKED_BYTES, Unreadable
from attestmem.importing.formats.sandbox import Sandbox
from attestmem.importing.formats.source import FilePath, Source, open_source
from attestmem.importing.formats.table_rows import StrayQuote, split_rows, table_rows
from attestmem.importing.formats.text import choose_encoding, decoded
from attestmem.importing.options import ImportOptions
from attestmem.inputs.encodings import ASSUMED
from attestmem.ledger.errors import InvalidInput

_HEAD_CHARACTERS = 262_144
_SIGNATURES = (
    ((b"\x1f\x8b", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"BZh91AY"), "compressed. Unpack it first"),
    (b"%PDF-", "a PDF, not plain text"),
    (b"{\\rtf", "rich text. Save it as plain text"),
    (b"SQLite format 3\x00", "a SQLite database. Export its table as CSV"),
    (b"PAR1\x15", "in Parquet format. Export it as CSV or JSON Lines"),
)


class RowFile:
    """Each iteration is a fresh pass. `warnings` has, by topic, what a user should know of the reading."""

    def __init__(self, source: Source, columns: Sequence[str], options: ImportOptions) -> None:
        self._source, self._columns = source, Columns(columns)
        self._delimiter, self._keep_quotes = options.delimiter, options.keep_quotes
        self.warnings: dict[str, str] = {}
        self.left_out: Counter[str] = Counter()
        self._ignored = {self._columns.match(name) for name in options.ignore}
        start = source.rewound().read(16)
        for signature, kind in _SIGNATURES:
            if start.startswith(signature):
                raise Unreadable(f"The file is {kind}.")
        self.is_workbook = start.startswith(workbook.SIGNATURES)
        if self.is_workbook:
            self._source = Source(io.BytesIO(self._sheet(options.sheet).encode()))
            self.encoding, self._delimiter, self._keep_quotes = "utf-8", ",", False
        elif options.sheet is not None:
            raise InvalidInput("--sheet applies only to a workbook.")
        else:
            self.encoding = choose_encoding(source, options.encoding)
        if self.encoding == ASSUMED and not options.encoding:
            self.warnings["encoding"] = (
                f"The file is not Unicode, so Windows-1252 ({ASSUMED}) was assumed. If it is in another "
                "encoding, such as cp1250, letters with accents are wrong: pass --encoding."
            )
        with self._text() as text:
            self.head = text.read(_HEAD_CHARACTERS)
        if not self.head.strip():
            raise Unreadable("The file is empty.")
        if self.head.lstrip().lower().startswith(("<?xml", "<!doctype", "<html", "<table")):
            raise Unreadable(
                "The file is XML or HTML. Save it as CSV or JSON, or import a page with --format html."
            )
        self.is_json = not self.is_workbook and looks_like_json(self.head)

    @property
    def held_size(self) -> int:
        return len(self.head) + (self._source.rewound().seek(0, io.SEEK_END) if self.is_workbook else 0)

    @cached_property
    def header(self) -> Header:
        return find_header(self.head, self._columns, self._delimiter)

    def take_any_header(self) -> bool:
        """For a table that names none of the expected columns. False if what heads it looks like a record."""
        with suppress(NoHeader):
            header = find_header(self.head, Columns(()), self._delimiter)
            if len(header.cells) > 1 and all(map(_is_title, header.cells)):
                self.header = header
                return True
        return False

    def __iter__(self) -> Iterator[tuple[int, Row]]:
        if self.is_json:
            with self._text() as text:
                yield from json_rows(text, self._columns, self.warnings)
            return
        header, quoted = self.header, self._quoted
        if any(line.strip(",;`") and not line.startswith(("sep=", "```")) for line in header.context[:-1]):
            self.warnings["titles"] = (
                f"What stands above the header, in row {header.number}, was taken for a title and left out."
            )
        with self._text() as text:
            rows = table_rows(text, header, self._columns, quoted=quoted)
            yield from self._without_broken_cells(rows) if self.is_workbook else rows

    def _without_broken_cells(self, rows: Iterator[tuple[int, Row]]) -> Iterator[tuple[int, Row]]:
        """Read as empty, such a cell would give its record the default scope or subject."""
        self.left_out.clear()
        for number, row in rows:
            for column, cell in row.items():
                is_broken = str(cell).startswith(workbook.BROKEN)
                is_field = self._columns.match(column) not in (None, *self._ignored)
                if (is_broken and is_field) or column.startswith(workbook.BROKEN):
                    raise InvalidInput(
                        f"Cell {(cell if is_field else column)[1:]} holds an error, such as #REF! or #N/A, "
                        "or a formula with no stored value. Mend it, and save the file from a spreadsheet."
                    )
                if is_broken:
                    row[column] = None
                    self.left_out["cells that hold an error or a formula with no value"] += 1
            if any(row.values()):
                yield number, row

    def _text(self) -> AbstractContextManager[TextIO]:
        return decoded(self._source, self.encoding)

    @cached_property
    def _quoted(self) -> bool:
        """CSV has rules for quotes. Between tabs or pipes, some programs follow them and others do not."""
        delimiter = self.header.delimiter
        if self._keep_quotes or delimiter not in "\t|":
            return not self._keep_quotes
        try:
            with self._text() as text:
                for number, cells in split_rows(text, self.header, quoted=True):
                    if any(delimiter in cell and "\n" in cell for cell in cells):
                        self.warnings["quotes"] = (
                            f"Row {number} has quotes around what may be several rows, and was read as "
                            "one. If the quotes are part of the text, pass --keep-quotes."
                        )
        except StrayQuote:
            self.warnings["quotes"] = "Not all quotes enclose a cell, so each was read as part of the text."
            return False
        return True

    def _sheet(self, named: str | None) -> str:
        """No message names a sheet, which may be named after a person."""
        with closing(Sandbox()) as sandbox:
            sheets: list[str] = sandbox.call("workbook.sheets", self._source.whole(MAX_UNPACKED_BYTES), named)
        usable = []
        for text in sheets:
            with suppress(NoHeader):
                header = find_header(text[:_HEAD_CHARACTERS], self._columns, ",")
                usable += [text] if self._columns.has_main(header.cells) or not self._columns.names else []
        if (count := len(usable or sheets)) > 1:
            raise InvalidInput(f"{count} sheets have rows to import. Name one at a time with --sheet.")
        if len(sheets) > 1:
            self.warnings["sheets"] = (
                f"Only one of the {len(sheets)} sheets has a header that fits, and the others were left "
                "out. To read another, pass --sheet."
            )
        return next(iter(usable or sheets), "")


def _is_title(cell: str) -> bool:
    """A column's name is short, and has more letters than digits, unless it is a year."""
    letters, digits = sum(map(str.isalpha, cell)), sum(map(str.isdecimal, cell))
    return len(cell) <= 100 and (letters >= digits or re.search(r"(?<![\d/.-])20\d\d$", cell) is not None)


def read_rows(
    path: FilePath, columns: Sequence[str] = (), *, encoding: str | None = None, delimiter: str | None = None
) -> Iterator[tuple[int, Row]]:
    """Stream `(row number, row)` from JSON Lines, JSON, CSV, TSV, a Markdown table or a workbook.

    `columns` are the expected names, beginning with one that every row has. They find a table's header, and
    come back spelled as given here. Other names are kept as they are. A table's cells are trimmed strings,
    or None where empty. A header with no rows under it, or `[]`, yields nothing.
    """
    with open_source(path) as source:
        yield from RowFile(source, columns, ImportOptions(encoding=encoding, delimiter=delimiter))
