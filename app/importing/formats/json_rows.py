"""Rows from JSON Lines, a JSON array, or an object that wraps the array, read one row at a time."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any, TextIO

from attestmem.importing.columns import MAX_ROW_CHARACTERS, Columns, Row
from attestmem.ledger.errors import InvalidInput

MAX_DEPTH = 64

_WRAPPERS = ("results", "records")
# Taken for the rows only if they hold objects, and there is no list of the names above.
_OTHER_WRAPPERS = ("memories", "conversations", "data")
_TOTALS, _MORE = ("count", "total"), ("next", "next_cursor", "next_page", "has_more")
_BLOCK = 65_536
# A mark in mid-file is what joining two files leaves.
_SPACE = re.compile(r"[\s\ufeff\x1a\x1e]*")
_LINE_END = re.compile(r"\r\n?|\n")
_SPARE_COMMA = re.compile(r",\s*[\]}]\Z")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_PREAMBLE = re.compile(r"(?:[\s\ufeff\x1e]|(?://|#|```)[^\r\n]*+)*+")
_OPENING = re.compile(r"""\{|\[\s*(?:[{"]|[\[\]](?! ?[^\W\d])|//|\Z|-?[\d.]+\s*,|null|true|false)""")


class _Refused(Exception):
    """Well-formed as far as the parser goes, but not usable. The message is the cause."""


class _TooLong(InvalidInput):
    pass


def _unique(pairs: list[tuple[str, Any]]) -> Row:
    value = dict(pairs)
    if len(value) < len(pairs):
        raise _Refused("an object has the same key twice")
    return value


def _finite(spelling: str) -> float:
    number = float(spelling)
    if not math.isfinite(number):
        raise _Refused("a number is NaN or infinite, which JSON does not allow (write null instead)")
    return number


_DECODER = json.JSONDecoder(object_pairs_hook=_unique, parse_float=_finite, parse_constant=_finite)
_TOO_DEEP = f"values are nested more than {MAX_DEPTH} deep"


def _decode(text: str, start: int) -> tuple[Any, int]:
    try:
        value, end = _DECODER.raw_decode(text, start)
    except RecursionError:
        raise _Refused(_TOO_DEEP) from None
    except json.JSONDecodeError:
        raise
    except ValueError:
        raise _Refused("a number has too many digits") from None
    if text.count("[", start, end) + text.count("{", start, end) > MAX_DEPTH and _too_deep(value):
        raise _Refused(_TOO_DEEP)
    if _SURROGATE_ESCAPE.search(text, start, end):
        try:
            json.dumps(value, ensure_ascii=False).encode()
        except UnicodeEncodeError:
            raise _Refused("a \\u escape is half of a surrogate pair") from None
    return value, end


def _too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            if isinstance(parent, dict | list)
            for child in (parent.values() if isinstance(parent, dict) else parent)
        ]
    return any(isinstance(item, dict | list) for item in level)


def parse_cell(text: str) -> Any:
    """JSON that is held in a cell, under the same rules as a file's."""
    text = text.strip()
    try:
        value, end = _decode(text, 0)
    except _Refused as cause:
        raise InvalidInput(f"is JSON in which {cause}") from None
    except json.JSONDecodeError:
        end = -1
    if end != len(text):
        raise InvalidInput("is not valid JSON")
    return value


def parse_whole(text: str) -> Any:
    """A file that is one value of any length. None if it is not, and reading it by rows then says why."""
    try:
        value, end = _decode(text, _past_comments(text, 0))
    except (_Refused, json.JSONDecodeError):
        return None
    return value if _past_comments(text, end) == len(text) else None


def _past_comments(text: str, start: int) -> int:
    found = _PREAMBLE.match(text, start)
    return found.end() if found else start


def looks_like_json(head: str) -> bool:
    return _OPENING.match(head, _past_comments(head, 0)) is not None


class _Scanner:
    """A window on the text that never holds much more than one row."""

    def __init__(self, text: TextIO) -> None:
        self._text = text
        self._window = ""
        self._at = 0
        self.line = 1

    def peek(self) -> str:
        """The next character that is not space, a comment or a code fence; empty at the end."""
        while True:
            if len(self._window) - self._at < 3 and self._read():
                continue
            space = _SPACE.match(self._window, self._at)
            if space and space.end() > self._at:
                self._advance(space.end())
            elif self._window.startswith(("//", "#", "```"), self._at):
                self._skip_line()
            else:
                return self._window[self._at : self._at + 1]

    def take(self, character: str) -> bool:
        found = self.peek() == character
        self._at += found
        return found

    def expect(self, character: str) -> None:
        if not self.take(character):
            raise self._malformed(f"expected {character!r}", self.line, cut=not self.peek())

    def members(self, opening: str, closing: str) -> Iterator[None]:
        """Stop before each member of an array or object, for the caller to read it."""
        self.expect(opening)
        while not self.take(closing):
            yield
            if self.peek() != closing:
                self.expect(",")

    def key(self) -> str:
        if self.peek() != '"':
            self.expect('"')
        key: str = self.value()
        self.expect(":")
        return key

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _decode(self._window, self._at)
            except _Refused as cause:
                raise InvalidInput(f"In the JSON that starts on line {self.line}, {cause}.") from None
            except json.JSONDecodeError as error:
                unclosed = error.msg.startswith("Unterminated")
                # The window may end inside a literal or an escape, which is reported from its start.
                if (unclosed or len(self._window) - error.pos < 16) and self._grow():
                    continue
                line = self.line + len(_LINE_END.findall(self._window, self._at, error.pos))
                cut = unclosed or not self._window[error.pos :].strip()
                fault = error.msg.removesuffix(" at").lower()
                if _SPARE_COMMA.search(self._window, max(self._at, error.pos - 80), error.pos + 1):
                    fault = "a comma follows the last item"
                raise self._malformed(fault, line, cut=cut) from None
            if isinstance(value, int | float) and len(self._window) - end < 3 and self._grow():
                continue
            self._advance(end)
            return value

    def skip(self, depth: int = 0) -> None:
        """Pass over a value of any length."""
        try:
            self.value()
        except _TooLong:
            opening = self.peek()
            if opening not in "[{" or depth == MAX_DEPTH:
                raise
            for _ in self.members(opening, "]" if opening == "[" else "}"):
                if opening == "{":
                    self.key()
                self.skip(depth + 1)

    def _malformed(self, cause: str, line: int, *, cut: bool) -> InvalidInput:
        if cut:
            return InvalidInput(f"The JSON ends early, on line {line}: the file is truncated.")
        return InvalidInput(f"Line {line} is not valid JSON: {cause}.")

    def _skip_line(self) -> None:
        while not (end := _LINE_END.search(self._window, self._at)):
            self._at = len(self._window)
            if not self._read():
                return
        self._advance(end.end())

    def _advance(self, end: int) -> None:
        self.line += len(_LINE_END.findall(self._window, self._at, end))
        self._at = end

    def _grow(self) -> bool:
        held = len(self._window) - self._at
        if held > MAX_ROW_CHARACTERS:
            raise _TooLong(
                f"The JSON value on line {self.line} is longer than {MAX_ROW_CHARACTERS:,} characters."
            )
        return self._read(min(max(held, _BLOCK), MAX_ROW_CHARACTERS + 1 - held))

    def _read(self, size: int = _BLOCK) -> bool:
        block = self._text.read(size)
        if block.endswith("\r"):
            block += self._text.read(1)  # Keeps a CRLF in one piece, so that it counts as one line end.
        if block:
            self._window = self._window[self._at :] + block
            self._at = 0
        return bool(block)


def json_rows(text: TextIO, columns: Columns, warnings: dict[str, str]) -> Iterator[tuple[int, Row]]:
    """A row is numbered by its line in JSON Lines, and by its place from 1 in an array."""
    number = count = 0
    paging: Row = {}
    for line, value in _values(_Scanner(text), columns, paging):
        number, count = max(number + 1, line), count + 1
        if not isinstance(value, dict):
            raise InvalidInput(f"Row {number} is not a JSON object. Each row must be one: {{...}}.")
        yield number, columns.respell(number, value)
    total = next((paging[key] for key in _TOTALS if type(paging.get(key)) is int), 0)
    if total > count or any(map(paging.get, _MORE)):
        held = f"{count:,} of {total:,} rows" if total > count else "only some of the rows"
        warnings["pages"] = (
            f"The file is a page of a longer export, and holds {held}. The rest is missing: "
            "fetch and import the next pages too."
        )


def _values(scanner: _Scanner, columns: Columns, paging: Row) -> Iterator[tuple[int, Any]]:
    """`paging` is given what the last object around the rows says of further pages."""
    while opening := scanner.peek():
        line = scanner.line
        if opening == "[":
            yield from _items(scanner)
        else:
            try:
                value = scanner.value()
            except _TooLong as too_long:
                if opening != "{":
                    raise
                yield from _long_wrapper(scanner, columns, too_long, paging)
            else:
                wrapped = _wrapped(value, columns)
                if wrapped is not None:
                    paging.update({key: value.get(key) for key in (*_TOTALS, *_MORE)})
                yield from [(line, value)] if wrapped is None else ((0, item) for item in wrapped)
        scanner.take(",")


def _items(scanner: _Scanner) -> Iterator[tuple[int, Any]]:
    for _ in scanner.members("[", "]"):
        yield 0, scanner.value()


def _two_lists() -> InvalidInput:
    return InvalidInput('The JSON object has more than one list under "results" or "records". Keep one.')


def _wrapped(value: Any, columns: Columns) -> list[Any] | None:
    if not isinstance(value, dict):
        return None
    lists: list[list[Any]] = [value[key] for key in _WRAPPERS if isinstance(value.get(key), list)]
    if not lists and "memory" not in value:
        lists = [
            rows
            for key in _OTHER_WRAPPERS
            if isinstance(rows := value.get(key), list) and all(isinstance(row, dict) for row in rows)
        ][:1]
    if not lists or columns.has_main(list(value)):
        return None
    if len(lists) > 1:
        raise _two_lists()
    return lists[0]


def _long_wrapper(
    scanner: _Scanner, columns: Columns, too_long: _TooLong, paging: Row
) -> Iterator[tuple[int, Any]]:
    found = False
    for _ in scanner.members("{", "}"):
        key = scanner.key()
        if columns.has_main([key]):
            raise too_long
        if key in _WRAPPERS and scanner.peek() == "[":
            if found:
                raise _two_lists()
            found = True
            yield from _items(scanner)
        elif key in (*_TOTALS, *_MORE) and scanner.peek() not in "[{":
            paging[key] = scanner.value()
        else:
            scanner.skip()
    if not found:
        raise InvalidInput(f'{too_long} If it wraps the rows, put them under "results" or "records".')
