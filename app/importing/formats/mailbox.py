"""Mails as rows. What a mail quotes is a row of its own, older than the mail and never its sender's words."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from attestmem.importing.columns import Row
from attestmem.importing.dates import DateColumn
from attestmem.importing.formats.documents.pieces import Piece
from attestmem.importing.formats.limits import MAX_UNPACKED_BYTES, Unreadable, require_within
from attestmem.importing.formats.long_text import piece_row, shortened
from attestmem.importing.formats.sandbox import Sandbox
from attestmem.importing.formats.source import Source
from attestmem.importing.formats.text import decoded
from attestmem.inputs.arguments import MAX_NAME, MAX_NOTE
from attestmem.ledger.errors import InvalidInput

Mail = dict[str, Any]
"""As `mail.read_mail` gives it."""

READ_MAIL = "mail.read_mail"
_PEOPLE = ("from", "to", "cc")
# In the text of a mail, a writer need not escape a line that begins with "From" and has no time in it.
_SEPARATOR = re.compile(rb"From \S+ .*\d:\d\d")
_ESCAPED = re.compile(rb"^>(?=>*From )")


def mbox_mails(source: Source, sandbox: Sandbox, left_out: Counter[str]) -> list[tuple[int, Mail]]:
    """Numbered from 1. One that is encrypted or damaged is counted, and does not stop the rest."""
    found, size = [], 0
    for number, data in enumerate(_messages(source), 1):
        try:
            mails, omitted = sandbox.call(READ_MAIL, data)
        except Unreadable:
            left_out["mails that are encrypted or damaged"] += 1
            continue
        require_within(size := size + len(str(mails)), MAX_UNPACKED_BYTES)
        found += [(number, mail) for mail in mails]
        left_out.update(omitted)
    return found


def _messages(source: Source) -> Iterator[bytes]:
    """`mailbox.mbox` wants a path, which a pipe and a member of an archive do not have."""
    # Latin-1 leaves each byte as it is, while any kind of line end is found.
    with decoded(source, "latin-1") as text:
        if not text.readline(1_024).removeprefix("\xef\xbb\xbf").startswith("From "):
            raise Unreadable('The file is not a mailbox: it does not begin with "From ".')
        message = bytearray()
        while line := text.readline(MAX_UNPACKED_BYTES).encode("latin-1"):
            if _SEPARATOR.match(line):
                yield bytes(message)
                message.clear()
            else:
                message += _ESCAPED.sub(b"", line)
                require_within(len(message), MAX_UNPACKED_BYTES, "bytes in one mail")
    yield bytes(message)


def fingerprint(mail: Mail, text: str) -> bytes:
    """The same for a text and its quotation in the same thread, which wraps it anew."""
    return hashlib.sha256(ascii((mail["thread"], re.findall(r"\w+", text))).encode()).digest()


def mail_rows(mail: Mail, known: set[bytes], left_out: Counter[str]) -> Iterator[Row]:
    """Oldest first. `known` has the texts that this import holds already, which no quotation repeats."""
    headers = {name: shortened(value, MAX_NOTE) for name, value in mail["headers"].items()}
    title, sent = headers.get("subject"), mail["time"] and datetime.fromisoformat(mail["time"])
    sent = sent and sent.replace(tzinfo=sent.tzinfo or UTC)
    if sent:
        del headers["date"]
    shared = {"heading": title, "thread": shortened(mail["thread"], MAX_NAME)}
    quotes, newer = [], sent
    for quote in mail["quotes"]:
        newer = newer and _before(newer, quote.get("date"))
        if (mark := fingerprint(mail, quote["text"])) in known:
            left_out["quotations of mails that are imported"] += 1
            continue
        known.add(mark)
        about = {"quoted": True} | {
            name: shortened(quote[name], MAX_NOTE) for name in _PEOPLE if name in quote
        }
        turn = {"text": quote["text"], "speaker": shortened(quote["speaker"], MAX_NAME), "metadata": about}
        quotes.append({**shared, **turn, "occurred_at": newer and newer.isoformat()})
    yield from reversed(quotes)
    own: Row = {**shared, "speaker": shortened(mail["speaker"], MAX_NAME), "metadata": headers}
    own["occurred_at"] = sent and sent.isoformat()
    if mail["text"]:
        yield {**own, "text": mail["text"]}
    elif title and not mail["quotes"]:
        yield {**own, "text": title, "heading": None}
    else:
        left_out["messages without text"] += 1
    for name, pieces in mail["attachments"]:
        for text, headings, page in pieces:
            piece = piece_row(Piece(text, [*filter(None, [title]), *headings], page))
            yield {**own, **piece, "section": None, "thread": None, "source": shortened(name, MAX_NAME)}


def _before(newer: datetime, spelling: str | None) -> datetime:
    """A quotation's time has no zone, and is most likely in that of the mail that quotes it."""
    latest = newer - timedelta(seconds=1)
    with suppress(InvalidInput):
        return min(latest, DateColumn(None, newer.tzinfo or UTC).read(spelling).astimezone(newer.tzinfo))
    return latest
