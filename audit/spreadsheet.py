"""CSV that a spreadsheet opens as text, never as a formula."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator
from datetime import datetime

# Controls but for the tab and line breaks, characters that reorder a line, and what UTF-8 cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SIGNS = "=+\\-@\uff1d\uff0b\uff0d\uff20"
# Where the list separator is a semicolon or a tab, a spreadsheet starts a new cell inside ours.
_AFTER_SEPARATOR = re.compile(f'([;\t\r\n])(?=[\\s"]*[{_SIGNS}])')
_CHUNK = 2**16
_SIGN = re.compile(f"[{_SIGNS}]")


def safe_cell(value: object) -> str:
    """`value` as the text of a cell. Text that could be read as a formula gets an apostrophe in front."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int | float):
        return repr(value)
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, list | tuple):
        value = " ".join(map(str, value))
    elif isinstance(value, dict):
        value = json.dumps(value, ensure_ascii=False, default=str)
    text = _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(value))
    first = next((each for each in text if each != '"' and unicodedata.category(each)[0] not in "ZC"), "")
    if _SIGN.match(first) or text.startswith(("\t", "\r", "\n")):
        text = f"'{text}"
    return _AFTER_SEPARATOR.sub(r"\1'", text)


def csv_text(columns: Iterable[str], rows: Iterable[Iterable[object]]) -> Iterator[str]:
    """A table as text, in pieces."""
    buffer = io.StringIO(newline="")
    writer = csv.writer(buffer)
    writer.writerow(map(safe_cell, columns))
    for row in rows:
        writer.writerow(map(safe_cell, row))
        if buffer.tell() > _CHUNK:
            yield buffer.getvalue()
            buffer.seek(0)
            buffer.truncate()
    yield buffer.getvalue()
