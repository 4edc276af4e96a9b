"""Rows from CSV, TSV and Markdown tables as spreadsheets and people save them."""

import csv
import re
from collections.abc import Iterator
from typing import TextIO

from attestmem.importing.columns import MAX_ROW_CHARACTERS, Columns, Row
from attestmem.importing.formats.header import Header, clean, unmarked
from attestmem.ledger.errors import InvalidInput

_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
# The line under a Markdown table's header.
_RULE = re.compile(r"[:+]*-[-:+]+")
_ESCAPED_PIPE, _STAND_IN = "\\|", "\x1f"


class StrayQuote(InvalidInput):
    """The file breaks CSV's rules for quotes."""


def table_rows(text: TextIO, header: Header, columns: Columns, *, quoted: bool) -> Iterator[tuple[int, Row]]:
    """Rows are numbered as a spreadsheet shows them. Unless `quoted`, a quote is a character as any other."""
    delimiter = header.delimiter
    rows = split_rows(text, header, quoted=quoted)
    _, titles = next(rows)
    names = _names(header.number, [unmarked(title, delimiter) for title in titles], columns)
    named = max(place for place, cell in enumerate(titles, 1) if cell)
    width = 0
    for number, cells in rows:
        # Besides empty rows: a code fence, and the header again where two exports were joined.
        if not any(cells) or cells == ["```"] or (cells == titles and named > 1):
            continue
        if delimiter == "|" and _RULE.fullmatch("".join(cells)):
            continue
        # Rows may all end in a spare separator. If only some do, a value has probably been split.
        if len(cells) < named or any(cells[len(titles) :]) or len(cells) != (width or len(cells)):
            raise InvalidInput(
                f"Row {number} has {len(cells)} cells where {width or len(titles)} are expected. Put quotes "
                f"around any value that holds {delimiter!r} or a line break, and check the file is whole. "
                "If the file holds notes and is no table, pass --format notes."
            )
        width = len(cells)
        if _is_total(cells):
            raise InvalidInput(f"Row {number} is a row of totals, not a record. Remove it.")
        yield (
            number,
            {
                name: cell or None
                for name, title, cell in zip(names, titles, cells, strict=False)
                if title or cell
            },
        )


def _is_total(cells: list[str]) -> bool:
    if not _TOTAL.fullmatch(cells[0]) or all(cells):
        return False
    rest = "".join(cells[1:])
    return bool(rest) and not any(character.isalpha() for character in rest)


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


def split_rows(text: TextIO, header: Header, *, quoted: bool) -> Iterator[tuple[int, list[str]]]:
    """The cells of the header, and of each row under it."""
    delimiter, first, number, size = header.delimiter, header.number, 1, 0
    markdown = delimiter == "|" and header.context[-1].startswith("|")

    def lines() -> Iterator[str]:
        nonlocal size
        while line := text.readline(MAX_ROW_CHARACTERS + 1):
            size += len(line)
            if size > MAX_ROW_CHARACTERS:
                raise StrayQuote(
                    f"Row {number} is longer than {MAX_ROW_CHARACTERS:,} characters or has an unclosed quote."
                )
            yield line.replace(_ESCAPED_PIPE, _STAND_IN) if markdown else line

    feed = lines()
    # A title may use quotes as it likes; from the header on, a stray one could swallow rows.
    titles = csv.reader(feed, delimiter=delimiter, skipinitialspace=delimiter != " ")
    table = csv.reader(
        feed, titles.dialect, strict=True, quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    )
    try:
        while (cells := next(titles if number < first else table, None)) is not None:
            if number >= first:
                yield number, [clean(cell.replace(_STAND_IN, "|") if markdown else cell) for cell in cells]
            number, size = number + 1, 0
    except csv.Error:
        raise StrayQuote(
            f"Row {number} has a stray or unclosed quote, or the file is truncated. Inside a quoted value, "
            'write a quote twice (""). If no value is quoted, pass --keep-quotes.'
        ) from None
