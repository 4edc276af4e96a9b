import random

import pytest

from training import kept_out, relations
from training.cases import Case, Record, Request
from training.negatives import Rules
from training.pairs import Pair, tasks
from training.sampling import draw, hardest


def negatives(kind, question, *records, answer=None):
    request = Request(kind, question, (0,), answer)
    others = Case("en", "other", "Other", (Record("Takes ramipril.", "Zofia"),), (request,))
    asked = tasks([Case("en", "trade", "Ann", records, (request,)), others])
    made = [pair for seed in range(8) for pair in Rules(asked).apply(asked[0], random.Random(seed))]
    assert not any(pair.answers for pair in made)
    return {f"{pair.question} {pair.passage}" for pair in made}


@pytest.mark.parametrize(
    ("kind", "question", "text", "expected"),
    [
        ("fact", "Where does Omar live?", "Omar lives in Gent.", "Where does Zofia live?"),
        ("fact", "What dose of lisinopril?", "10 mg of lisinopril.", "What dose of ramipril?"),
        ("fact", "Where is parcel 39?", "Parcel 39 is in Gent.", "Where is parcel 37?"),
        ("fact", "What was due in March?", "Rent was due on 3 March.", "What was due in July?"),
        ("yesno", "Has it gone?", "The card was posted.", "The card might be posted."),
    ],
)
def test_a_rule_changes_the_one_thing_that_made_a_record_answer(kind, question, text, expected):
    assert any(expected in made for made in negatives(kind, question, Record(text)))


def test_the_detail_is_dropped_and_the_topic_kept():
    record = Record("An adjuster has been booked. She comes on Monday.")
    assert "When? An adjuster has been booked." in negatives("time", "When?", record, answer="Monday")


def test_one_speakers_story_is_asked_of_the_other():
    turns = Record("I ran a marathon.", "Ann"), Record("Well done!", "Bodil")
    assert negatives("fact", "What did Ann run?", *turns) == {"What did Bodil run? Ann: I ran a marathon."}


def test_a_yes_no_question_about_another_number_is_no_negative():
    assert not negatives("yesno", "Is the excess 250?", Record("Excess is 250 EUR."))


def test_a_drawn_pair_still_marks_its_answer():
    asked = tasks([case for case in kept_out.cases("training", "en") if case.trade == "prose_history"])
    drawn = draw(asked, [[0.0] * len(task.passages) for task in asked], random.Random(0))
    marked = [(task, pair) for task, pairs in zip(asked, drawn, strict=True) for pair in pairs if pair.span]
    assert any(pair.passage not in [passage.text for passage in task.passages] for task, pair in marked)
    assert all(pair.passage[slice(*pair.span)] == task.request.answer for task, pair in marked)


def test_only_hard_negatives_are_kept_beside_an_answer():
    answer, easy, hard = Pair("Q", "A", True), Pair("Q", "B", False), Pair("Q", "C", False)
    assert hardest([answer, easy, hard], [1, -5, 0]) == [answer, hard]
    assert hardest([easy, hard], [-5, -4]) == [hard]


def test_a_record_is_replaced_only_for_the_request_whose_fact_has_changed():
    records = Record("Card 4471 goes to Mill Lane."), Record("The new card is 9026.")
    requests = Request("latest", "Which card?", (1,), outdated=(0,)), Request("fact", "Which street?", (0,))
    card, street = tasks([Case("en", "bank", "Ann", records, requests, (("replaces", 1, 0),), raw=True)])
    (replaced,), (left,) = (relations.draw(task, [0, 0], random.Random(0)) for task in (card, street))
    assert (replaced.labels, "replaces" in left.labels) == (("replaces",), False)
