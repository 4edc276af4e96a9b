import csv
import io
import re

import pytest
from hypothesis import given, strategies as st

from attestmem.audit.spreadsheet import csv_text, safe_cell


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        ("=1+1", "'=1+1"),
        (" \u200b-2+3", "' \u200b-2+3"),
        ("\uff1dSUM(A1)", "'\uff1dSUM(A1)"),
        ("a;=1", "a;'=1"),
        ("\x00=1", "\\x00=1"),
        ("Zoë - 東京", "Zoë - 東京"),
        (-3, "-3"),
        (None, ""),
        (["@a", "b"], "'@a b"),
    ],
)
def test_a_cell_is_changed_only_where_it_could_be_a_formula(value, cell):
    assert safe_cell(value) == cell


@given(st.lists(st.text('=+-@;,"\t\r\n a\x00'), min_size=2, max_size=4), st.sampled_from(",;\t"))
def test_no_cell_is_a_formula_whatever_the_list_separator(row, separator):
    file = io.StringIO(newline="")
    file.writelines(csv_text(row, []))
    read = list(csv.reader(io.StringIO(file.getvalue(), newline=""), delimiter=separator))
    assert not any(re.match(r"\s*[=+@-]", cell) for line in read for cell in line)
    if separator == ",":
        assert read == [list(map(safe_cell, row))]
