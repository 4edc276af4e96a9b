"""The rows of a file that are to become records, whether it holds a table, notes, chats or a graph."""

from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import NamedTuple

from attestmem.importing.columns import Columns, Row
from attestmem.importing.formats import chats, graph
from attestmem.importing.formats.header import Header, NoHeader, is_tabular
from attestmem.importing.formats.notes import SENTENCE_END, note_rows
from attestmem.importing.formats.rows import RowFile
from attestmem.importing.formats.source import Source
from attestmem.importing.formats.text import whole_text
from attestmem.importing.options import ImportOptions
from attestmem.ledger.errors import InvalidInput

_TABLE_SUFFIXES, _NOTE_SUFFIXES = (".csv", ".tsv"), (".txt", ".md", ".markdown")
# What a conversation says of all its turns.
_SHARED = ("subject", "scope", "source", "confidence", "mentions", "metadata")


class ParsedRow(NamedTuple):
    number: int
    row: Row
    place: str | None
    """Where it is in the file. None for one that is known by its values alone, in whichever file."""
    former: Row | None = None
    """The row that the first release read here, if it read one."""


class Entries:
    """Each iteration is a fresh pass. `warnings` has, by topic, what a user should know of the reading."""

    def __init__(self, source: Source, digest: str, columns: Sequence[str], options: ImportOptions) -> None:
        self._source, self._thread, self._options = source, f"chat-{digest[:12]}", options
        self._columns = Columns(columns)
        self._file = RowFile(source, columns, options)
        self.warnings = self._file.warnings
        self._mistaken: dict[int, Row] = {}
        if options.format is not None and self._file.is_workbook:
            raise InvalidInput("--format does not apply to a workbook.")
        self._is_notes = options.format == "notes" or (not self._file.is_json and self._reads_as_notes())

    def __iter__(self) -> Iterator[ParsedRow]:
        if self._is_notes:
            for number, row in note_rows(whole_text(self._source, self._file.encoding), self._columns):
                yield ParsedRow(number, row, str(number), self._mistaken.get(number))
            return
        main, silent = self._columns.names[0], 0
        named = (*_SHARED, *self._options.columns.values(), *self._options.ignore)
        kept = {self._columns.match(name) or name for name in named} - {main}
        for number, row in self._file:
            if main in row or not self._file.is_json or not (chats.is_chat(row) or graph.is_graph(row)):
                yield ParsedRow(number, row, str(number), row)
            elif graph.is_graph(row):
                # The server rewrites its file at every change, so a place in it identifies nothing.
                yield from (
                    ParsedRow(number, self._respelled(each), None) for each in graph.statements(number, row)
                )
            else:
                for place, turn in enumerate(chats.turns(number, row, self._thread, kept)):
                    if turn is None:
                        silent += 1
                    else:
                        yield ParsedRow(number, self._respelled(turn), f"{number}.{place}")
        if silent:
            self.warnings["silent"] = (
                f"Left out {silent:,} of the messages: system prompts, tool calls and others without text."
            )

    def _respelled(self, row: Row) -> Row:
        """With its keys spelled as the options spell them."""
        main = self._columns.names[0]
        return {
            main if key == "text" else self._columns.match(key) or key: value for key, value in row.items()
        }

    def _reads_as_notes(self) -> bool:
        options, suffix = self._options, PurePath(self._source.name).suffix.lower()
        stated = options.format or options.delimiter or "text" in options.columns or self._file.is_workbook
        try:
            header = self._file.header
        except NoHeader as error:
            if stated or suffix in _TABLE_SUFFIXES or is_tabular(self._file.head):
                raise InvalidInput(
                    f"{error} Add a header, or name the column with --map text=COLUMN. "
                    "For notes that are no table, pass --format notes; for a customer list, --people."
                ) from None
            if suffix not in _NOTE_SUFFIXES:
                self.warnings["format"] = "The file has no header, so it was read as notes (--format notes)."
            return True
        if not stated and suffix in _NOTE_SUFFIXES and not self._columns.has_main(header.cells):
            return not is_tabular(self._file.head)
        if stated or not header.doubtful:
            return False
        notes = suffix in _NOTE_SUFFIXES or _is_prose(header)
        read, other = ("notes", "table") if notes else ("a table", "notes")
        self.warnings["format"] = (
            f"Line {header.number} could be a table's header or part of a note. "
            f"The file was read as {read}; if that is wrong, pass --format {other}."
        )
        if notes:
            self._note_mistaken_rows()
        return notes

    def _note_mistaken_rows(self) -> None:
        """The first release took such a line for a header, and imported what stood under it."""
        before = dict(self.warnings)
        try:
            self._mistaken = dict(self._file)
        except InvalidInput:
            self._mistaken = {}
        self.warnings.clear()
        self.warnings.update(before)


def _is_prose(header: Header) -> bool:
    return any(len(cell.split()) > 2 for cell in header.cells) or any(
        map(SENTENCE_END.search, header.context)
    )
