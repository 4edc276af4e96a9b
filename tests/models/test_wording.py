from attestmem.models.wording import word_passage


def test_a_reply_gets_the_question_before_it_and_none_of_the_statements():
    wording = word_passage(
        "In Gent.", label="Bo", previous="I moved to Oslo. Is it 2.5 km? Where do you live?"
    )
    assert wording.text == "(Is it 2.5 km? Where do you live?) Bo: In Gent."
    assert word_passage("In Gent.", previous="I moved to Oslo.").text == "In Gent."


def test_a_span_is_placed_in_the_passage_or_nowhere():
    wording = word_passage("In Gent.", label="Bo", previous="Where?")
    start = wording.text.index("Gent")
    assert wording.locate((start, start + 4)) == (3, 7)
    assert wording.locate((0, start + 4)) == (0, 7)
    assert wording.locate((1, 6)) is None


def test_long_context_cannot_crowd_out_the_passage():
    assert word_passage("Yes.", label="x" * 9000, previous="why " * 9000 + "?").start < 250
