import codecs
import csv
import io
import json
import os
import threading
import tracemalloc

import pytest
from hypothesis import given, settings, strategies as st

from attestmem.importing import read_rows, read_text
from attestmem.importing.columns import MAX_ROW_CHARACTERS
from attestmem.importing.formats import json_rows, source
from attestmem.ledger.errors import InvalidInput

COLUMNS = ("text", "subject", "occurred_at")
ROWS = [{"subject": "007", "text": "Zoë’s café, €5"}, {"subject": "008", "text": "Größe; 42"}]
TABLE = 'subject,text\n007,"Zoë’s café, €5"\n008,"Größe; 42"\n'
A, B = (json.dumps(row, ensure_ascii=False) for row in ROWS)
QUICK = settings(max_examples=60, derandomize=True, deadline=None, database=None)


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    path = tmp_path_factory.mktemp("rows") / "file"

    def write(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def rows(path, **options):
    return [row for _, row in read_rows(path, COLUMNS, **options)]


@pytest.mark.parametrize("content", [TABLE, f"{A}\n{B}\n"], ids=["csv", "jsonl"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [(mark, f"utf-{name}") for mark in ("", "\ufeff") for name in ("8", "16-le", "16-be", "32-le", "32-be")]
    + [("", "cp1252")],
)
def test_common_encodings_need_no_option(save, content, mark, encoding):
    path = save((mark + content.replace("\n", "\r\n")).encode(encoding))
    assert rows(path) == ROWS
    assert read_text(path) == content


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_unmarked_utf16_is_known_under_a_title_in_another_script(save, encoding):
    assert rows(save(("客户记录一览\n" + TABLE).encode(encoding))) == ROWS


def test_windows_1252_is_known_from_one_letter_far_into_the_file(save):
    assert rows(save(b"text\n" + b"plain\n" * 60_000 + b"caf\xe9"))[-1] == {"text": "café"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_character_at_the_end_of_a_block_does_not_change_the_encoding(save, encoding):
    for shift in range(0, 16, 3):
        note = "a" * shift + "Café au lait 😀" * 20_000
        assert rows(save(f"text\n{note}\n".encode(encoding))) == [{"text": note}]


@pytest.mark.parametrize("note", ["Zoë\n", "é", "id;v;x\n52;€a;-\n94;€;-\n", "½ °C ± 5 €\u200b\x1b"])
def test_a_short_or_odd_text_is_read_as_it_is(save, note):
    for encoding in ("utf-8", "cp1252") if len(note) < 5 else ("utf-8",):
        assert read_text(save(note.encode(encoding))) == note


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Аллергия на пенициллин", "cp1251"),
        ("青霉素过敏", "gb18030"),
        ("페니실린 알레르기", "cp949"),
        ("Müller", "cp850"),
    ],
)
def test_another_code_page_is_refused_until_it_is_named(save, text, encoding):
    path = save(f"text\n{text}\n".encode(encoding))
    with pytest.raises(InvalidInput, match="--encoding"):
        rows(path)
    assert rows(path, encoding=encoding) == [{"text": text}]


@pytest.mark.parametrize(
    "content",
    [
        TABLE.replace("\n", "\r"),
        TABLE.rstrip(),
        'sep=;\nsubject;text\n007;Zoë’s café, €5\n008;"Größe; 42"\n',
        "Subject \t TEXT\n007\tZoë’s café, €5\n008\tGröße; 42\n",
        "subject|text\n007|Zoë’s café, €5\n008|Größe; 42\n",
        '"Notes" for March\nSource,CRM\n\n' + TABLE + ",\n  \n,\n",
        "Text,,\n" + TABLE.replace("\n", ",\n"),
        'subject, text\n007 , "Zoë’s café, €5"\n\n="008", Größe; 42\0\n',
        'subject,text\n007,"Zoë’s café, €5",\n008,Größe; 42,\n',
        'subject,text\n007,"Zoë’s café, €5"\n\ufeffsubject,text\n008,Größe; 42\n',
        f"```csv\n{TABLE}```\n",
        f"[{A},{B}]",
        f"// export\n[\n{A},\n{B},\n]\n",
        f"```json\n{A}\n\n\ufeff{B}\n```",
        f"{A}{B}",
        "\n".join(json.dumps(row, indent=2) for row in ROWS),
        f'{{"results": [{A}, {B}]}}',
        f'{{"results": [{A}]}}\n{{"results": [{B}]}}',
        f'{{"subject": "x", "holds": [{{"a": 1}}], "records": [{A}, {B}], "after": null}}',
        f"[{A},{B}]".replace('"text"', '" Text"'),
    ],
)
def test_layouts_give_the_same_rows(save, content):
    assert rows(save(content)) == ROWS


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            'Title\n\ntext,n\n"two\nlines",1\n\nc,\n',
            [(4, {"text": "two\nlines", "n": "1"}), (6, {"text": "c", "n": None})],
        ),
        ('\r\n{"text": "a"}\r\n\r\n{"text": "b"}', [(2, {"text": "a"}), (4, {"text": "b"})]),
        ('[\n\n{"text": "a"},\n{"text": "b"}]', [(1, {"text": "a"}), (2, {"text": "b"})]),
        ("text\nyes, with commas; and more\n", [(2, {"text": "yes, with commas; and more"})]),
        (",text,Occurred At\n0,a,b\n", [(2, {"column 1": "0", "text": "a", "occurred_at": "b"})]),
        ("text,kind\ntext,subject\n", [(2, {"text": "text", "kind": "subject"})]),
        ('{"results": [{"n": 1}], "text": "a"}', [(1, {"results": [{"n": 1}], "text": "a"})]),
        ("text,subject\n", []),
        ('{"results": []}', []),
        ("[]", []),
    ],
)
def test_rows_and_their_numbers(save, content, expected):
    assert list(read_rows(save(content), COLUMNS)) == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (codecs.BOM_UTF8 + b" \n", "empty"),
        (b"PK\x03\x04rest", "spreadsheet"),
        (b"\xd0\xcf\x11\xe0rest", "spreadsheet"),
        (b"\x1f\x8b\x08", "compressed"),
        (bytes(range(256)) * 4, "binary"),
        ("<html><table>", "HTML"),
        pytest.param("text\né\n".encode() + b"SECRET\n" * 40_000 + b"\xe9\n", "not all in utf-8", id="mixed"),
        (TABLE.encode("utf-16")[:-1], "damaged"),
        ("SECRET,SECRET too\n1,2\n", "none of its first 50 rows"),
        ("Note,Kind\nSECRET,text\nb,c\n", "none of its first 50 rows"),
        ("text,Text\na,b\n", "columns 1 and 2 have the same name"),
        ("text,subject\nSECRET, and more,x\n", "Row 2 has 3 cells where 2"),
        ("text,subject,note\na,b,\nSECRET, more,b,\n", "Row 3 has 4 cells where 3"),
        ("text,subject\na,b\nSECRET", "Row 3 has 1 cells where 2"),
        ('text,subject\n"SECRET,a\nb,c\n', "Row 2 has a stray or unclosed quote"),
        ('text,subject\n"SECRET,a\n"b",c\n', "Row 2 has a stray or unclosed quote"),
        ("text,subject,n\na,b,1\nTotal,,1\n", "Row 3 is a row of totals"),
        ('{"text": "a"}\n{"text": "SECRET', "line 2: the file is truncated"),
        ('[{"text": "SECRET"}', "truncated"),
        ('[{"text": "SECRET"},', "truncated"),
        ('{"text": "a"}\nSECRET\n', "Line 2 is not valid JSON"),
        ('{"text": "SECRET",}', "a comma follows the last item"),
        ('{"SECRET": 1, "SECRET": 2}', "same key twice"),
        ('{"text": "a", "TEXT": "b"}', "two keys both mean 'text'"),
        ('{"text": NaN}', "NaN"),
        ('{"text": 1e999}', "infinite"),
        ('{"text": "\\ud800"}', "surrogate"),
        ('["SECRET"]', "Row 1 is not a JSON object"),
        ('{"results": [], "records": []}', "more than one list"),
        pytest.param('{"text": ' + "9" * 5000 + "}", "too many digits", id="digits"),
        pytest.param('{"text": ' + "[" * 70 + "]" * 70 + "}", "nested", id="deep"),
        pytest.param("[" * 100_000, "nested", id="deeper than the stack"),
        pytest.param("text\n" + "a" * (MAX_ROW_CHARACTERS + 1), "Row 2 is longer", id="long row"),
        pytest.param('{"text": "' + "a" * MAX_ROW_CHARACTERS + '"}', "line 1 is longer", id="long line"),
    ],
)
def test_a_bad_file_is_refused_by_its_cause_without_its_text(save, content, cause):
    with pytest.raises(InvalidInput, match=cause) as refusal:
        rows(save(content))
    assert "SECRET" not in str(refusal.value)


