"""One mail: its new text, each message that it quotes apart from that, and the text of its attachments."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from email import message_from_bytes, policy
from email.message import EmailMessage
from email.utils import parsedate_to_datetime
from pathlib import PurePath
from typing import Any

from attestmem.importing.formats.documents.pieces import Piece
from attestmem.importing.formats.documents.web import Page, read_html
from attestmem.importing.formats.limits import MAX_DOCUMENT_CHARACTERS, Unreadable, require_within
from attestmem.importing.formats.quotations import sender_name, unquoted
from attestmem.inputs.encodings import recognised

_ENCRYPTED = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")
_FLOWED = re.compile(r"^(>*+)(?!-- $).* \n(?:\1(?!>).* \n)*\1(?!>).+", re.MULTILINE)


def read_mail(data: bytes) -> tuple[list[dict[str, Any]], Counter[str]]:
    """The mail and those attached to it, and how many things of each kind were left out."""
    if data.startswith((b"\xff\xfe", b"\xfe\xff", b"\xef\xbb\xbf")) or b"\0" in data[:2]:
        data = str(recognised(data) or "").encode()  # An editor has saved it.
    message = message_from_bytes(data.lstrip(), EmailMessage, policy=policy.default)
    if not any(name in message for name in ("from", "to", "subject", "date", "content-type")):
        raise Unreadable("The file is not a mail: it has none of a mail's headers.")
    left_out: Counter[str] = Counter()
    return list(_mails(message, left_out)), left_out


def _mails(message: EmailMessage, left_out: Counter[str]) -> Iterator[dict[str, Any]]:
    bodies, attachments = [], []
    for part in _parts(message):
        if part.get_content_type() == "message/rfc822":
            yield from _mails(next(part.iter_parts(), None) or part.get_content(), left_out)  # type: ignore[arg-type]
        elif part.get_content_type() == "text/html" and not _is_attached(part):
            bodies.append(Page(_text(part)).as_mail())
        elif part.get_content_type() == "text/plain" and not _is_attached(part):
            bodies.append(_text(part))
        elif pieces := _attachment(part, left_out):
            attachments.append([part.get_filename() or "attachment", pieces])
        else:
            left_out["attachments with no text that can be read"] += 1
    body = "\n\n".join(bodies)
    if re.search("^-----BEGIN PGP MESSAGE-----", body, re.MULTILINE):
        raise Unreadable("The mail is encrypted. Decrypt it first.")
    require_within(len(body), MAX_DOCUMENT_CHARACTERS)
    text, quotes = unquoted(body)
    names = re.findall(r"<([^<>\s]+)>", " ".join(_raw(message, "references", "in-reply-to", "message-id")))
    date = None
    with suppress(ValueError, OverflowError, IndexError):
        date = parsedate_to_datetime(_raw(message, "date")[0]).isoformat()
    headers = {name: _header(message, name) for name in ("subject", "from", "to", "cc", "bcc", "date")}
    yield {
        "headers": {name: value for name, value in headers.items() if value},
        "speaker": sender_name(headers["from"]),
        "time": date,
        "thread": names[0] if names else None,
        "text": text,
        "quotes": [{**each, "speaker": sender_name(each.get("from", ""))} for each in quotes],
        "attachments": attachments,
    }


def _raw(message: EmailMessage, *names: str) -> list[str]:
    return [value for name in names for key, value in message.raw_items() if key.lower() == name]


def _header(message: EmailMessage, name: str) -> str:
    """As free text, since the parser of addresses raises errors of many types on those that people send."""
    values = [
        policy.default.header_factory("subject", " ".join(each.split())) for each in _raw(message, name)
    ]
    return ", ".join(values).encode(errors="replace").decode()


def _is_attached(part: EmailMessage) -> bool:
    return part.is_attachment() or part.get_filename() is not None


def _parts(part: Any) -> Iterator[EmailMessage]:
    kind = part.get_content_type()
    if kind in _ENCRYPTED:
        signed = part.get_param("smime-type") == "signed-data"
        raise Unreadable(
            "The mail is wrapped in its S/MIME signature. Save it unwrapped."
            if signed
            else "The mail is encrypted. Decrypt it first."
        )
    if part.get_content_maintype() != "multipart":
        # With a space after its name, the library would leave base64 as it is.
        if encoding := _raw(part, "content-transfer-encoding"):
            part.replace_header("content-transfer-encoding", " ".join(encoding[0].split()))
        yield part
    elif not part.is_multipart():
        raise Unreadable("The mail is damaged: its parts cannot be found.")
    elif kind == "multipart/alternative":
        # The same text in several forms, of which the plainest comes first and may be empty.
        forms = [list(_parts(each)) for each in part.iter_parts()]
        filled = [form for form in forms if any(each.get_payload(decode=True) or b"" for each in form)]
        shown = next((form for form in filled if _text(form[0]).strip()), next(iter(forms), []))
        yield from shown
        yield from (each for form in forms if form is not shown for each in form if _is_attached(each))
    else:
        for each in part.get_payload()[: 1 if kind == "multipart/signed" else None]:
            yield from _parts(each)


def _text(part: Any) -> str:
    data = part.get_payload(decode=True) or b""
    try:
        text: str = data.decode(part.get_content_charset() or "utf-8")
    except (LookupError, ValueError):
        text = str(recognised(data) or data.decode(errors="replace"))
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if str(part.get_param("format")).lower() == "flowed":
        # RFC 3676: a line that ends in a space goes on in the next one of the same depth of quotation.
        space = "" if str(part.get_param("delsp")).lower() == "yes" else " "
        return _FLOWED.sub(lambda paragraph: re.sub(r" \n>* ?", space, paragraph[0]), text)
    return text


def _attachment(part: EmailMessage, left_out: Counter[str]) -> list[Piece]:
    kind, suffix = part.get_content_type(), PurePath(part.get_filename() or "").suffix.lower()
    data: Any = part.get_payload(decode=True) or b""
    try:
        if kind == "application/pdf" or suffix == ".pdf":
            from attestmem.importing.formats.documents.pdf import read_pdf

            pieces, omitted = read_pdf(data)
        elif suffix == ".docx":
            from attestmem.importing.formats.documents.word import read_word

            pieces, omitted = read_word(data)
        elif kind == "text/html":
            pieces, omitted = read_html(_text(part).encode())
        elif kind in ("text/plain", "text/markdown", "text/csv") or suffix in (".txt", ".md", ".csv"):
            require_within(len(data), MAX_DOCUMENT_CHARACTERS)
            return [Piece(text, ())] if (text := _text(part).strip()) else []
        else:
            return []
    except Exception:  # Whatever is wrong with an attachment, it is counted and the mail is kept.
        return []
    left_out.update(omitted)
    return pieces
