"""A PDF's text layer as runs of words, each with its place and its type. `layout` makes blocks of them."""

import ctypes
import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import pypdfium2 as pdfium  # type: ignore[import-untyped]
import pypdfium2.raw as raw  # type: ignore[import-untyped]

from attestmem.importing.formats.documents.layout import MARKER, Run, blocks
from attestmem.importing.formats.documents.pieces import Document, pieces
from attestmem.importing.formats.limits import MAX_DOCUMENT_CHARACTERS, Unreadable, require_within
from attestmem.importing.formats.sandbox import SECONDS, allow

MAX_PAGES = 10_000
MAX_PAGE_CHARACTERS = 200_000

# PDFium gives \x02 for a hyphen at the end of a line, and no line break after it.
_WORD = re.compile(r"[^\s\x02]+\x02?")
_BOLD = re.compile(rb"bold|black|heavy|demi|-medi$|cmbx", re.IGNORECASE)
_LIGATURE = re.compile("[\ufb00-\ufb06]")
_UNPRINTED = re.compile("[\x00-\x08\x0e-\x1f\xad\ufffe]")
# A page that is a picture may still bear a stamp or a number as text.
_STAMP = 100


def read_pdf(data: bytes) -> Document:
    try:
        document = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise Unreadable("The PDF is encrypted. Save a copy with no password.") from None
        raise Unreadable("The file is not a PDF, or is damaged or cut short.") from None
    require_within(len(document), MAX_PAGES, "pages")
    pages, size = [], 0
    left_out = Counter({"files attached to a PDF": document.count_attachments()})
    for number, page in enumerate(document, 1):
        allow(SECONDS)
        runs = list(_runs(page, number))
        text = "".join(run.text for run in runs)
        require_within(size := size + len(text), MAX_DOCUMENT_CHARACTERS)
        drawn = list(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_PATH]))
        images = [each for each in drawn if each.type == raw.FPDF_PAGEOBJ_IMAGE]
        _add_drawn_bullets(runs, [each.get_bounds() for each in drawn if not each.level])
        if _is_garbled(text) or (len(text) < _STAMP and any(_fills(page, each) for each in images)):
            left_out["pages with no text layer"] += 1
        else:
            left_out["pages with no text layer"] += not runs and raw.FPDFPage_CountObjects(page) > 0
            left_out["images and embedded objects"] += len(images) if runs else 0
            pages.append(runs)
        left_out["comments and form fields"] += _annotations(page)
        page.close()
    allow(SECONDS + size / 100_000)
    if not (found := pieces(blocks(pages, left_out))):
        raise Unreadable("The PDF has no text layer that can be read, as with a scan. Run OCR on it first.")
    return found, left_out


def _is_garbled(text: str) -> bool:
    """A font that does not say which letters its glyphs are gives control and private characters."""
    return 3 * sum(unicodedata.category(each) in ("Cc", "Co") or each == "\ufffd" for each in text) > len(
        text
    )


def _add_drawn_bullets(runs: list[Run], shapes: list[tuple[float, float, float, float]]) -> None:
    """A browser draws a bullet as a small shape before the line, and not as a character."""
    dots = defaultdict(list)
    for left, bottom, right, top in shapes:
        if 2 < right - left < 8 and 2 < top - bottom < 8:
            dots[round(-bottom)].append(right)
    for run in runs if dots else ():
        heights = range(round(run.y - 0.5 * min(run.size, 30)), round(run.y) + 1)
        if any(0 < run.left - right < 2 * run.size for y in heights for right in dots.get(y, ())):
            run.text = f"• {run.text}"


def _fills(page: Any, image: Any) -> bool:
    left, bottom, right, top = image.get_bounds()
    return bool(2 * (right - left) * (top - bottom) > page.get_width() * page.get_height())


def _annotations(page: Any) -> int:
    count = 0
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        # The length is in bytes, and two of them end the string.
        count += raw.FPDFAnnot_GetSubtype(annotation) != raw.FPDF_ANNOT_LINK and any(
            raw.FPDFAnnot_GetStringValue(annotation, key, None, 0) > 2 for key in (b"Contents", b"V")
        )
        raw.FPDFPage_CloseAnnot(annotation)
    return count


def _runs(page: Any, number: int) -> Iterator[Run]:
    """Words that follow each other on a line, in the order in which the file draws them."""
    run = None
    for word in _words(page, number):
        if run and run.is_level_with(word) and run.angle == word.angle:
            gap = max(word.left - run.right, run.left - word.right)
            is_marker = MARKER.fullmatch(run.text) and not word.text[0].isdigit()
            if gap < (4 if is_marker else 0.9) * max(run.size, word.size):
                run.extend(word)
                continue
        if run:
            yield run
        run = word
    if run:
        yield run


def _words(page: Any, number: int) -> Iterator[Run]:
    text_page = page.get_textpage()
    handle, count = text_page.raw, text_page.count_chars()
    require_within(count, MAX_PAGE_CHARACTERS, "characters on a page")
    text = "".join(chr(min(raw.FPDFText_GetUnicode(handle, at), 0x10FFFF)) for at in range(count))
    box, matrix, font = raw.FS_RECTF(), raw.FS_MATRIX(), ctypes.create_string_buffer(256)
    x, y = ctypes.c_double(), ctypes.c_double()
    _, foot, _, head = page.get_bbox()
    for word in _WORD.finditer(text):
        first, last = word.start(), word.end() - 1
        raw.FPDFText_GetMatrix(handle, first, matrix)
        scale = math.hypot(matrix.a, matrix.b) or 1
        # Places are measured along the line and across it, so that a turned page reads as an upright one.
        cos, sin = matrix.a / scale, matrix.b / scale
        ends = []
        for at in (first, last):
            raw.FPDFText_GetLooseCharBox(handle, at, box)
            ends += [box.left * cos + box.bottom * sin, box.right * cos + box.top * sin]
        raw.FPDFText_GetCharOrigin(handle, first, x, y)
        raw.FPDFText_GetFontInfo(handle, first, font, len(font), None)
        height = abs(matrix.d * cos - matrix.c * sin)
        spelled = word[0].replace("\x02", "-").encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        spelled = _LIGATURE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), spelled)
        yield Run(
            text=_UNPRINTED.sub("\ufffd", spelled.replace("\xad", "-")),
            page=number,
            left=min(ends),
            right=max(ends),
            y=x.value * sin - y.value * cos,
            size=round(2 * abs(raw.FPDFText_GetFontSize(handle, first)) * height) / 2 or 1,
            bold=bool(_BOLD.search(font.value)),
            angle=round(math.degrees(math.atan2(sin, cos)) / 10),
            from_edge=min(y.value - foot, head - y.value) / (head - foot or 1),
        )
    text_page.close()
