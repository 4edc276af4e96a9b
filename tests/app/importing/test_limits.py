"""A file that unpacks without end, and a parser that crashes or hangs, cost only that file."""

import io
import os
import signal
import zipfile
from contextlib import closing

import openpyxl
import pypdfium2
import pytest

from attestmem import InvalidInput
from attestmem.importing import ImportOptions, import_file
from attestmem.importing.formats import sandbox, workbook
from attestmem.importing.formats.documents import pdf
from attestmem.importing.formats.limits import MIB
from attestmem.importing.formats.sandbox import Sandbox

PAGE = ("documents.web.read_html", b"<p>a")


def zipped(name, size, declared=None):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, b"a" * size)
        archive.filelist[0].file_size = declared or size
    return data.getvalue()


def shared_string(size, rows):
    cells = "".join(f'<row r="{at}"><c r="A{at}" t="s"><v>0</v></c></row>' for at in range(1, rows + 1))
    parts = {
        "xl/worksheets/sheet1.xml": f"<worksheet><sheetData>{cells}</sheetData></worksheet>",
        "xl/sharedStrings.xml": f"<sst><si><t>{'a' * size}</t></si></sst>",
    }
    openpyxl.Workbook().save(empty := io.BytesIO())
    with zipfile.ZipFile(empty) as source, zipfile.ZipFile(data := io.BytesIO(), "w") as copy:
        for name, content in ({name: source.read(name) for name in source.namelist()} | parts).items():
            copy.writestr(name, content)
    return data.getvalue()


def test_a_cell_repeated_over_a_million_rows_is_refused_and_nothing_is_written(memory, save, ods):
    cell = f'<t:table-cell o:value-type="string"><x:p>{"a" * 10_000}</x:p></t:table-cell>'
    path = save(ods(f'<t:table-row t:number-rows-repeated="1000000">{cell}</t:table-row>'), "a.ods")
    with pytest.raises(InvalidInput, match="once unpacked"):
        import_file(memory, path, ImportOptions(subject="s"))
    assert list(memory.records()) == []


def test_a_shared_string_that_is_used_over_and_over_is_refused(read):
    with pytest.raises(InvalidInput, match="once unpacked"):
        read(shared_string(1_000_000, 3_000), "a.xlsx", subject="s")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.docx", zipped("word/document.xml", 9, 33 * MIB), "bytes of XML"),
        ("a.xlsx", zipped("xl/workbook.xml", 9, 257 * MIB), "bytes once unpacked"),
        ("a.zip", zipped("a.txt", 9, 257 * MIB), "bytes once unpacked"),
        ("a.zip", zipped("a.txt", MIB, 9), "damaged"),
        ("a.html", f"<table><tr><th>{'a' * 100_000}<th>b" + "<tr><td>1<td>2" * 400, "characters of text"),
        ("a.html", "<table>" + "<tr><td colspan=1000 rowspan=99><td>" * 99, "cells in a table"),
        ("a.md", f"# T\n\n|{'a' * 100_000}|b|\n|-|-|\n" + "|1|2|\n" * 400, "characters of text"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_file_past_a_limit_is_refused(read, name, content, cause):
    with pytest.raises(InvalidInput, match=cause):
        read(content, name, subject="s")


def test_the_limits_of_a_sheet_and_of_a_pdf_hold(monkeypatch):
    for limit, cause in (("MAX_CHARACTERS", "2 characters"), ("MAX_CELLS", "2 cells")):
        monkeypatch.setattr(workbook, limit, 2)
        with pytest.raises(InvalidInput, match=cause):
            workbook.sheets(shared_string(5, 3), None)
    document, saved = pypdfium2.PdfDocument.new(), io.BytesIO()
    for _ in range(3):
        document.new_page(9, 9)
    document.save(saved)
    monkeypatch.setattr(pdf, "MAX_PAGES", 2)
    with pytest.raises(InvalidInput, match="2 pages"):
        pdf.read_pdf(saved.getvalue())


@pytest.mark.parametrize(
    ("fault", "cause"),
    [(signal.SIGSEGV, "damaged"), (signal.SIGSTOP, "too long"), (signal.SIGPROF, "too long")],
)
def test_a_parser_that_crashes_or_hangs_costs_one_file(monkeypatch, fault, cause):
    with closing(Sandbox()) as parsers:
        expected = parsers.call(*PAGE)
        os.kill(parsers._process.pid, fault)
        with monkeypatch.context() as patch:
            patch.setattr(sandbox, "MAX_WAIT_SECONDS", 0.2 if fault == signal.SIGSTOP else 60)
            with pytest.raises(InvalidInput, match=cause):
                parsers.call(*PAGE)
        assert parsers.call(*PAGE) == expected
