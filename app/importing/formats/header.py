"""Finding the header of a table, and with it the delimiter."""

import csv
import io
import re
from collections import Counter
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from attestmem.importing.columns import MAX_ROW_CHARACTERS, Columns
from attestmem.ledger.errors import InvalidInput

HEADER_SEARCH_ROWS = 50

_DELIMITERS = ",;\t|"
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|"}
# Splits nothing, so that a table of one column keeps its commas.
_NO_DELIMITER = "\x1f"
_SEP_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t ]*[\r\n]', re.IGNORECASE)
# How exporters stop a spreadsheet from dropping leading zeros.
_TEXT_FORMULA = re.compile(r'="([\d +.-]*)"')
_PADDING = " \t\r\n\0\x1a\ufeff\xa0\u202f\u3000"


class NoHeader(InvalidInput):
    """None of the first rows names the expected columns."""


class Header(NamedTuple):
    delimiter: str
    number: int
    cells: list[str]
    """Those that are filled."""
    context: list[str]
    """The lines down to the header's own."""
    doubtful: bool
    """Whether it may as well be a line of prose that holds a word such as "text"."""


def find_header(head: str, columns: Columns, delimiter: str | None) -> Header:
    """`head` is the start of the file."""
    # The limit is the process's own, so it is only ever raised; reading the rows enforces ours.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    stated = _SEP_LINE.match(head)
    candidates = _delimiter(delimiter) if delimiter else stated[1] if stated else _DELIMITERS
    delimiter, number, cells = _likeliest(head, candidates, columns)
    lines = [line.strip() for line in islice(io.StringIO(head, newline=None), number)]
    if delimiter == _NO_DELIMITER:
        doubtful = any(lines[:-1]) or not columns.has_main(cells)
    else:
        punctuated = delimiter in ",;" and _is_punctuation(delimiter, lines[-1])
        known = sum(columns.match(cell) is not None for cell in cells)
        doubtful = punctuated and not (known > 1 and 2 * known > len(cells))
    return Header(delimiter, number, cells, lines, doubtful and not stated)


def _is_punctuation(mark: str, line: str) -> bool:
    """Whether a space follows it each time, except inside a number and at the end."""
    return f"{mark} " in line and not re.search(rf"(?<!\d){mark}\S|{mark}[^\s\d]", line)


def is_tabular(head: str) -> bool:
    """Whether most of the first rows split alike, at a mark that is not used as in a sentence."""
    for delimiter in _DELIMITERS:
        text = re.sub(r"[,;] ", " ", head)
        with suppress(csv.Error):
            rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
            widths = Counter(len(cells) for cells in islice(rows, HEADER_SEARCH_ROWS) if cells)
            if any(width > 1 and count > max(1, 0.6 * widths.total()) for width, count in widths.items()):
                return True
    return False


def _delimiter(spelling: str) -> str:
    delimiter = _DELIMITER_NAMES.get(spelling.lower(), spelling)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise InvalidInput("--delimiter must be one character other than a quote, or the word tab.")
    return delimiter


def clean(cell: str) -> str:
    cell = cell.strip(_PADDING)
    formula = _TEXT_FORMULA.fullmatch(cell)
    return formula[1] if formula else cell


def _likeliest(head: str, delimiters: str, columns: Columns) -> tuple[str, int, list[str]]:
    """The delimiter and row that give the most expected names; the earliest, if several do."""
    best: tuple[tuple[int, bool], str, int, int, list[str]] | None = None
    for delimiter in delimiters:
        reader = csv.reader(
            io.StringIO(head, newline=""), delimiter=delimiter, skipinitialspace=delimiter != " "
        )
        fullest = header_cells = 0
        with suppress(csv.Error):
            for number, cells in enumerate(islice(reader, HEADER_SEARCH_ROWS), 1):
                filled = [unmarked(cell, delimiter) for cell in map(clean, cells) if cell]
                if columns.names:
                    matches = len({columns.match(cell) for cell in filled} - {None})
                    # Under a row as full as itself, one such word is a value that happens to be a name.
                    if matches == 1 and fullest >= len(filled) > 1:
                        matches = 0
                else:
                    matches = len(filled)
                score = (matches, columns.has_main(filled))
                # Whatever it holds, a row that fits under a usable header is data.
                if matches and len(filled) > header_cells:
                    if best is None or score > best[0]:
                        best = (score, delimiter, number, len(cells), filled)
                    if score[1]:
                        header_cells = len(cells) if len(filled) > 1 else 1
                fullest = max(fullest, len(filled))
    if best is None:
        # The row that should be the header may be a record, so its cells are not repeated.
        wanted = f" names a column such as {columns.names[0]!r}" if columns.names else " has a value"
        raise NoHeader(f"The file is not JSON, and none of its first {HEADER_SEARCH_ROWS} rows{wanted}.")
    _, delimiter, number, width, filled = best
    return (_NO_DELIMITER if width == 1 and len(delimiters) > 1 else delimiter), number, filled


def unmarked(title: str, delimiter: str) -> str:
    """A title of a Markdown table without its emphasis."""
    return title.strip("*`") if delimiter == "|" and title[:1] in "*`" else title
