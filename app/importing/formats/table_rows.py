"""Rows from CSV and TSV as spreadsheets and people save them."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import TextIO

from attestmem.importing.columns import MAX_ROW_CHARACTERS, Columns, Row
from attestmem.ledger.errors import InvalidInput

HEADER_SEARCH_ROWS = 50

_DELIMITERS = ",;\t|"
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|"}
# Splits nothing, so that a table of one column keeps its commas.
_NO_DELIMITER = "\x1f"
_SEP_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t ]*[\r\n]', re.IGNORECASE)
# How exporters stop a spreadsheet from dropping leading zeros.
_TEXT_FORMULA = re.compile(r'="([\d +.-]*)"')
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
_PADDING = " \t\r\n\0\x1a\ufeff\xa0\u202f\u3000"


class NoHeader(InvalidInput):
    """None of the first rows names the expected columns."""


def table_rows(text: TextIO, head: str, columns: Columns, delimiter: str | None) -> Iterator[tuple[int, Row]]:
    """Rows are numbered as a spreadsheet shows them. `head` is a copy of the start of `text`."""
    # The limit is the process's own, so it is only ever raised; `_cells` enforces ours.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    stated = _SEP_LINE.match(head)
    candidates = _delimiter(delimiter) if delimiter else stated[1] if stated else _DELIMITERS
    delimiter, header_number = _find_header(head, candidates, columns)
    rows = _cells(text, delimiter, header_number)
    _, header = next(rows)
    names = _names(header_number, header, columns)
    named = max(place for place, cell in enumerate(header, 1) if cell)
    width = 0
    for number, cells in rows:
        # Besides empty rows: a code fence, and the header again where two exports were joined.
        if not any(cells) or cells == ["```"] or (cells == header and named > 1):
            continue
        # Rows may all end in a spare separator. If only some do, a value has probably been split.
        if len(cells) < named or any(cells[len(header) :]) or len(cells) != (width or len(cells)):
            raise InvalidInput(
                f"Row {number} has {len(cells)} cells where {width or len(header)} are expected. Put quotes "
                f"around any value that holds {delimiter!r} or a line break, and check the file is whole."
            )
        width = len(cells)
        if _is_total(cells):
            raise InvalidInput(f"Row {number} is a row of totals, not a record. Remove it.")
        yield (
            number,
            {
                name: cell or None
                for name, title, cell in zip(names, header, cells, strict=False)
                if title or cell
            },
        )


def _delimiter(spelling: str) -> str:
    delimiter = _DELIMITER_NAMES.get(spelling.lower(), spelling)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise InvalidInput("--delimiter must be one character other than a quote, or the word tab.")
    return delimiter


def _clean(cell: str) -> str:
    cell = cell.strip(_PADDING)
    formula = _TEXT_FORMULA.fullmatch(cell)
    return formula[1] if formula else cell


def _is_total(cells: list[str]) -> bool:
    if not _TOTAL.fullmatch(cells[0]) or all(cells):
        return False
    rest = "".join(cells[1:])
    return bool(rest) and not any(character.isalpha() for character in rest)


def _find_header(head: str, delimiters: str, columns: Columns) -> tuple[str, int]:
    """The delimiter and row that give the most expected names; the earliest, if several do."""
    best: tuple[tuple[int, bool], str, int, int] | None = None
    for delimiter in delimiters:
        reader = csv.reader(
            io.StringIO(head, newline=""), delimiter=delimiter, skipinitialspace=delimiter != " "
        )
        fullest = header_cells = 0
        with suppress(csv.Error):
            for number, cells in enumerate(islice(reader, HEADER_SEARCH_ROWS), 1):
                filled = [cell for cell in map(_clean, cells) if cell]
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
                        best = (score, delimiter, number, len(cells))
                    if score[1]:
                        header_cells = len(cells) if len(filled) > 1 else 1
                fullest = max(fullest, len(filled))
    if best is None:
        # The row that should be the header may be a record, so its cells are not repeated.
        wanted = f" names a column such as {columns.names[0]!r}" if columns.names else " has a value"
        raise NoHeader(f"The file is not JSON, and none of its first {HEADER_SEARCH_ROWS} rows{wanted}.")
    _, delimiter, number, width = best
    return (_NO_DELIMITER if width == 1 and len(delimiters) > 1 else delimiter), number


def _names(number: int, header: list[str], columns: Columns) -> list[str]:
    places: dict[str, int] = {}
    for place, title in enumerate(header, 1):
        name = columns.match(title) or title or f"column {place}"
        if name in places:
            raise InvalidInput(
                f"Row {number}: columns {places[name]} and {place} have the same name. Rename or remove one."
            )
        places[name] = place
    return list(places)


def _cells(text: TextIO, delimiter: str, first: int) -> Iterator[tuple[int, list[str]]]:
    number, size = 1, 0

    def lines() -> Iterator[str]:
        nonlocal size
        while line := text.readline(MAX_ROW_CHARACTERS + 1):
            size += len(line)
            if size > MAX_ROW_CHARACTERS:
                raise InvalidInput(
                    f"Row {number} is longer than {MAX_ROW_CHARACTERS:,} characters or has an unclosed quote."
                )
            yield line

    feed = lines()
    # A title may use quotes as it likes; from the header on, a stray one could swallow rows.
    titles = csv.reader(feed, delimiter=delimiter, skipinitialspace=delimiter != " ")
    table = csv.reader(feed, delimiter=delimiter, skipinitialspace=delimiter != " ", strict=True)
    try:
        while (cells := next(titles if number < first else table, None)) is not None:
            if number >= first:
                yield number, [_clean(cell) for cell in cells]
            number, size = number + 1, 0
    except csv.Error as error:
        if "end of data" in str(error):
            raise InvalidInput(f"Row {number} has an unclosed quote, or the file is truncated.") from None
        raise InvalidInput(
            f'Row {number} has a stray or unclosed quote. Inside a quoted value, write a quote twice ("").'
        ) from None