def test_a_bad_path_or_option_is_refused(save, tmp_path):
    with pytest.raises(InvalidInput, match="is a directory"):
        rows(tmp_path)
    with pytest.raises(InvalidInput, match="There is no file"):
        read_text(tmp_path / "absent")
    with pytest.raises(InvalidInput, match="not a known text encoding"):
        rows(save(TABLE), encoding="zlib")
    with pytest.raises(InvalidInput, match="--delimiter"):
        rows(save(TABLE), delimiter="::")


def test_a_pipe_is_read_up_to_its_limit(tmp_path, monkeypatch):
    def piped(name):
        os.mkfifo(tmp_path / name)
        threading.Thread(target=(tmp_path / name).write_bytes, args=[TABLE.encode()], daemon=True).start()
        return rows(tmp_path / name)

    assert piped("small") == ROWS
    monkeypatch.setattr(source, "MAX_PIPE_BYTES", 10)
    with pytest.raises(InvalidInput, match="Piped input is limited"):
        piped("large")


def test_a_wrapper_too_long_to_hold_is_streamed_in_flat_memory(save, monkeypatch):
    monkeypatch.setattr(json_rows, "MAX_ROW_CHARACTERS", 50_000)
    many = [{"text": f"{n:01000}"} for n in range(3000)]
    path = save(json.dumps({"before": {"log": many}, "records": many, "after": many}))
    tracemalloc.start()
    try:
        assert sum(row == many[number - 1] for number, row in read_rows(path, COLUMNS)) == 3000
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 4
    finally:
        tracemalloc.stop()


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3),
    max_leaves=5,
)


