"""The gate's handling of any text, which needs no real model."""

from itertools import count, pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from attestmem.models.passages import split
from attestmem.projections.index.stopwords import ENGLISH
from attestmem.projections.index.terms import stem, stems, words
from attestmem.recall.calibration.parameters import default_calibration
from attestmem.recall.gate.gate import judge
from support.corpus import ListCorpus
from support.standin import StandInModels

MODELS = StandInModels()
PIECES = "When did Ann Bo Bo's I you my not go ? . ! , 31 February 2024 0000"
PIECES += " 12/13/2020 A-1 99999 of 张伟 é ß İ \n \0 ’s Hey"
texts = st.one_of(
    st.text(min_size=1, max_size=30),
    st.lists(st.sampled_from(PIECES.split(" ")), min_size=1, max_size=12).map(" ".join),
).filter(str.strip)
records = st.lists(
    st.fixed_dictionaries(
        {"text": texts, "subject": st.sampled_from(["Ann", "A-1"])},
        optional={
            "speaker": st.sampled_from(["Ann", "Bo", "?"]),
            "thread": st.just("t"),
            "key": texts,
            "occurred_at": st.sampled_from(["2024-02-29T00:00:00+00:00", "0001-01-01T00:00:00+00:00"]),
        },
    ),
    min_size=1,
    max_size=6,
)


@settings(max_examples=300)
@given(texts, records, st.sampled_from(["careful", "fast"]))
def test_any_query_gets_probabilities_that_do_not_depend_on_passage_ids(query, rows, profile):
    dense, sparse = (
        judge(query, ListCorpus(rows, MODELS, ids), MODELS, default_calibration(profile))[0].candidates
        for ids in (count(), count(1000, 37))
    )
    assert [(j.passage.record, j.answerability, j.span) for j in dense] == [
        (j.passage.record, j.answerability, j.span) for j in sparse
    ]
    for each in dense:
        assert 0 <= each.answerability <= 1
        assert each.span is None or 0 <= each.span[0] < each.span[1] <= len(each.passage.text)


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


@given(texts)
def test_stemming_many_words_agrees_with_stemming_each(text):
    assert stems(words(text)) == [word if word in ENGLISH else stem(word) for word in words(text)]
