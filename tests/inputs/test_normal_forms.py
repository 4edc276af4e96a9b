import unicodedata

import pytest
from hypothesis import given, strategies as st

from attestmem.inputs.normal_forms import normalize


@given(st.text(max_size=60), st.sampled_from(["NFC", "NFKC", "NFKD"]))
def test_ordinary_text_is_normalised_as_unicode_says(text, form):
    assert normalize(form, text) == unicodedata.normalize(form, text)


@pytest.mark.parametrize("marks", ["\u0316\u0301", "\u0f73", "\uff9e\u0316"])
def test_no_long_run_of_marks_is_sorted_in_one_piece(memory, monkeypatch, marks):
    lengths, real = [], unicodedata.normalize
    monkeypatch.setattr(
        unicodedata, "normalize", lambda form, text: lengths.append(len(text)) or real(form, text)
    )
    memory.remember("Allergic to latex " + marks * 1000, subject="Ann")
    assert memory.recall("Allergic to latex", subject="Ann").answerable
    assert max(lengths) < 200
