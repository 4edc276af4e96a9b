import pytest

from attestmem.inputs.outline import heading_at, own_words
from attestmem.models.wording import word_passage, word_request

BEFORE = "I moved to Oslo. Is it 2.5 km? Where do you live?"


def test_a_short_reply_gets_the_turn_before_it_and_a_long_one_only_its_questions():
    assert word_passage("In Gent.", label="Bo", previous=BEFORE).text == f"({BEFORE}) Bo: In Gent."
    assert word_passage("Far. " * 40, previous=BEFORE).text.startswith(
        "(Is it 2.5 km? Where do you live?) Far."
    )


def test_a_span_is_placed_in_the_passage_or_nowhere():
    wording = word_passage("In Gent.", label="Bo", previous="Where?", heading="Moves")
    start = wording.text.index("Gent")
    assert wording.locate((start, start + 4)) == (3, 7)
    assert wording.locate((0, start + 4)) == (0, 7)
    assert wording.locate((1, 6)) is None


def test_long_context_cannot_crowd_out_the_passage_or_the_question():
    assert word_passage("Yes.", label="x" * 9000, previous="why " * 9000 + "?", heading="h" * 999).start < 500
    assert len(word_request("And then?", ["so " * 9000] * 9)) < 300


@pytest.mark.parametrize(
    ("own", "history"),
    [
        ("Fine.\n", "\n> Is it?\n>> It is.\n"),
        ("Fine.\r\n\r\n", "Am 3. Mai schrieb Bo:\r\n> Gut?"),
        ("Fine.", "\n-----Original Message-----\nFrom: Bo\nIs it?"),
        ("> Is it?\nFine, as I reply below the quotation.", ""),
        ("> Only a quotation.", ""),
        ("Target > 5 a day.", ""),
    ],
)
def test_quoted_history_is_what_a_mail_ends_with(own, history):
    assert own_words(own + history) == len(own)


def test_a_passage_stands_under_the_open_headings_and_its_own_table_s_header():
    text = "# A\n## B\n| x |\n| 1 |\n## C\n| y |\n| 2 |\n| 3 |\nProse."
    assert heading_at(text, text.index("| 3"), "File") == "File > A > C\n| y |"
    assert heading_at(text, text.index("Prose")) == "A > C"
    assert heading_at(text, 0) is None
