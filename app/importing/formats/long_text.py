"""Fitting what a file holds into the limits of a record, where its author knew nothing of them."""

from collections.abc import Iterator, Sequence

from attestmem.importing.columns import Row
from attestmem.importing.formats.documents.pieces import Piece
from attestmem.inputs.arguments import MAX_HEADING, MAX_TEXT


def shortened(text: str | None, most: int) -> str | None:
    return text if text is None or len(text) <= most else f"{text[: most - 1]}…"


def heading_of(path: Sequence[str]) -> str | None:
    """If the whole path is too long, each heading gets an equal share."""
    share = MAX_HEADING if len(" > ".join(path)) <= MAX_HEADING else max(2, MAX_HEADING // len(path) - 3)
    return shortened(" > ".join(shortened(each, share) or "" for each in path), MAX_HEADING) or None


def piece_row(piece: Piece) -> Row:
    section = shortened(piece.headings[-1], MAX_HEADING) if piece.headings else None
    return {"text": piece.text, "heading": heading_of(piece.headings), "section": section, "page": piece.page}


def parts(text: str) -> Iterator[str]:
    """The text, cut if need be at a paragraph, or else at a line, a sentence or a word."""
    start = 0
    while len(text) - start > MAX_TEXT:
        ends = (
            text.rfind(mark, start + MAX_TEXT // 2, start + MAX_TEXT) for mark in ("\n\n", "\n", ". ", " ")
        )
        end = next((at + 1 for at in ends if at > 0), start + MAX_TEXT)
        yield from filter(None, [text[start:end].strip()])
        start = end
    yield from filter(None, [text[start:].strip() if start else text])
