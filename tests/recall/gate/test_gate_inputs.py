"""The gate's handling of any text, which needs no real model."""

from itertools import count, pairwise

import pytest
from hypothesis import example, given, settings, strategies as st

from attestmem import Memory
from attestmem.models.passages import split
from support.standin import StandInModels

SUBJECTS = count()
PIECES = "When did Ann Bo Bo's I you my not go ? . ! , 31 February 2024 0000"
PIECES += " 12/13/2020 A-1 99999 of 张伟 é ß İ \n \0 ’s Hey and What : since May last week 9999 1 der ist w"
texts = st.one_of(
    st.text(min_size=1, max_size=30),
    st.lists(st.sampled_from(PIECES.split(" ")), min_size=1, max_size=12).map(" ".join),
).filter(str.strip)
records = st.lists(
    st.fixed_dictionaries(
        {"text": texts},
        optional={
            "speaker": st.sampled_from(["Ann", "Bo", "?"]),
            "thread": st.just("t"),
            "key": texts,
            "occurred_at": st.sampled_from(["2024-02-29T00:00:00+00:00", "0001-01-01", "9999-12-31"]),
        },
    ),
    min_size=1,
    max_size=6,
)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with Memory.open(tmp_path_factory.mktemp("inputs"), models=StandInModels()) as memory:
        yield memory


@settings(max_examples=150)
@example(["Gdzie jest Kowalski?"] * 3, [{"text": "Ona jest w domu", "speaker": "?"}], "careful", "!")
@given(
    st.lists(texts, min_size=3, max_size=3), records, st.sampled_from(["careful", "fast"]), st.none() | texts
)
def test_any_query_gets_a_verdict_with_probabilities_and_spans_in_the_text(
    store, queries, rows, profile, asker
):
    subject = f"Ann {next(SUBJECTS)}"
    store.remember_many({**row, "subject": subject} for row in rows)
    for query in queries:
        result = store.recall(query, subject=subject, profile=profile, asker=asker, leads=True)
        assert result.outcome in ("found", "no_match")
        for each in (*getattr(result, "evidence", ()), *result.leads):
            assert 0 <= each.answerability <= 1
            assert each.span is None or 0 <= each.span[0] < each.span[1] <= len(each.record.text)


@given(
    st.lists(
        st.tuples(st.sampled_from(["a", "word ", "End. ", "가", "字。", "\n"]), st.integers(1, 700)),
        min_size=1,
        max_size=6,
    )
)
def test_passages_cover_the_text_without_a_gap(runs):
    text = "".join(piece * times for piece, times in runs)
    spans = split(text)
    assert (spans[0][0], spans[-1][1]) == (0, len(text))
    assert all(end - start <= 480 for start, end in spans)
    assert all(first[0] < second[0] <= first[1] for first, second in pairwise(spans))
