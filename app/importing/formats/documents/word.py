"""A Word file (.docx), by way of the HTML that mammoth makes of it. Tracked changes count as accepted."""

import io
import re
import zipfile
from xml.etree.ElementTree import fromstring

import mammoth  # type: ignore[import-untyped]

from attestmem.importing.formats.documents.pieces import Document, pieces
from attestmem.importing.formats.documents.web import PAGE_END, Page
from attestmem.importing.formats.limits import MIB, Unreadable, open_zip, require_within, unpacked_size
from attestmem.importing.formats.sandbox import SECONDS, allow

MAX_XML_BYTES = 32 * MIB

_STYLES = """
p[style-name='Title'] => h1.title:fresh
p[style-name^='List Bullet'] => ul > li:fresh
p[style-name^='toc '] => nav > p:fresh
"""
# Where Word broke the page when it last laid the file out. A file from another program has no pages.
_PAGE_BREAK = re.compile(rb"<w:lastRenderedPageBreak\s*/>")
_MARGINS = re.compile(r"word/(?:header|footer)\d*\.xml")


def read_word(data: bytes) -> Document:
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise Unreadable("The file is encrypted, or in Word's old format. Save it as .docx with no password.")
    text_only, breaks, margins, comments = io.BytesIO(), 0, 0, 0
    outline = ""
    with open_zip(data) as archive, zipfile.ZipFile(text_only, "w") as copy:
        parts = [each for each in archive.infolist() if each.filename.endswith((".xml", ".rels"))]
        require_within(size := unpacked_size(parts), MAX_XML_BYTES, "bytes of XML")
        allow(SECONDS + 5 * size / MIB)
        for part in parts:
            xml = archive.read(part)
            if part.filename.startswith("word/document"):
                xml, count = _PAGE_BREAK.subn(f"<w:t>{PAGE_END}</w:t>".encode(), xml)
                breaks += count
            if part.filename == "word/styles.xml":
                outline = _heading_styles(xml)
            margins += bool(_MARGINS.fullmatch(part.filename)) and b"</w:t>" in xml
            comments += xml.count(b"<w:comment ")
            copy.writestr(part.filename, xml)
    html = mammoth.convert_to_html(
        text_only,
        style_map=_STYLES + outline,
        include_embedded_style_map=False,
        external_file_access=False,
        convert_image=mammoth.images.img_element(lambda image: {}),
    ).value
    # Each footnote ends in an arrow that leads back to the text.
    page = Page(re.sub(r'<a href="#(?:foot|end)note-ref-\d+">↑</a>', "", html), 1 if breaks else None)
    if not (found := pieces(page.blocks())):
        raise Unreadable("The document has no text. If it holds a scan, run OCR on it first.")
    page.left_out.update({"page headers and footers": margins, "comments": comments})
    return found, page.left_out


def _heading_styles(xml: bytes) -> str:
    """A firm's own heading styles, which have a level in the outline or are based on one that has."""
    styles = {}
    for style in fromstring(xml).iterfind("{*}style"):
        about = {each.tag.rpartition("}")[2]: next(iter(each.attrib.values()), "") for each in style.iter()}
        styles[next((value for key, value in style.items() if key.endswith("styleId")), "")] = about
    lines = []
    for name, about in styles.items():
        base = styles.get(about.get("basedOn", ""), {})
        level = about.get("outlineLvl", base.get("outlineLvl"))
        if level in tuple("012345") and re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", name):
            lines.append(f"p.{name} => h{int(level) + 1}:fresh")
    return "\n".join(lines)
