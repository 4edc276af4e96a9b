"""Headings, paragraphs, lists and tables, told from where a PDF's text stands and how it is set.

Runs are taken in the order in which the file draws them, which keeps a column or a cell together. Lines
that wrap make a box, boxes side by side a table's row, and a box in larger or bold type a heading.

The libraries that turn a PDF into Markdown are not used for this: on a page printed by a browser,
pdf-inspector ran a heading, a list and a table into one paragraph, and pdf_oxide moved letters between cells.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise

from attestmem.importing.formats.documents.pieces import (
    MAX_HEADING_LINE,
    SENTENCE_END,
    Block,
    doubtful_header,
    is_in_capitals,
    is_title,
    looks_like_header,
    row_text,
    unheaded_row,
)
from attestmem.inputs.words import is_unspaced

# Word's bullets are glyphs of a symbol font, which lie among the private characters.
_BULLET = r"[•◦▪▫■□●○‣⁃∙·*–\ue000-\uf8ff\ufffd\x7f-]"
MARKER = re.compile(rf"{_BULLET}|\(?(?:\d{{1,3}}|[a-z]|[ivx]{{1,4}})[.)]|\d\d?(?:\.\d\d?)+\.?")
_SECTION_NUMBER = re.compile(r"\d+((?:\.\d+)*)\.? ")
_MARGIN = 0.1
# A line this short that holds its page's number is no more than that, even if there is one page.
_PAGE_NUMBER = len("Page 1 of 100")
_LEADERS = re.compile(r"(?:\. ?){5,}\s*\d+$")


@dataclass(slots=True)
class Run:
    """Text on one line. `y` is its baseline, and grows down the page."""

    text: str
    page: int
    left: float
    right: float
    y: float
    size: float
    bold: bool
    angle: int
    """Of the line, in tens of degrees."""
    from_edge: float
    """How far the top or the foot of the page is, as a share of its height."""

    def is_level_with(self, other: "Run") -> bool:
        return abs(self.y - other.y) < 0.6 * max(self.size, other.size)

    def extend(self, word: "Run") -> None:
        if MARKER.fullmatch(self.text):
            self.size, self.bold, self.y = word.size, word.bold, word.y
        elif len(word.text) > 3:  # A shorter one may be a footnote's number.
            self.size = min(self.size, word.size)
        self.text += f" {word.text}"
        self.left, self.right = min(self.left, word.left), max(self.right, word.right)
        self.bold &= word.bold


class Box:
    """Lines that wrap into each other: a paragraph, a heading or a cell."""

    def __init__(self, run: Run) -> None:
        self.lines, self.left, self.right = [run], run.left, run.right
        self.page, self.size, self.bold, self.text = run.page, run.size, run.bold, ""

    def add(self, run: Run) -> None:
        if run.page == self.page:
            self.left, self.right = min(self.left, run.left), max(self.right, run.right)
        self.lines.append(run)
        self.bold &= run.bold

    def is_left_of(self, other: "Box", lines_to_come: int = 0) -> bool:
        reach = 0.6 * self.size
        foot = other.lines[-1].y + lines_to_come * other.size
        level = self.lines[0].y - reach < foot and other.lines[0].y - reach < self.lines[-1].y
        return self.page == other.page and level and self.right <= other.left + 1


def blocks(pages: list[list[Run]], left_out: Counter[str]) -> Iterator[Block]:
    sizes: Counter[float] = Counter()
    for run in (run for page in pages for run in page):
        sizes[run.size] += len(run.text)
    body = max(sizes, key=sizes.__getitem__, default=0)
    repeated, runs = _without_margins([_in_reading_order(page, body) for page in pages], body)
    left_out["page headers and footers"] += sum(map(len, pages)) - len(runs) - len(repeated)
    yield from (Block("text", run.text, run.page) for run in repeated)
    rows = _rows(_boxes(runs))
    styles = sorted({_style(row[0]) for row in rows if len(row) == 1 and _is_heading(row[0], body)})
    levels = {style: level for level, style in enumerate(styles)}
    header: list[Box] = []
    for is_table, group in groupby(rows, lambda row: len(row) > 1):
        if is_table:
            table = list(group)
            header = _header(table, header)
            yield from _table(table, header)
            continue
        for (box,) in group:
            marker, _, rest = box.text.partition(" ")
            if _LEADERS.search(box.text):
                left_out["lines of a table of contents"] += 1
            elif _is_heading(box, body):
                header = header if box.size <= body else []
                yield Block("heading", box.text, box.page, levels[_style(box)])
            elif rest and MARKER.fullmatch(marker):
                yield Block("item", rest if re.fullmatch(_BULLET, marker) else box.text, box.page)
            else:
                yield Block("text", box.text, box.page)


def _in_reading_order(page: list[Run], body: float) -> list[Run]:
    """Some programs draw a table column by column. Columns of prose differ in that their lines run on."""
    angles = Counter(run.angle for run in page)
    for run in page:
        if run.angle != angles.most_common(1)[0][0]:
            run.size, run.bold = min(run.size, body), False  # A stamp up the margin is no heading.
    heights = Counter(round(run.y) for run in page)
    in_rows = sum(count for count in heights.values() if count > 2)
    inner = [run for run in page if run.from_edge > _MARGIN]
    lowest = accumulate((run.y for run in inner), max)
    goes_back = any(run.y < y - 10 * run.size for run, y in zip(inner, lowest, strict=True))
    running_on = sum(run.text[0].islower() or len(run.text) > 40 or is_unspaced(run.text[0]) for run in page)
    if goes_back and 2 * in_rows > len(page) > 4 * running_on:
        return sorted(page, key=lambda run: (round(run.y), run.left))
    return page


def _without_margins(pages: list[list[Run]], body: float) -> tuple[list[Run], list[Run]]:
    """One of each running header and footer, which may name a person, and the text without them.

    Such a line stands above or below the text, at the same height on several pages, and changes at most by
    the page's number.
    """
    found: defaultdict[tuple[object, ...], list[Run]] = defaultdict(list)
    for page in filter(None, pages):
        for run in _outermost(page):
            if run.from_edge < _MARGIN and run.size <= body:
                found[round(run.y), round(run.left), run.text].append(run)
                for number in re.finditer(r"\d{1,5}", run.text):
                    around = run.text[: number.start()], run.text[number.end() :]
                    found[round(run.y), None, around, int(number[0]) - run.page].append(run)
    least = max(2, len(pages) // 3)
    running = {
        key: runs
        for key, runs in found.items()
        if (len({run.page for run in runs}) >= least and (key[1] or not SENTENCE_END.search(runs[0].text)))
        or (key[-1] == 0 and len(runs[0].text) < _PAGE_NUMBER)
    }
    dropped = {id(run) for runs in running.values() for run in runs}
    kept = [runs[0] for key, runs in running.items() if key[1] is not None]
    return kept, [run for page in pages for run in page if id(run) not in dropped]


def _outermost(page: list[Run]) -> Iterator[Run]:
    """The first and the last line or two, where a gap parts them from the rest, as a table's row is not."""
    downward = sorted(page, key=lambda run: run.y)
    for runs in (downward, downward[::-1]):
        for count, (run, following) in enumerate(pairwise(runs[:5]), 1):
            if abs(run.y - following.y) > 2.2 * run.size:
                yield from runs[:count]
                break


