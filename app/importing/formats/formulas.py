"""The cells of a workbook whose formula has no stored result, which calamine cannot tell from empty ones."""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from itertools import product
from xml.etree.ElementTree import Element, fromstring, iterparse

Cell = tuple[int, int]
"""Its row and its column, from 0."""


def cell_name(row: int, column: int) -> str:
    """B3 for (2, 1)."""
    letters = ""
    while column >= 0:
        column, letters = column // 26 - 1, chr(ord("A") + column % 26) + letters
    return f"{letters}{row + 1}"


def without_values(archive: zipfile.ZipFile, sheet: str) -> Iterator[Cell]:
    if "xl/workbook.xml" in archive.namelist():
        yield from _in_xlsx(archive, sheet)
    elif "content.xml" in archive.namelist():
        yield from _in_ods(archive, sheet)


def _attributes(element: Element) -> dict[str, str]:
    return {name.rpartition("}")[2]: value for name, value in element.items()}


def _in_xlsx(archive: zipfile.ZipFile, sheet: str) -> Iterator[Cell]:
    sheets = map(_attributes, fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"))
    link = next(each["id"] for each in sheets if each["name"] == sheet)
    links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
    part = posixpath.normpath(posixpath.join("/xl", target))[1:]
    if not re.search(rb"[<:]f[ >/]", archive.read(part)):
        return
    row = 0
    for _, element in iterparse(archive.open(part)):
        if element.tag.endswith("}row"):
            row, column = int(element.get("r", row + 1)), 0
            for cell in element:
                letters = reversed(cell.get("r", "").rstrip("0123456789"))
                column = sum((ord(each) - 64) * 26**at for at, each in enumerate(letters)) or column + 1
                value = cell.findtext("{*}v", cell.findtext(".//{*}t"))
                # A formula may well give empty text, and its cell then says so.
                if cell.find("{*}f") is not None and not value and (value is None or cell.get("t") != "str"):
                    yield row - 1, column - 1
            element.clear()


def _in_ods(archive: zipfile.ZipFile, sheet: str) -> Iterator[Cell]:
    """Here an error too is such a cell."""
    if b":formula" not in archive.read("content.xml"):
        return
    row, name = 0, None
    for event, element in iterparse(archive.open("content.xml"), ("start", "end")):
        if event == "start" and element.tag.endswith("}table"):
            row, name = 0, _attributes(element).get("name")
        elif event == "end" and element.tag.endswith("}table-row"):
            rows, column = int(_attributes(element).get("number-rows-repeated", 1)), 0
            for cell in element:
                about = _attributes(cell)
                columns = int(about.get("number-columns-repeated", 1))
                kinds = [value for key, value in cell.items() if key.endswith("}value-type")]
                if name == sheet and "formula" in about and ("error" in kinds or not (kinds or len(cell))):
                    yield from product(range(row, row + rows), range(column, column + columns))
                column += columns
            row += rows
            element.clear()
