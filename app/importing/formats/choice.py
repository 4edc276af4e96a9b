"""Which reader a file gets: that of `--format`, or else of its suffix. Only then does its content count."""

import re
from pathlib import PurePath

from attestmem.importing.formats.limits import Unreadable
from attestmem.importing.formats.source import Source

TABLE_SUFFIXES, MARKDOWN_SUFFIXES = (".csv", ".tsv"), (".md", ".markdown")
NOTE_SUFFIXES = (".txt", *MARKDOWN_SUFFIXES)
_BY_SUFFIX = {f".{name}": name for name in ("pdf", "docx", "html", "eml", "mbox")}
_BY_SUFFIX |= {".htm": "html", ".xhtml": "html", ".mbx": "mbox"}
_OTHERS = (".json", ".jsonl", ".ndjson", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
READ_SUFFIXES = (*_BY_SUFFIX, *TABLE_SUFFIXES, *NOTE_SUFFIXES, *_OTHERS)
_NOT_READ = {
    ".doc .odt .pages .rtf": "a document in a format that is not read. Save it as .docx or PDF",
    ".ppt .pptx .odp": "a presentation. Save it as PDF",
    ".msg .pst .ost": "in a format of Outlook's. Save it as .eml or mbox",
    ".png .jpg .jpeg .gif .tif .tiff .heic .webp .bmp": "an image. If it is a scan, run OCR on it first",
}
# For a pipe, and a file whose name says nothing.
_BY_START = {
    "pdf": rb"%PDF-",
    "html": rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:!doctype )?html",
    "mbox": rb"From \S+ .*\d\d:\d\d.*\r?\n[\w-]+:",
}


def suffix_of(name: str) -> str:
    return PurePath(name).suffix.lower()


def format_of(source: Source, named: str | None) -> str | None:
    """None for rows, notes and chats, which share their suffixes and are told apart by their text."""
    suffix = suffix_of(source.name)
    if named or suffix in READ_SUFFIXES:
        return named or _BY_SUFFIX.get(suffix)
    for suffixes, cause in _NOT_READ.items():
        if suffix in suffixes.split():
            raise Unreadable(f"The file is {cause}.")
    start = source.rewound().read(1_024)
    return next((name for name, pattern in _BY_START.items() if re.match(pattern, start)), None)