def _boxes(runs: list[Run]) -> list[Box]:
    steps: defaultdict[float, Counter[float]] = defaultdict(Counter)
    edges: defaultdict[tuple[int, int], list[float]] = defaultdict(list)
    for run, following in pairwise(runs):
        # A line that is followed in lower case has wrapped, and so shows how far apart lines are.
        runs_on = following.text[0].islower() or (is_unspaced(run.text[-1]) and len(run.text) > 20)
        if runs_on and 0.8 < (step := (following.y - run.y) / run.size) < 2.6:
            steps[run.size][round(step, 1)] += 1
    for run in runs:
        edges[run.page, round(run.left)].append(run.right)
    leading = {size: counts.most_common(1)[0][0] for size, counts in steps.items()}
    # How far the lines that begin at each place reach, but for a few that cross columns.
    reach = {left: sorted(rights)[len(rights) * 9 // 10] for left, rights in edges.items()}
    boxes: list[Box] = []
    for run in runs:
        # A cell that is centred in its row begins above its shorter neighbour, and has yet to reach it.
        in_row = len(boxes) > 1 and boxes[-2].is_left_of(boxes[-1], lines_to_come=6)
        if boxes and _wraps(boxes[-1], run, leading.get(run.size, 1.4), reach, in_row):
            boxes[-1].add(run)
        else:
            boxes.append(Box(run))
    hyphens = _Hyphens(runs)
    for box in boxes:
        box.text = "".join(
            hyphens.ended(line.text, following.text) for line, following in pairwise(box.lines)
        )
        box.text += box.lines[-1].text
    return boxes


def _wraps(box: Box, run: Run, leading: float, reach: dict[tuple[int, int], float], in_row: bool) -> bool:
    """Whether the run goes on from the box's last line."""
    last, word = box.lines[-1], run.text.partition(" ")[0]
    ended, goes_on = SENTENCE_END.search(last.text) or last.text.endswith(":"), word[0].islower()
    if abs(last.size - run.size) > 0.5 or (box.bold != run.bold and not goes_on):
        return False
    if re.fullmatch(_BULLET, word) or (MARKER.fullmatch(word) and (ended or _has_marker(box) or box.bold)):
        return False
    width = (run.right - run.left) * (1 if is_unspaced(word[0]) else len(word) + 1) / len(run.text)
    is_full = last.right + width + run.size > max(reach[last.page, round(last.left)], box.right)
    if run.page != last.page or run.y < last.y - 3 * run.size:
        # On a new page or in a new column. A cell is too narrow to be taken for one.
        is_wide = last.right - last.left > 15 * run.size and not in_row and not box.bold
        is_cut = not ended or (len(box.lines) > 1 and last.from_edge < 1.5 * _MARGIN and not _has_marker(box))
        return is_wide and is_full and is_cut and (goes_on or len(last.text) > 60)
    # A cell may be set wider than the text around it.
    most = max(leading + 0.2, 1.5 * (in_row or goes_on))
    if not 0.6 < (run.y - last.y) / run.size < most or run.left > last.right or run.right < last.left:
        return False
    if in_row:
        return run.left > box.left - 3 * run.size
    if ended:
        return is_full and len(last.text) > 40 and (run.left < last.left + 0.5 * run.size or _has_marker(box))
    return (
        goes_on
        or (is_full and last.right - last.left > 12 * run.size)
        or run.y - last.y < leading * run.size * box.bold
    )


def _has_marker(box: Box) -> bool:
    return MARKER.fullmatch(box.lines[0].text.partition(" ")[0]) is not None


class _Hyphens:
    """A hyphen at a line's end is the word's own, or only breaks it. The document's other words tell."""

    def __init__(self, runs: list[Run]) -> None:
        self._words = {word for run in runs for word in re.findall(r"\w+(?:-\w+)?", run.text.lower())}
        broken = [
            found for run, following in pairwise(runs) if (found := self._halves(run.text, following.text))
        ]
        self._breaks_words = 4 * sum("".join(halves) in self._words for halves in broken) > len(broken)

    @staticmethod
    def _halves(line: str, following: str) -> tuple[str, str] | None:
        head = line.endswith("-") and re.search(r"([^\W\d]{1,40})-$", line[-41:])
        tail = head and following[0].islower() and re.match(r"\w+", following)
        return (head[1].lower(), tail[0].lower()) if head and tail else None

    def ended(self, line: str, following: str) -> str:
        """The line with what joins it to the next."""
        if halves := self._halves(line, following):
            is_own = "-".join(halves) in self._words or not (
                self._breaks_words or "".join(halves) in self._words
            )
            return line if is_own else line[:-1]
        is_tight = re.search(r"\w[-–]$", line[-2:]) or (is_unspaced(line[-1]) and is_unspaced(following[0]))
        return line if is_tight else f"{line} "


def _rows(boxes: list[Box]) -> list[list[Box]]:
    rows: list[list[Box]] = []
    for box in boxes:
        if (
            not rows
            or not any(cell.is_left_of(box) for cell in rows[-1])
            or rows[-1][-1].right > box.left + 1
        ):
            rows.append([box])
        elif len(rows[-1]) == 1 and rows[-1][0].text.isdecimal() and box.bold and rows[-1][0].bold:
            rows[-1][0].text += f" {box.text}"  # A heading, set apart from its number.
        else:
            # What was taken for lines of their own may be the upper lines of the row's first cell.
            while len(rows) > 1 and len(rows[-2]) == len(rows[-1]) == 1 and rows[-2][0].is_left_of(box):
                (lower,) = rows.pop()
                rows[-1][0].text += f" {lower.text}"
                rows[-1][0].lines += lower.lines
            rows[-1].append(box)
    return rows


def _is_heading(box: Box, body: float) -> bool:
    if len(box.text) > MAX_HEADING_LINE or not any(map(str.isalpha, box.text)) or re.match(_BULLET, box.text):
        return False
    is_stressed = box.bold or (len(box.lines) == 1 and is_in_capitals(box.text))
    return is_title(box.text) and (box.size > 1.12 * body or (is_stressed and box.size > 0.8 * body))


def _style(box: Box) -> tuple[float, bool, bool, int]:
    """Sorts from the highest level down. Among headings set alike, 2.1 lies under 2."""
    number = _SECTION_NUMBER.match(box.text)
    return -box.size, not box.bold, not box.text.isupper(), number[1].count(".") if number else 9


def _header(rows: list[list[Box]], earlier: list[Box]) -> list[Box]:
    """The first row, or the `earlier` header if these rows go on under it, as after a remark. Else none."""
    bold = [all(cell.bold for cell in row) for row in rows]
    if bold[0] and (not all(bold) or len(rows) == 1):
        return rows[0]
    columns = zip(earlier, rows[0], strict=False)
    is_aligned = all(one.left < other.right and other.left < one.right for one, other in columns)
    # Where headers are not bold, the next table's cannot be told from a row of the last.
    if len(earlier) == len(rows[0]) and is_aligned and earlier[0].bold:
        return earlier
    return rows[0] if looks_like_header([[cell.text for cell in row] for row in rows]) else []


def _table(rows: list[list[Box]], header: list[Box]) -> Iterator[Block]:
    titles, first = [cell.text for cell in header], [cell.text for cell in rows[0]]
    for row in rows:
        cells = [cell.text for cell in row]
        if not header or (row is header and len(rows) == 1):
            caption = "" if row is rows[0] else doubtful_header(first)
            yield Block("row", unheaded_row(cells), row[0].page, caption=caption)
        elif cells != titles:
            yield Block("row", row_text(zip(_titles(header, row), cells, strict=True)), row[0].page)


def _titles(header: Sequence[Box], row: Sequence[Box]) -> list[str]:
    """An empty cell leaves no trace, so in a short row each cell takes the title that it stands under."""
    if len(row) == len(header):
        return [title.text for title in header]

    def distance(title: Box, cell: Box) -> float:
        return max(title.left, cell.left) - min(title.right, cell.right)

    nearest = [min(header, key=lambda title: distance(title, cell)) for cell in row]
    return [
        title.text if distance(title, cell) < 0 or len(row) < len(header) else ""
        for title, cell in zip(nearest, row, strict=True)
    ]
