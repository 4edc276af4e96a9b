"""The sheets of a workbook (.xlsx, .xlsm, .xlsb, .xls, .ods), each as the CSV that holds the same cells."""

import csv
import io
import zipfile
from datetime import date, time

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from attestmem.importing.formats.source import MIB, Source
from attestmem.ledger.errors import InvalidInput

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
MAX_UNPACKED_BYTES = 256 * MIB
MAX_CELLS = 20_000_000


def sheets(source: Source, named: str | None) -> dict[str, str]:
    """By name: the sheet that is `named`, or else each visible one that holds anything."""
    try:
        if _unpacked_size(source) > MAX_UNPACKED_BYTES:
            raise InvalidInput(
                f"The workbook is over {MAX_UNPACKED_BYTES // MIB} MiB unpacked. Save it as CSV."
            )
        book = CalamineWorkbook.from_filelike(source.rewound())
        shown = [
            each.name
            for each in book.sheets_metadata
            if each.typ == SheetTypeEnum.WorkSheet and each.visible == SheetVisibleEnum.Visible
        ]
        if named is not None and named not in book.sheet_names:
            raise InvalidInput(f"--sheet names none of the workbook's {len(book.sheet_names)} sheets.")
        found = {name: book.get_sheet_by_name(name) for name in (shown if named is None else [named])}
        return {name: _as_csv(sheet) for name, sheet in found.items() if sheet.height}
    except (CalamineError, zipfile.BadZipFile, NotImplementedError, UnicodeError):
        raise InvalidInput(
            "The file is a damaged or password-protected spreadsheet, another Office document, or a zip "
            "archive. Save it as CSV, or unpack it."
        ) from None


def _unpacked_size(source: Source) -> int:
    if source.rewound().read(4) != SIGNATURES[0]:
        return source.rewound().seek(0, io.SEEK_END)
    with zipfile.ZipFile(source.rewound()) as archive:
        return sum(each.file_size for each in archive.infolist())


def _as_csv(sheet: CalamineSheet) -> str:
    last_row, last_column = sheet.end or (0, 0)
    if (last_row + 1) * (last_column + 1) > MAX_CELLS:
        raise InvalidInput(f"A sheet spans more than {MAX_CELLS:,} cells. Save it as CSV.")
    rows = sheet.to_python(skip_empty_area=False)
    # A cell that is merged down several rows, such as a subject, belongs to each of them.
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[column : column + 1] = rows[top][column : column + 1]
    text = io.StringIO(newline="")
    csv.writer(text).writerows(map(_spelled, row) for row in rows)
    return text.getvalue()


def _spelled(cell: object) -> str:
    if isinstance(cell, float):
        # A spreadsheet keeps 15 digits. A longer number is spelled so that it is refused as a name.
        return f"{cell:.15g}" if abs(cell) < 1e15 else f"{cell:.14E}"
    return cell.isoformat() if isinstance(cell, date | time) else str(cell)
