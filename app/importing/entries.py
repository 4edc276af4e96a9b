"""The rows of a file that are to become records, whichever reader gives them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from charset_normalizer.utils import any_specified_encoding

from attestmem.importing.columns import Columns, Row
from attestmem.importing.dates import parse_zone
from attestmem.importing.formats import chats, graph, messengers
from attestmem.importing.formats.choice import MARKDOWN_SUFFIXES, format_of, suffix_of
from attestmem.importing.formats.documents.pieces import Piece
from attestmem.importing.formats.json_rows import parse_whole
from attestmem.importing.formats.limits import MAX_UNPACKED_BYTES, MIB
from attestmem.importing.formats.long_text import heading_of, parts, piece_row
from attestmem.importing.formats.mailbox import READ_MAIL, fingerprint, mail_rows, mbox_mails
from attestmem.importing.formats.notes import note_rows
from attestmem.importing.formats.notes_or_table import NotesOrTable
from attestmem.importing.formats.rows import RowFile
from attestmem.importing.formats.sandbox import Sandbox
from attestmem.importing.formats.source import Source
from attestmem.importing.formats.text import choose_encoding, whole_text
from attestmem.importing.options import ImportOptions
from attestmem.inputs.encodings import ASSUMED
from attestmem.ledger.errors import InvalidInput

MAX_CHAT_BYTES = 128 * MIB
_ROW_BYTES = 500
SILENT = "messages without text"

# What a conversation says of all its turns.
_SHARED = ("subject", "scope", "source", "confidence", "mentions", "metadata")
_PARSERS = {
    "pdf": "documents.pdf.read_pdf",
    "docx": "documents.word.read_word",
    "html": "documents.web.read_html",
}


class ParsedRow(NamedTuple):
    number: int
    row: Row
    place: str | None
    """Where it is in the file. None for one that is known by its values alone, in whichever file."""
    former: tuple[Row | None, Row | None] = (None, None)
    """The rows that were read here into stores of format 1 and of format 2."""


@dataclass
class Context:
    """What the files of one import share."""

    sandbox: Sandbox
    slack_names: dict[str, str] = field(default_factory=dict)
    folder: str = ""
    """The name of the folder that is imported, if it is one."""
    mail_texts: set[bytes] = field(default_factory=set)


class Entries:
    """Each iteration is a fresh pass. `warnings` has, by topic, what a user should know of the reading."""

    def __init__(
        self, source: Source, digest: str, columns: Sequence[str], options: ImportOptions, context: Context
    ) -> None:
        self._source, self._thread, self._options = source, f"chat-{digest[:12]}", options
        self._columns, self._context = Columns(columns), context
        named = (*_SHARED, *options.columns.values(), *options.ignore)
        self._kept = {self._columns.match(name) or name for name in named} - {self._columns.names[0]}
        self.warnings: dict[str, str] = {}
        self.left_out: Counter[str] = Counter()
        self.format = format_of(source, options.format)
        self.is_document = self.format in _PARSERS
        # Only rows are streamed. Any other file is parsed once, and held.
        self._held: list[ParsedRow] | None = None
        if self.format in _PARSERS:
            self._held = list(self._document(self.format))
        elif self.format in ("eml", "mbox"):
            self._held = list(self._mails())
        else:
            self._open_text()

    @property
    def held_size(self) -> int:
        """About how many bytes of memory its rows keep until they are written."""
        if self._held is None:
            return self._file.held_size
        return sum(_ROW_BYTES + len(str(each.row)) for each in self._held)

    def __iter__(self) -> Iterator[ParsedRow]:
        return self._rows() if self._held is None else iter(self._held)

    def _open_text(self) -> None:
        self._file = file = RowFile(self._source, self._columns.names, self._options)
        self.warnings, stated = file.warnings, self.format
        if stated and file.is_workbook:
            raise InvalidInput("--format does not apply to a workbook.")
        is_free = not stated and "text" not in self._options.columns and not self._options.delimiter
        may_be_chat = (
            is_free and suffix_of(self._source.name) not in MARKDOWN_SUFFIXES and not file.is_workbook
        )
        if stated == "telegram" or (is_free and file.is_json and messengers.may_be_telegram(file.head)):
            if found := messengers.telegram_chats(parse_whole(self._text(MAX_CHAT_BYTES))):
                self.format, self._held = "telegram", list(self._telegram(found))
                return
            if stated:
                raise InvalidInput("The file is not a JSON export of Telegram's.")
        if stated == "whatsapp" or (may_be_chat and messengers.is_whatsapp(file.head)):
            self.format, self._held = "whatsapp", list(self._whatsapp())
            if not stated and len({each.row.get("speaker") for each in self._held}) in (1, len(self._held)):
                self.warnings["format"] = (
                    "The file was read as a WhatsApp export. If it holds dated notes, pass --format notes."
                )
        elif stated == "notes" or not file.is_json:
            reading = NotesOrTable(file, self._source.name, self._columns, self._options)
            self.format = "notes" if reading.is_notes else "table"
            self._held = list(self._notes(reading.mistaken)) if reading.is_notes else None

    def _text(self, most: int | None = None) -> str:
        return whole_text(self._source, self._file.encoding, most)

    def _document(self, kind: str) -> Iterator[ParsedRow]:
        if kind == "html":
            encoding = choose_encoding(self._source, self._options.encoding or self._declared_encoding())
            data = whole_text(self._source, encoding, MAX_CHAT_BYTES).encode()
        else:
            data = self._source.whole(MAX_UNPACKED_BYTES)
        pieces, left_out = self._context.sandbox.call(_PARSERS[kind], data)
        self.left_out.update(left_out)
        for number, piece in enumerate(pieces, 1):
            yield from self._fitted(number, piece_row(Piece(*piece)), str(number))

    def _declared_encoding(self) -> str | None:
        """A page that was saved again as Unicode may still declare its old encoding."""
        with suppress(InvalidInput):
            if choose_encoding(self._source, None) != ASSUMED:
                return None
        declared = any_specified_encoding(self._source.rewound().read(8_192))
        # As in a browser, Latin-1 stands for Windows-1252.
        return None if declared in ("utf_8", "ascii", "latin_1") else declared

    def _mails(self) -> Iterator[ParsedRow]:
        if self.format == "mbox":
            mails = mbox_mails(self._source, self._context.sandbox, self.left_out)
        else:
            found, left_out = self._context.sandbox.call(READ_MAIL, self._source.whole(MAX_UNPACKED_BYTES))
            mails = [(1, mail) for mail in found]
            self.left_out.update(left_out)
        self._context.mail_texts.update(fingerprint(mail, mail["text"]) for _, mail in mails)
        for number, mail in mails:
            for row in mail_rows(mail, self._context.mail_texts, self.left_out):
                yield from self._fitted(number, row, None)

    def _notes(self, mistaken: dict[int, Row]) -> Iterator[ParsedRow]:
        for number, row, headings in note_rows(self._text(), self._columns):
            self.is_document |= bool(headings) and suffix_of(self._source.name) != ".txt"
            headed = {"heading": heading_of(headings), **row}
            yield from self._fitted(number, headed, str(number), (mistaken.get(number), row))

    def _whatsapp(self) -> Iterator[ParsedRow]:
        order, zone = self._options.date_order, parse_zone(self._options.timezone)
        for number, turn in messengers.whatsapp_turns(self._text(MAX_CHAT_BYTES), order, zone):
            yield from self._fitted(number, turn, str(number))

    def _telegram(self, found: Iterable[Row]) -> Iterator[ParsedRow]:
        for number, chat in enumerate(found, 1):
            thread = str(chat.get("id") or f"{self._thread}-{number}")
            formers = chats.former_turns(number, chat, self._thread, self._kept)
            for place, (message, former) in enumerate(zip(chat["messages"], formers, strict=True)):
                turn = self._with_kept(messengers.telegram_turn(message, thread), chat, message)
                yield from self._fitted(number, turn, f"{number}.{place}", (None, self._respelled(former)))

    def _rows(self) -> Iterator[ParsedRow]:
        self.left_out.clear()
        main, is_json = self._columns.names[0], self._file.is_json
        channel = Path(self._context.folder, self._source.name).absolute().parent.name or "slack"
        for number, row in self._file:
            if is_json and "text" not in self._options.columns and messengers.is_slack(row):
                self.format = "slack"
                turn = self._with_kept(messengers.slack_turn(row, channel, self._context.slack_names), row)
                self.left_out["files shared in a chat"] += len(row.get("files") or ()) + ("file" in row)
                yield from self._fitted(number, turn, str(number), (row, row))
            elif self.format == "slack":
                self.left_out[SILENT] += 1
            elif main in row or not is_json or not (chats.is_chat(row) or graph.is_graph(row)):
                yield ParsedRow(number, row, str(number), (row, row))
            elif graph.is_graph(row):
                # The server rewrites its file at every change, so a place in it identifies nothing.
                for each in graph.statements(number, row):
                    yield from self._fitted(number, each, None)
            else:
                for place, turn, former in chats.turns(number, row, self._thread, self._kept, self.left_out):
                    yield from self._fitted(
                        number, turn, f"{number}.{place}", (None, self._respelled(former))
                    )
        self.left_out.update(self._file.left_out)

    def _with_kept(self, turn: Row | None, *around: Row) -> Row | None:
        return turn and turn | {
            key: value for each in around for key, value in each.items() if key in self._kept
        }

    def _fitted(
        self,
        number: int,
        row: Row | None,
        place: str | None,
        former: tuple[Row | None, Row | None] = (None, None),
    ) -> Iterator[ParsedRow]:
        """A reader's row as one record, or as several if its text is too long for one."""
        if (row := self._respelled(row)) is None:
            self.left_out[SILENT] += 1
            return
        main, ref = self._columns.names[0], self._columns.match("ref") or "ref"
        first, *others = parts(row[main]) if isinstance(row[main], str) else [row[main]]
        yield ParsedRow(number, {**row, main: first}, place, former)
        for count, text in enumerate(others, 2):
            own = {ref: f"{row[ref]}#{count}"} if row.get(ref) else {}
            yield ParsedRow(number, {**row, main: text, **own}, place and f"{place}#{count}")

    def _respelled(self, row: Row | None) -> Row | None:
        """With its keys spelled as the options spell them."""
        main = self._columns.names[0]
        return row and {
            main if key == "text" else self._columns.match(key) or key: value for key, value in row.items()
        }
