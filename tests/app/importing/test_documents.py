"""PDF, Word, HTML and Markdown give the same pieces, each with its headings."""

import io
import zipfile

import pypdfium2
import pytest

from attestmem import InvalidInput
from attestmem.importing import ImportOptions, import_file
from benchmarks.documents.formats import FORMATS, policy, save as save_as
from support import commands
from support.shared import shared_data

FARES = """# Fares

## Economy

The luggage allowance is 20 kg.

| Route | Fare | Change fee |
|---|---|---|
| Linz | 90 | 30 |

### What is not covered

- Skis and other sports gear.

## Business

The luggage allowance is 40 kg.

| Route | Fare | Change fee |
|---|---|---|
| Linz | 310 | |

You may bring:

- a pet
"""
PIECES = [
    ("Fares > Economy", "The luggage allowance is 20 kg."),
    ("Fares > Economy", "Route: Linz; Fare: 90; Change fee: 30"),
    ("Fares > Economy > What is not covered", "Skis and other sports gear."),
    ("Fares > Business", "The luggage allowance is 40 kg."),
    ("Fares > Business", "Route: Linz; Fare: 310"),
    ("Fares > Business", "You may bring: a pet"),
]


def pieces(seen):
    return list(zip(seen["heading"], seen["text"], strict=True))


@pytest.fixture(scope="module")
def handbook(tmp_path_factory):
    return save_as(policy(), tmp_path_factory.mktemp("handbook") / "policy.pdf").read_bytes()


@pytest.mark.parametrize("suffix", FORMATS)
def test_each_piece_has_its_headings_and_its_file(memory, tmp_path, suffix):
    import_file(memory, save_as(FARES, tmp_path / f"fares.{suffix}"), ImportOptions(subject="air"))
    records = list(memory.records())
    assert [(each.heading, each.text) for each in records] == PIECES
    assert {(each.source, each.metadata.get("page")) for each in records} == {
        (f"fares.{suffix}", 1 if suffix == "pdf" else None)
    }


def test_a_long_pdf_reads_as_its_source_and_each_piece_names_the_page_that_it_begins_on(read, handbook):
    seen = read(handbook, "policy.pdf", subject="s")
    source = set(pieces(read(policy(), "policy.md", subject="s")))
    # Where the pages break depends on the machine's fonts, and a break may part two sentences.
    assert len(source.intersection(pieces(seen))) >= 0.98 * len(source)
    pages = [
        " ".join(page.get_textpage().get_text_range().split()) for page in pypdfium2.PdfDocument(handbook)
    ]
    prose = [row for row in seen.rows if ": " not in row["text"]]
    assert len(pages) >= 20
    assert all(row["text"][:20] in pages[row["metadata"]["page"] - 1] for row in prose)
    assert seen.summary.left_out == {"page headers and footers": len(pages)}


def test_a_scanned_page_among_others_is_counted(read, handbook):
    mixed, saved = pypdfium2.PdfDocument(handbook), io.BytesIO()
    mixed.import_pages(pypdfium2.PdfDocument(shared_data("files/single_table.pdf")))
    mixed.save(saved)
    assert "pages with no text layer: 1." in read(saved.getvalue(), "a.pdf", subject="s").said


