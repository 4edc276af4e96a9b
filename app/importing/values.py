"""Names, numbers and lists as files spell them.

An error's message says what is wrong with the value ("is not a number"); the caller puts the row and the
field before it.
"""

import ast
import json
import re
import unicodedata
from decimal import Decimal
from typing import Any

from attestmem.importing.columns import fold
from attestmem.importing.formats.json_rows import parse_cell
from attestmem.ledger.errors import InvalidInput

_NUMBER = re.compile(r"([+-]?(?:\d{1,30}(?:[.,]\d{0,60})?|[.,]\d{1,60})(?:[eE][+-]?\d{1,3})?) ?(%?)")
_SCIENTIFIC = re.compile(r"([1-9])[.,]([0-9]+)[eE]\+([0-9]{1,2})")
_QUOTED = r"'(?:[^'\\\n]|\\['\\nt])*+'" + r'|"[^"\\\n]*+"'
_PYTHON_LIST = re.compile(rf"\[(?:{_QUOTED})(?:, ?(?:{_QUOTED}))*+\]")
# What databases, spreadsheets, pandas, R and JavaScript write for no value. Nan and Na are names.
_NULL = re.compile(r"(?i:[(<\[]?null[)>\]]?|#?n/a|none|undefined)|\\N|NaN|nan|NaT|<?NA>?|nil|[-–—]{1,2}")
# The joiners are left in the middle of a name, where they change how Persian or an emoji is written.
_JOINERS = "\u200c\u200d"
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def is_null(value: Any) -> bool:
    return isinstance(value, str) and _NULL.fullmatch(visible(value)) is not None


def visible(name: str) -> str:
    """The name as it prints: with no padding, no invisible characters, and one kind of space."""
    if name.isascii() and name.isprintable():
        return name.strip()
    kinds = ((each, unicodedata.category(each)) for each in _COLOUR.sub("", name))
    shown = (
        " " if each.isspace() else each
        for each, kind in kinds
        if kind not in ("Cf", "Cc") or each.isspace() or each in _JOINERS
    )
    return "".join(shown).strip(" " + _JOINERS)


def as_text(value: Any) -> str:
    """Text as it is, and a whole number as its digits."""
    if isinstance(value, str):
        return value
    if isinstance(value, int) and not isinstance(value, bool):
        return str(value)
    if isinstance(value, float):
        if value.is_integer() and abs(value) < 2**53:
            return str(int(value))
        raise InvalidInput("is a number whose digits may have been rounded. Put it in quotes")
    if isinstance(value, dict | list):
        raise InvalidInput("must be text. Pick one value with --map, as in code.text or note[0].text")
    raise InvalidInput("must be text")


def as_cell(value: Any) -> str:
    """Any value as a row's text shows it."""
    if isinstance(value, list):
        return ", ".join(map(as_cell, value))
    return (
        ""
        if value is None
        else value.strip()
        if isinstance(value, str)
        else json.dumps(value, ensure_ascii=False)
    )


def nested(value: Any, path: str) -> Any:
    """What `code.coding[0].display` leads to, or None. A step by name into a list takes each item."""
    found = [value]
    for step in re.findall(r"[^.\[\]]+", path):
        if step.isdecimal():
            found = [each[int(step)] for each in found if isinstance(each, list) and int(step) < len(each)]
        else:
            items = [item for each in found for item in (each if isinstance(each, list) else [each])]
            objects = [each for each in items if isinstance(each, dict)]
            found = [inner for each in objects for key, inner in each.items() if fold(key) == fold(step)]
    found = [item for each in found for item in (each if isinstance(each, list) else [each])]
    return found if len(found) > 1 else next(iter(found), None)


def as_name(value: Any) -> str:
    return as_digits(visible(value) if isinstance(value, str) else value)


def as_digits(value: Any) -> str:
    """Text, with a whole number that a spreadsheet wrote as 4.82E+02 spelled out."""
    name = as_text(value)
    if number := _SCIENTIFIC.fullmatch(name):
        digits, length = number[1] + number[2], int(number[3]) + 1
        if len(digits) >= length:
            return name if digits[length:].strip("0") else digits[:length]
        # Different long numbers round to the same spelling, which would merge their subjects.
        raise InvalidInput("was rounded by a spreadsheet, like 1.23E+11. Export the column as text")
    return name


def as_fraction(value: Any) -> float:
    """0.85 from `0.85`, `0,85` or `85%`."""
    number = _NUMBER.fullmatch(unicodedata.normalize("NFKC", str(value)).strip())
    if number is None:
        raise InvalidInput("is not a number. Write it like 0.85, 0,85 or 85%, or leave it empty")
    fraction = Decimal(number[1].replace(",", ".")) / (100 if number[2] else 1)
    if not 0 <= fraction <= 1:
        raise InvalidInput("must be from 0 to 1. Write a percentage with its sign, like 85%")
    return float(fraction)


def as_items(value: Any, separator: str | None = None, *, commas: bool = True) -> list[Any]:
    """Names from a list, a list spelled in a cell, or a cell split at `;`, `|`, line breaks or commas.

    With `commas=False`, a cell that only commas could split is ambiguous: "Doe, Jane" may be one name.
    """
    if isinstance(value, str):
        value = _split(value.strip(), separator, commas)
    return value if isinstance(value, list) else [value]


def _split(cell: str, separator: str | None, commas: bool) -> Any:
    if _PYTHON_LIST.fullmatch(cell) and "'" in cell[:2] + cell[-2:] and "\0" not in cell:
        return ast.literal_eval(cell)  # How pandas writes a list.
    if cell.startswith("["):
        return parse_cell(cell)
    if separator is None:
        separator = next((mark for mark in ";|\n" if mark in cell), ",")
        if separator == "," and "," in cell and not commas:
            raise InvalidInput(
                "holds a comma, so it may be one name or several. "
                "Pass --list-separator ',' to split it, or --list-separator ';' to keep it whole"
            )
    return [item.strip() for item in cell.split(separator) if item.strip()]


def as_object(value: Any) -> dict[str, Any]:
    if isinstance(value, str) and value.lstrip().startswith(("{", "null")):
        value = parse_cell(value) or {}
    if not isinstance(value, dict):
        raise InvalidInput('must be a JSON object, like {"ward": 4}')
    return value