@QUICK
@given(
    st.lists(st.fixed_dictionaries({"text": JSON}), min_size=1, max_size=4), st.integers(1, 9), st.booleans()
)
def test_json_reads_alike_wherever_a_block_ends(expected, size, escaped):
    class Trickle(io.StringIO):
        def read(self, wanted):
            return super().read(min(size, wanted))

    lines = "\r\n".join(json.dumps(row, ensure_ascii=escaped) for row in expected)
    for text in (lines, json.dumps(expected, ensure_ascii=escaped, indent=1)):
        found = json_rows.json_rows(Trickle(text, newline=""), json_rows.Columns(COLUMNS), {})
        assert list(found) == list(enumerate(expected, 1))


CELL = st.text('ab é中,;\t|"\n\r', max_size=8).map(lambda middle: f"x{middle}y")


@QUICK
@given(st.lists(st.tuples(CELL, CELL), max_size=5), st.sampled_from(",;\t|"))
def test_what_a_csv_writer_saves_is_read_back(save, cells, delimiter):
    table = io.StringIO(newline="")
    csv.writer(table, delimiter=delimiter).writerows([("text", "subject"), *cells])
    assert rows(save(table.getvalue())) == [{"text": text, "subject": subject} for text, subject in cells]


@QUICK
@given(st.sampled_from([TABLE, f"[{A},{B}]"]), st.integers(0, 60), st.binary(max_size=6), st.integers(0, 90))
def test_damage_gives_rows_or_invalid_input_and_never_a_crash(save, content, start, noise, skip):
    data = content.encode()
    try:
        found = rows(save(data[:start] + noise + data[start + skip :]))
    except InvalidInput as error:
        assert "café" not in str(error)
    else:
        assert all(isinstance(row, dict) for row in found)