@pytest.mark.parametrize(
    ("name", "cause"),
    [("password.pdf", "encrypted"), ("single_table.pdf", "scan"), ("fake-encrypted.eml", "encrypted")],
)
def test_a_scan_and_an_encrypted_file_are_refused_by_cause(folder, name, cause):
    ran = commands.run("import", shared_data(f"files/{name}"), "--subject", "s", "--store", folder)
    assert (ran.code, cause in ran.err, folder.exists()) == (2, True, False)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.pdf", b"%PDF-1.7 SECRET", "damaged"),
        ("a.docx", b"PK\x03\x04SECRET", "damaged"),
        ("a.docx", b"\xd0\xcf\x11\xe0SECRET", "encrypted"),
        ("a.doc", b"SECRET", "Save it as .docx"),
        ("a.png", b"SECRET", "OCR"),
        ("a.html", b"<script>SECRET</script>", "no text"),
        ("a.html", b"<div>" * 5_000 + b"SECRET", "nested"),
        ("a.md", "".join(f"{'  ' * n}- SECRET\n" for n in range(60)) + "\nThe rest.", "Line 49.*nested"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_a_document_that_cannot_be_read_whole_is_refused_without_its_text(read, name, content, cause):
    with pytest.raises(InvalidInput, match=cause) as refusal:
        read(content, name, subject="s")
    assert "SECRET" not in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "heading", "words", "page"),
    [
        ("handbook-1p.docx", "B. ROLE OF THE UNITED STATES TRUSTEE", "The Bankruptcy Reform Act", 2),
        ("docx-tables.docx", "Header Col 1 | Header Col 2", "Lorem ipsum: A link example", None),
        ("header-test-doc.pdf", "Title", "Here is a lovely sentences.", 1),
        ("fake-html-cp1252.html", "My First Heading", "Der Preis betrug 15,50 €", None),
        ("example-steelJIS-datasheet.html", "SNB22-3 Chemical", "C: 0.39 - 0.46; Si: 0.2 - 0.35", None),
    ],
)
def test_a_public_sample_gives_its_headings(read, name, heading, words, page):
    seen = read(shared_data(f"files/{name}").read_bytes(), name, subject="s")
    (row,) = [row for row in seen.rows if words in row["text"]]
    assert (heading in row["heading"], row["metadata"].get("page")) == (True, page)


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<p><b>Not covered</b><p>Implants.", [("Not covered", "Implants.")]),
        ("<h2>Bill</h2><p><b>Due: 450</b><p>Pay now.", [("Bill", "Due: 450"), ("Bill", "Pay now.")]),
        ("<h2>A</h2><aside><h2>Tip</h2>Ring.</aside>Pay.", [("A > Tip", "Ring."), ("A", "Pay.")]),
        ("<p>Up to <del>500</del> 300 in 10<sup>3</sup>.", [(None, "Up to 300 in 10^3.")]),
        ("<nav>Home</nav><p hidden>No<p style='display: none'>No<p>Yes", [(None, "Yes")]),
        ("<ol start=3><li>Ring.<ul><li>Twice.</ul></ol>", [(None, "3. Ring.\nTwice.")]),
        (
            "<table><caption>Gold</caption><tr><th rowspan=2>Care<th colspan=2>Limit<tr><th>Adult<th>Child"
            "<tr><td colspan=3>Dental<tr><td rowspan=2>Crown<td>1<td>2<tr><td colspan=2>None</table>",
            [
                ("Gold > Dental", "Care: Crown; Limit Adult: 1; Limit Child: 2"),
                ("Gold > Dental", "Care: Crown; Limit Adult / Limit Child: None"),
            ],
        ),
        (
            "<table><tr><td>Name<td>Ann Lee<tr><td>Born<td>1970</table>",
            [(None, "Name: Ann Lee"), ("Name | Ann Lee", "Born: 1970")],
        ),
        ("<meta charset=windows-1251><p>Аллергия".encode("cp1251"), [(None, "Аллергия")]),
        ("<meta charset=iso-8859-1><p>Größe €".encode(), [(None, "Größe €")]),
    ],
)
def test_a_page_is_read_as_it_shows(read, html, expected):
    assert pieces(read(html, "a.html", subject="s")) == expected


def test_a_word_file_s_own_heading_style_is_a_heading_and_a_deletion_is_no_text(read):
    names = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    style = '<w:style w:type="paragraph" w:styleId="Clause"><w:pPr><w:outlineLvl w:val="1"/>'
    body = (
        '<w:p><w:pPr><w:pStyle w:val="Clause"/></w:pPr><w:r><w:t>Dental</w:t></w:r></w:p><w:p><w:del><w:r>'
        "<w:delText>Not</w:delText></w:r></w:del><w:r><w:lastRenderedPageBreak/><w:t>Paid.</w:t></w:r></w:p>"
    )
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("word/document.xml", f"<w:document {names}><w:body>{body}</w:body></w:document>")
        archive.writestr("word/styles.xml", f"<w:styles {names}>{style}</w:pPr></w:style></w:styles>")
    seen = read(data.getvalue(), "a.docx", subject="s")
    assert (pieces(seen), seen["metadata"][0]["page"]) == ([("Dental", "Paid.")], 2)


def test_two_tables_with_a_text_column_are_one_document(read):
    tables = "".join(
        f"## {name}\n\n| Code | Text |\n|---|---|\n| 1 | {name[0]} |\n\n" for name in ("Gold", "Tin")
    )
    assert pieces(read(tables, "a.md", subject="s")) == [
        ("Gold", "Code: 1; Text: G"),
        ("Tin", "Code: 1; Text: T"),
    ]


def test_the_commands_take_a_heading_and_what_a_record_replaces(folder):
    def run(*arguments):
        return commands.run(*arguments, "--store", folder, "--json").json()

    old = run("remember", "20 kg", "--subject", "s", "--heading", "Economy")
    new = run("remember", "23 kg", "--subject", "s", "--replaces", old["id"])
    assert (old["heading"], new["replaces"]) == ("Economy", [old["id"]])
    assert run("correct", new["id"], "--heading", "Fares")["heading"] == "Fares"


def test_a_no_break_space_after_a_heading_s_marks_reads_as_a_space(memory, tmp_path):
    (tmp_path / "fares.md").write_text(FARES.replace("# ", "#\u00a0"), "utf-8")
    import_file(memory, tmp_path / "fares.md", ImportOptions(subject="fares"))
    assert next(memory.records()).heading == "Fares > Economy"


@pytest.mark.parametrize("at", [0, 3, 7])
def test_a_stray_zero_in_the_first_line_is_not_taken_for_utf_16(memory, tmp_path, at):
    for padding in ("", " "):
        (tmp_path / "fares.md").write_text(f"{FARES[:at]}\0{FARES[at:]}{padding}", "utf-8")
        with pytest.raises(InvalidInput, match="binary"):
            import_file(memory, tmp_path / "fares.md", ImportOptions(subject="fares"))
