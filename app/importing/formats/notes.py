"""Plain text and Markdown as notes: one for each paragraph, list item, table row or block of code."""

import re
from collections.abc import Iterator
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from attestmem.importing.columns import Columns, Row
from attestmem.ledger.errors import InvalidInput

SENTENCE_END = re.compile(r"""[.!?。！？؟।]["'”’)*_]*\s*$""")

_FRONT_MATTER = re.compile(r"---\n((?:[\w -]+:.*\n)+)---\n")
_CONTROL = re.compile("[\x00-\x08\x0e-\x19]")
# A line at least this long that ends in mid-sentence was wrapped.
_WRAPPED = 60

Note = tuple[int, str]


def note_rows(text: str, columns: Columns) -> Iterator[tuple[int, Row]]:
    """A note is numbered by its first line. Front matter, such as `subject: p1`, holds for every note."""
    if _CONTROL.search(text):
        raise InvalidInput("The file is binary, not text.")
    shared: Row = {}
    if front := _FRONT_MATTER.match(text):
        pairs = (line.partition(":") for line in front[1].splitlines())
        shared = columns.respell(1, {name.strip(): value.strip(" \"'") for name, _, value in pairs})
        text = "\n" * front[0].count("\n") + text[front.end() :]
    # Without these rules, such lines stay as they were typed.
    markdown = MarkdownIt("js-default").disable(["blockquote", "code", "reference", "inline"])
    blocks = SyntaxTreeNode(markdown.parse(text)).children
    section = None
    for block, following in pairwise([*blocks, None]):
        assert block is not None
        notes = list(_notes(block, section))
        if block.type == "heading":
            section = block.children[0].content
            # A heading with nothing under it is a note itself.
            if following and not (following.type == "heading" and following.tag <= block.tag):
                continue
        elif following and following.type.endswith("_list") and notes and notes[-1][1].endswith(":"):
            following.meta["lead"] = notes.pop()[1]
        for line, note in notes:
            if note.strip():
                yield line, {**shared, "section": section, columns.names[0]: note}


def _notes(block: SyntaxTreeNode, lead: str | None) -> Iterator[Note]:
    line = block.map[0] + 1 if block.map else 0
    if block.type == "fence":
        yield line, block.content.rstrip()
    elif block.type == "table":
        titles, *rows = (row for part in block.children for row in part.children)
        for place, row in enumerate(rows, line + 2):
            cells = zip(_cells(titles), _cells(row), strict=True)
            yield place, "; ".join(f"{title}: {cell}" if title else cell for title, cell in cells if cell)
    elif block.type.endswith("_list"):
        for item in block.children:
            yield from _item(item, block.meta.get("lead"), lead)
    elif block.children:
        yield from _lines(line, block.children[0].content)


def _cells(row: SyntaxTreeNode) -> list[str]:
    return [cell.children[0].content for cell in row.children]


def _item(item: SyntaxTreeNode, opening: str | None, heading: str | None) -> Iterator[Note]:
    """An item with all that is nested in it. "penicillin" says nothing without what its list is of."""
    text = "\n".join(node.content.strip() for node in item.walk() if node.type in ("inline", "fence"))
    if text and item.map:
        # The number may be part of the note, as in "25. März: rang back".
        text = f"{item.info}{item.markup} {text}" if item.info else text
        lead = opening or (None if SENTENCE_END.search(text) else heading)
        yield item.map[0] + 1, f"{lead.rstrip(':')}: {text}" if lead else text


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
