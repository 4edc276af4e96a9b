"""The one shape of a document: each paragraph, list item and table row is a piece that stands alone.

A piece has the path of the headings above it, an item the line that introduces its list, and a row its
table's header. Without these, "whitening" under "What is not covered" would read as covered.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import Literal, NamedTuple

from attestmem.importing.formats.limits import MAX_DOCUMENT_CHARACTERS, require_within

SENTENCE_END = re.compile(r"""[.!?。！？؟।]["'”’)*_]*\s*$""")
# Below every level that a document can name: a line that is a heading only by being bold.
BOLD_LEVEL = 99
MAX_HEADING_LINE = 200


class Block(NamedTuple):
    kind: Literal["heading", "text", "item", "row", "end"]
    """An `end` closes the headings of its level and below."""
    text: str
    page: int | None = None
    level: int = 0
    caption: str = ""
    """Of a row's table, or of its part of the table."""


class Piece(NamedTuple):
    text: str
    headings: Sequence[str]
    page: int | None = None


Document = tuple[list[Piece], Counter[str]]
"""The pieces, and how many things of each kind were left out."""


class Outline:
    """The headings that are open at a place in a document."""

    def __init__(self) -> None:
        self._levels: list[int] = []
        self.path: tuple[str, ...] = ()

    def leave(self, level: int) -> None:
        self._levels = [each for each in self._levels if each < level]
        self.path = self.path[: len(self._levels)]

    def enter(self, level: int, title: str) -> None:
        self.leave(level)
        if title:
            self._levels.append(level)
            self.path += (title,)


def row_text(cells: Iterable[tuple[str, str]]) -> str:
    """`Benefit: Crown; Limit: 300` from each cell's title and value."""
    return "; ".join(f"{title}: {cell}" if title else cell for title, cell in cells if cell)


def item_text(text: str, opening: str | None, heading: str | None) -> str:
    """ "penicillin" says nothing without what its list is of."""
    lead = opening or (None if SENTENCE_END.search(text) else heading)
    return f"{lead.rstrip(':')}: {text}" if lead else text


def is_title(line: str) -> bool:
    """Whether a stressed line can be a heading. A question can, and a sentence or "Due: 450" cannot."""
    is_statement = (SENTENCE_END.search(line) and not line.endswith("?")) or re.search(r": \W?\d", line)
    return len(line) <= MAX_HEADING_LINE and not is_statement


def is_in_capitals(line: str) -> bool:
    """As a typed heading is, and an account's number or an abbreviation is not."""
    return line.isupper() and bool(re.search(r"[^\W\d]{5}", line)) and not re.search(r"\d{3}|: ", line)


def looks_like_header(rows: Sequence[Sequence[str]]) -> bool:
    """For a table that does not mark one. Two columns may as well be the labels and values of a form."""
    first, *others = rows
    below = {cell for row in others if row != first for cell in row if cell}
    if not others or len(first) < 3 or not all(first[1:]) or below.intersection(first):
        return False
    is_label = [any(map(str.isalpha, cell)) or re.fullmatch(r"(19|20)\d\d|#|", cell) for cell in first]
    return all(is_label) and not any(cell.endswith(":") for cell in first)


def unheaded_row(cells: Sequence[str]) -> str:
    filled = list(filter(None, cells))
    if len(filled) == 2 and len(cells) == 2:
        return f"{filled[0].rstrip(':')}: {filled[1]}"
    return "; ".join(filled).replace(":; ", ": ")


def doubtful_header(first: Sequence[str]) -> str:
    """A first row of two cells, as a caption for the others. That holds whether it is a header or not."""
    return " | ".join(first) if len(first) == 2 and all(first) and is_title(" ".join(first)) else ""


def pieces(blocks: Iterable[Block]) -> list[Piece]:
    found, size = [], 0
    for piece in _pieces(block for block in blocks if block.text.strip() or block.kind == "end"):
        size += len(piece.text) + sum(map(len, piece.headings))
        require_within(size, MAX_DOCUMENT_CHARACTERS)
        found.append(piece)
    return found


def _pieces(blocks: Iterable[Block]) -> Iterator[Piece]:
    outline, opening = Outline(), None
    for block, following in pairwise(chain(blocks, [Block("end", "")])):
        if block.kind != "item":
            opening = None
        if block.kind == "end":
            outline.leave(block.level)
        elif block.kind == "heading":
            # A heading with nothing under it is a piece itself.
            if following.kind in ("heading", "end") and following.level <= block.level:
                outline.leave(block.level)
                yield Piece(block.text, outline.path, block.page)
            outline.enter(block.level, block.text)
        elif block.kind == "item":
            heading = outline.path[-1] if outline.path else None
            yield Piece(item_text(block.text, opening, heading), outline.path, block.page)
        elif block.kind == "text" and following.kind == "item" and block.text.endswith(":"):
            opening = block.text
        else:
            yield Piece(block.text, (*outline.path, *filter(None, [block.caption])), block.page)
