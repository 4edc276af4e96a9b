"""The sheets of a workbook (.xlsx, .xlsm, .xlsb, .xls, .ods), each as the CSV that holds the same cells."""

import csv
import io
import zipfile
from collections.abc import Iterable
from datetime import date, time
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from attestmem.importing.formats.formulas import Cell, cell_name, without_values
from attestmem.importing.formats.limits import (
    MAX_UNPACKED_BYTES,
    MIB,
    Unreadable,
    open_zip,
    require_within,
    unpacked_size,
)
from attestmem.importing.formats.sandbox import SECONDS, allow
from attestmem.ledger.errors import InvalidInput

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
MAX_CELLS = 20_000_000
MAX_CHARACTERS = 200_000_000
# Begins a cell whose value is unknown, before the cell's name. Unicode reserves it for a program's own use.
BROKEN = "\ufdd1"


def sheets(data: bytes, named: str | None) -> list[str]:
    """The sheet that is `named`, or else each visible one that holds anything."""
    try:
        archive = open_zip(data) if data.startswith(SIGNATURES[0]) else None
        require_within(
            size := unpacked_size(archive.infolist()) if archive else len(data), MAX_UNPACKED_BYTES, "bytes"
        )
        allow(SECONDS + size / MIB)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        shown = [
            each.name
            for each in book.sheets_metadata
            if each.typ == SheetTypeEnum.WorkSheet and each.visible == SheetVisibleEnum.Visible
        ]
        if named is not None and named not in book.sheet_names:
            raise InvalidInput(f"--sheet names none of the workbook's {len(book.sheet_names)} sheets.")
        found: list[str] = []
        for name in shown if named is None else [named]:
            if (sheet := book.get_sheet_by_name(name)).height:
                unknown = without_values(archive, name) if archive else ()
                found.append(_as_csv(sheet, unknown, sum(map(len, found))))
        return found
    except (CalamineError, zipfile.BadZipFile, NotImplementedError, UnicodeError):
        raise Unreadable(
            "The file is a damaged or password-protected spreadsheet, another Office document, or a zip "
            "archive. Save it as CSV, or give it the suffix of its format."
        ) from None


def _as_csv(sheet: CalamineSheet, unknown: Iterable[Cell], size: int) -> str:
    """`size` is that of the sheets before it."""
    last_row, last_column = sheet.end or (0, 0)
    if (last_row + 1) * (last_column + 1) > MAX_CELLS:
        raise Unreadable(f"A sheet spans more than {MAX_CELLS:,} cells. Save it as CSV.")
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for top, column in unknown:
        if top <= last_row and column <= last_column:
            rows[top][column] = BROKEN
    # A cell that is merged down several rows, such as a subject, belongs to each of them.
    for (top, column), (bottom, _) in _merged(sheet):
        for row in rows[top + 1 : bottom + 1]:
            row[column : column + 1] = rows[top][column : column + 1]
    text = io.StringIO(newline="")
    writer = csv.writer(text)
    for top, row in enumerate(rows):
        size += writer.writerow(
            BROKEN + cell_name(top, column)
            if cell is BROKEN or isinstance(cell, CellError)
            else _spelled(cell)
            for column, cell in enumerate(row)
        )
        require_within(size, MAX_CHARACTERS)
    return text.getvalue()


def _merged(sheet: CalamineSheet) -> list[tuple[Cell, Cell]]:
    try:
        return sheet.merged_cell_ranges
    except MergedCellsNotSupported:  # In an .ods.
        return []


def _spelled(cell: object) -> str:
    if isinstance(cell, float):
        # A spreadsheet keeps 15 digits. A longer number is spelled so that it is refused as a name.
        return f"{cell:.15g}" if abs(cell) < 1e15 else f"{cell:.14E}"
    return cell.isoformat() if isinstance(cell, date | time) else str(cell)
