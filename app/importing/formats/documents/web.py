"""HTML as blocks: what a reader of the page sees. Nothing that the page refers to is fetched."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, takewhile

from selectolax.lexbor import LexborHTMLParser, LexborNode

from attestmem.importing.formats.documents.pieces import (
    BOLD_LEVEL,
    Block,
    Document,
    doubtful_header,
    is_in_capitals,
    is_title,
    looks_like_header,
    pieces,
    row_text,
    unheaded_row,
)
from attestmem.importing.formats.limits import Unreadable, require_within

MAX_CELLS = 2_000_000
# Stands in the text where a page of a Word file ends. Unicode reserves it for a program's own use.
PAGE_END = "\ufdd0"

_LEVELS = {f"h{level}": level for level in range(1, 7)}
_ANY_BLOCK = (
    "h1, h2, h3, h4, h5, h6, address, article, aside, blockquote, body, caption, center, dd, details, div, "
    "dl, dt, fieldset, figcaption, figure, footer, form, header, hgroup, hr, legend, li, main, menu, ol, p, "
    "pre, section, summary, table, tbody, td, tfoot, th, thead, tr, ul"
)
_BLOCKS = set(_ANY_BLOCK.split(", "))
# A heading inside one of these says nothing of what follows the element.
_ASIDES = ("aside", "details", "dl")
_STRUCTURE = "table, h1, h2, h3, h4, h5, h6"
_NOT_TEXT = "head, script, style, template, noscript, select, button, svg"
_LEFT_OUT = {
    "images and embedded objects": "img, video, audio, iframe, object, embed, canvas",
    "menus": "nav, [role=navigation]",
    "struck-out passages": "del, s, strike",
}
_HIDING = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_BOLD = re.compile(r"font-weight\s*:\s*(?:bold|[6-9]00)", re.IGNORECASE)
_SPACE = re.compile(r"[^\S\xa0]+")


def read_html(data: bytes) -> Document:
    """`data` is in UTF-8."""
    page = Page(data.decode())
    if not (found := pieces(page.blocks())):
        raise Unreadable("The page has no text. If scripts write it, save it from a browser.")
    return found, page.left_out


class Page:
    """`number` is the printed page that it begins on, if `PAGE_END` marks the others."""

    def __init__(self, html: str, number: int | None = None) -> None:
        self._tree, self._number = LexborHTMLParser(html), number
        self.left_out: Counter[str] = Counter()
        self._remove(self._tree.css(_NOT_TEXT))
        for kind, selector in _LEFT_OUT.items():
            self.left_out[kind] += self._remove(self._tree.css(selector))
        styled = self._tree.css("body [style]")
        hidden = [node for node in styled if _HIDING.search(node.attributes["style"] or "")]
        self.left_out["hidden parts of a page"] += self._remove(hidden)
        self.left_out["hidden parts of a page"] += self._remove(self._tree.css("body [hidden]"))

    @staticmethod
    def _remove(nodes: list[LexborNode]) -> int:
        for node in reversed(nodes):
            node.decompose()
        return len(nodes)

    def blocks(self) -> Iterator[Block]:
        return self._inside(self._tree.body) if self._tree.body else iter(())

    def as_mail(self) -> str:
        """The text, with `>` before each line of a quotation as plain mail has it."""
        return "\n".join(_lines(self._tree.body, quoting=True)) if self._tree.body else ""

    def _inside(self, parent: LexborNode) -> Iterator[Block]:
        for is_block, run in groupby(parent.iter(include_text=True), _is_block):
            if is_block:
                for node in run:
                    yield from self._block(node)
                continue
            nodes = list(run)
            whole = "".join(map(_inline, nodes))
            for paragraph in re.split(r"\n\s*\n", whole):
                block = self._placed(Block("text", _tidy(paragraph)))
                is_line = paragraph == whole and "\n" not in block.text and is_title(block.text)
                is_heading = is_line and (
                    is_in_capitals(block.text) or _is_bold(nodes) or (len(nodes) == 1 and _is_bold([parent]))
                )
                yield block._replace(kind="heading", level=BOLD_LEVEL) if is_heading else block

    def _block(self, node: LexborNode) -> Iterator[Block]:
        if node.tag in _LEVELS or node.tag in ("dt", "summary"):
            level = 0 if node.attributes.get("class") == "title" else _LEVELS.get(node.tag, BOLD_LEVEL)
            yield self._placed(Block("heading", " ".join(_lines(node)), level=level))
        elif node.tag == "pre":
            yield self._placed(Block("text", node.text().strip("\n").rstrip()))
        elif node.tag in ("ul", "ol", "menu"):
            yield from self._list(node)
        elif node.tag == "table":
            yield from self._table(node)
        elif node.tag in _ASIDES:
            for block in self._inside(node):
                yield block._replace(level=BOLD_LEVEL + 1) if block.kind == "heading" else block
            yield Block("end", "", level=BOLD_LEVEL + 1)
        else:
            yield from self._inside(node)

    def _list(self, parent: LexborNode) -> Iterator[Block]:
        number = _whole(parent, "start")
        for node in parent.iter(include_text=True):
            if node.is_element_node and (node.tag != "li" or node.css_first(_STRUCTURE)):
                yield from self._block(node)
            elif text := _tidy(_inline(node)) if node.tag != "li" else "\n".join(_lines(node)):
                yield self._placed(Block("item", f"{number}. {text}" if parent.tag == "ol" else text))
                number += 1

    def _table(self, table: LexborNode) -> Iterator[Block]:
        rows = [[cell for cell in row.iter() if cell.tag in ("td", "th")] for row in table.css("tr")]
        rows = [row for row in rows if row]
        if max(map(len, rows), default=0) < 2 or len(table.css(_STRUCTURE)) > 1:
            # It only lays the page out. A bold label in it ends with it, unless it is a banner.
            blocks = [block for block in self._inside(table) if block.text or block.kind == "end"]
            yield from blocks
            if blocks and blocks[0].kind == "heading" and blocks[-1].kind != "heading":
                yield Block("end", "", level=BOLD_LEVEL)
            return
        grid = _grid(rows)
        texts = [[text.replace(PAGE_END, "").strip() for text, _ in row] for row in grid]
        wide = [len({origin for _, origin in row}) == 1 for row in grid]
        start = wide.index(False)
        marked = len(list(takewhile(_is_header, rows[start:])))
        count = marked if start + marked < len(rows) else 0
        count = count or int(looks_like_header(texts[start:]))
        header = texts[start : start + count]
        titles = [
            " ".join(dict.fromkeys(row[at] for row in header if at < len(row))).strip()
            for at in range(max(map(len, grid)))
        ]
        caption = " ".join(_lines(node)) if (node := table.css_first("caption")) else ""
        part = ""
        for at, (row, cells) in enumerate(zip(grid, texts, strict=True)):
            page = self._turn(PAGE_END * any(PAGE_END in text for text, _ in row))
            if wide[at]:
                # A cell across the whole table names the rows under it, unless it is a remark.
                if is_title(cells[0]) and at + 1 < len(grid) and not wide[at + 1]:
                    part = cells[0]
                else:
                    yield Block("row", cells[0], page, caption=caption)
            elif not start <= at < start + count:
                spans = groupby(range(len(row)), lambda column: row[column][1])  # noqa: B023
                columns = [list(span) for _, span in spans]
                named = [
                    (" / ".join(dict.fromkeys(titles[n] for n in span)), cells[span[0]]) for span in columns
                ]
                text = row_text(named) if count else unheaded_row([cell for _, cell in named])
                first = "" if count or at == start else doubtful_header(texts[start])
                yield Block("row", text, page, caption=" > ".join(filter(None, [caption, part, first])))

    def _placed(self, block: Block) -> Block:
        return block._replace(text=block.text.replace(PAGE_END, "").strip(" "), page=self._turn(block.text))

    def _turn(self, text: str) -> int | None:
        """The page that the text begins on."""
        if self._number is None:
            return None
        first = self._number + re.match(rf"(?:\d+\. )?[\s{PAGE_END}]*", text)[0].count(PAGE_END)  # type: ignore[index]
        self._number += text.count(PAGE_END)
        return first


def _is_block(node: LexborNode) -> bool:
    return node.tag in _BLOCKS or (node.is_element_node and node.css_first(_ANY_BLOCK) is not None)


def _inline(node: LexborNode) -> str:
    if node.is_text_node:
        return _SPACE.sub(" ", node.text_content or "")
    if node.tag == "br":
        return "\n"
    text = "".join(map(_inline, node.iter(include_text=True))) if node.is_element_node else ""
    # Run together, 10 and a raised 3 would read as 103.
    return f"^{text}" if node.tag == "sup" and text[:1].isdigit() else text


def _tidy(text: str) -> str:
    return "\n".join(filter(None, (" ".join(line.split()) for line in text.split("\n"))))


def _lines(parent: LexborNode, *, quoting: bool = False) -> Iterator[str]:
    for is_block, run in groupby(parent.iter(include_text=True), _is_block):
        if not is_block:
            yield from _tidy("".join(map(_inline, run))).splitlines()
            continue
        for node in run:
            lines = node.text().splitlines() if node.tag == "pre" else _lines(node, quoting=quoting)
            if node.tag == "tr" and len(node.css(_STRUCTURE)) == 0:
                yield " | ".join(lines)
            else:
                yield from (f"> {line}" if quoting and node.tag == "blockquote" else line for line in lines)


def _is_bold(nodes: list[LexborNode]) -> bool:
    return all(
        node.tag in ("b", "strong")
        or (node.is_element_node and _BOLD.search(node.attributes.get("style") or ""))
        or not _inline(node).replace(PAGE_END, "").strip()
        or (node.is_element_node and _is_bold(list(node.iter(include_text=True))))
        for node in nodes
    )


def _is_header(row: list[LexborNode]) -> bool:
    group = row[0].parent and row[0].parent.parent
    return bool(group and group.tag == "thead") or all(cell.tag == "th" or _is_bold([cell]) for cell in row)


def _whole(node: LexborNode, attribute: str) -> int:
    value = (node.attributes.get(attribute) or "").strip()
    return max(1, int(value[:9])) if value.isdecimal() else 1


def _grid(rows: list[list[LexborNode]]) -> list[list[tuple[str, int]]]:
    """For each position, the text of the cell that covers it, and a number that tells that cell."""
    grid: list[dict[int, tuple[str, int]]] = [{} for _ in rows]
    covered = 0
    for top, row in enumerate(rows):
        left = 0
        for cell in row:
            while left in grid[top]:
                left += 1
            below, width = grid[top : top + _whole(cell, "rowspan")], min(_whole(cell, "colspan"), 1_000)
            covered += len(below) * width
            require_within(covered, MAX_CELLS, "cells in a table")
            text = " ".join(_lines(cell))
            for each in below:
                value = text if each is grid[top] else text.replace(PAGE_END, "")
                each.update(dict.fromkeys(range(left, left + width), (value, covered)))
    return [[row.get(column, ("", -1)) for column in range(max(row) + 1)] for row in grid]
