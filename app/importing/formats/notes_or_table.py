"""Whether a text file holds notes or a table, where neither its suffix nor an option says."""

from attestmem.importing.columns import Columns, Row
from attestmem.importing.formats.choice import MARKDOWN_SUFFIXES, NOTE_SUFFIXES, TABLE_SUFFIXES, suffix_of
from attestmem.importing.formats.documents.pieces import SENTENCE_END
from attestmem.importing.formats.header import Header, NoHeader, is_tabular
from attestmem.importing.formats.rows import RowFile
from attestmem.importing.options import ImportOptions
from attestmem.ledger.errors import InvalidInput


class NotesOrTable:
    """`mistaken` has the rows that the first release read, where it took a line of the notes for a header."""

    def __init__(self, file: RowFile, name: str, columns: Columns, options: ImportOptions) -> None:
        self._file, self._suffix, self._columns, self._options = file, suffix_of(name), columns, options
        self.mistaken: dict[int, Row] = {}
        self.is_notes = options.format == "notes" or self._reads_as_notes()

    def _reads_as_notes(self) -> bool:
        options, suffix, file = self._options, self._suffix, self._file
        stated = options.format or options.delimiter or "text" in options.columns or file.is_workbook
        is_markdown = suffix in MARKDOWN_SUFFIXES and not stated
        try:
            header = file.header
        except NoHeader as error:
            if is_markdown or not (stated or suffix in TABLE_SUFFIXES or is_tabular(file.head)):
                if suffix not in NOTE_SUFFIXES:
                    file.warnings["format"] = (
                        "The file has no header, so it was read as notes (--format notes)."
                    )
                return True
            if "text" in options.columns or not file.take_any_header():
                raise InvalidInput(
                    f"{error} Add a header, or name the column with --map text=COLUMN. "
                    "For notes that are no table, pass --format notes; for a customer list, --people."
                ) from None
            return False
        if not stated and suffix in NOTE_SUFFIXES and not self._columns.has_main(header.cells):
            is_of_subjects = any(
                self._columns.match(cell) in ("subject", *options.columns.values()) for cell in header.cells
            )
            return not is_tabular(file.head) or (is_markdown and not (is_of_subjects and self._rows()))
        if stated or not header.doubtful:
            # In Markdown, more may follow a table, and it is then one part of a document.
            return (
                is_markdown and header.delimiter == "|" and "\n#" in f"\n{file.head}" and self._rows() is None
            )
        notes = suffix in NOTE_SUFFIXES or _is_prose(header)
        read, other = ("notes", "table") if notes else ("a table", "notes")
        file.warnings["format"] = (
            f"Line {header.number} could be a table's header or part of a note. "
            f"The file was read as {read}; if that is wrong, pass --format {other}."
        )
        self.mistaken = (notes and self._rows()) or {}
        return notes

    def _rows(self) -> dict[int, Row] | None:
        """None unless the whole file can be read as a table."""
        before = dict(self._file.warnings)
        try:
            return dict(self._file)
        except InvalidInput:
            return None
        finally:
            self._file.warnings.clear()
            self._file.warnings.update(before)


def _is_prose(header: Header) -> bool:
    return any(len(cell.split()) > 2 for cell in header.cells) or any(
        map(SENTENCE_END.search, header.context)
    )
