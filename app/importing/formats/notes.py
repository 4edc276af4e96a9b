"""Plain text and Markdown as notes: one for each paragraph, list item, table row or block of code."""

import re
from collections.abc import Iterator
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from attestmem.importing.columns import Columns, Row
from attestmem.importing.formats.documents.pieces import (
    BOLD_LEVEL,
    SENTENCE_END,
    Outline,
    is_title,
    item_text,
    row_text,
)
from attestmem.importing.formats.limits import MAX_DOCUMENT_CHARACTERS, Unreadable, require_within

_FRONT_MATTER = re.compile(r"---\n((?:[\w -]+:.*\n)+)---\n")
_CONTROL = re.compile("[\x00-\x08\x0e-\x19]")
# A line at least this long that ends in mid-sentence was wrapped.
_WRAPPED = 60
_BOLD = re.compile(r"(\*\*|__)([^*_\n]+)\1")
# An editor may put a no-break space after a heading's marks, where Markdown knows only the plain one.
_AFTER_HASHES = re.compile(r"^( *#{1,6})[^\S \t\n]", re.MULTILINE)
_INLINE = MarkdownIt("commonmark")

Note = tuple[int, str]


def note_rows(text: str, columns: Columns) -> Iterator[tuple[int, Row, tuple[str, ...]]]:
    """Each note with its first line's number and the headings above it.

    Front matter, such as `subject: p1`, holds for every note.
    """
    if _CONTROL.search(text):
        raise Unreadable("The file is binary, not text.")
    shared: Row = {}
    if front := _FRONT_MATTER.match(text):
        pairs = (line.partition(":") for line in front[1].splitlines())
        shared = columns.respell(1, {name.strip(): value.strip(" \"'") for name, _, value in pairs})
        text = "\n" * front[0].count("\n") + text[front.end() :]
    # Without these rules, such lines stay as they were typed.
    markdown = MarkdownIt("js-default").disable(["blockquote", "code", "reference", "inline"])
    tokens = markdown.parse(_AFTER_HASHES.sub(r"\1 ", text))
    # At its limit, the parser drops the rest of the file without a word.
    most = markdown.options["maxNesting"]
    if deep := next((each for each in tokens if each.level >= most - 1 and each.map), None):
        raise Unreadable(f"Line {deep.map and deep.map[0] + 1} is in a list nested too deeply to be read.")
    blocks = SyntaxTreeNode(tokens).children
    section, outline, size = None, Outline(), 0
    for block, following in pairwise([*blocks, None]):
        assert block is not None
        notes = []
        for line, note in _notes(block, section):
            notes.append((line, note))
            size += len(note) + sum(map(len, outline.path))
            require_within(size, MAX_DOCUMENT_CHARACTERS)
        level = (
            int(block.tag[1]) if block.type == "heading" else BOLD_LEVEL if _is_bold_title(block) else None
        )
        if level:
            outline.leave(level)
        path = outline.path
        if level:
            outline.enter(level, _plain(block.children[0].content))
        if block.type == "heading":
            section = block.children[0].content
            # A heading with nothing under it is a note itself.
            if following and not (following.type == "heading" and following.tag <= block.tag):
                continue
        elif following and following.type.endswith("_list") and notes and notes[-1][1].endswith(":"):
            following.meta["lead"] = notes.pop()[1]
        for line, note in notes:
            if note.strip():
                yield line, {**shared, "section": section, columns.names[0]: note}, path


def _is_bold_title(block: SyntaxTreeNode) -> bool:
    bold = block.type == "paragraph" and _BOLD.fullmatch(block.children[0].content)
    return bool(bold and is_title(bold[2]))


def _plain(title: str) -> str:
    """Without emphasis and the addresses of links."""
    tokens = _INLINE.parseInline(title.replace("\n", " "))[0].children or ()
    return "".join(each.content for each in tokens if each.type in ("text", "code_inline")).strip()


def _notes(block: SyntaxTreeNode, lead: str | None) -> Iterator[Note]:
    line = block.map[0] + 1 if block.map else 0
    if block.type == "fence":
        yield line, block.content.rstrip()
    elif block.type == "table":
        titles, *rows = (row for part in block.children for row in part.children)
        for place, row in enumerate(rows, line + 2):
            yield place, row_text(zip(_cells(titles), _cells(row), strict=True))
    elif block.type.endswith("_list"):
        for item in block.children:
            yield from _item(item, block.meta.get("lead"), lead)
    elif block.children:
        yield from _lines(line, block.children[0].content)


def _cells(row: SyntaxTreeNode) -> list[str]:
    return [cell.children[0].content for cell in row.children]


def _item(item: SyntaxTreeNode, opening: str | None, heading: str | None) -> Iterator[Note]:
    """An item with all that is nested in it."""
    text = "\n".join(node.content.strip() for node in item.walk() if node.type in ("inline", "fence"))
    if text and item.map:
        # The number may be part of the note, as in "25. März: rang back".
        text = f"{item.info}{item.markup} {text}" if item.info else text
        yield item.map[0] + 1, item_text(text, opening, heading)


def _lines(first: int, paragraph: str) -> Iterator[Note]:
    """People write a note to a line, and they also wrap one note over several lines."""
    lines = [line.strip() for line in paragraph.split("\n")]
    start = 0
    for place, (line, following) in enumerate(pairwise([*lines, ""]), 1):
        continued = following[:1].islower() and not lines[start][:1].islower()
        runs_on = continued or len(line) >= _WRAPPED or line.endswith((":", ","))
        if not following or SENTENCE_END.search(line) or not runs_on:
            yield first + start, " ".join(lines[start:place])
            start = place
