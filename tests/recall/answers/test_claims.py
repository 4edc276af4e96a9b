"""What counts as a claim."""

import pytest
from hypothesis import given, strategies as st

from attestmem.recall.answers.claims import claims_in

ID = "0123456789abcdef" * 2


def said(answer):
    return [answer[each.start : each.end] for each in claims_in(answer)]


@pytest.mark.parametrize(
    "answer",
    [
        "Hello!",
        "Good afternoon, Ms Varga. Thank you for your patience.",
        "I'm so sorry for the delay. Have a nice day!",
        "I do not know.",
        "Unfortunately, I don't know when order 5512 will ship.",
        "I couldn't find any record of your address, phone or email. Please contact your branch.",
        "I'm sorry, but I don't have that information.",
        "Would you like to pay the 40 EUR now, or next month?",
        "For the April invoice, shall I send a copy?",
        "Let me know if you need anything else.\n\nKind regards,\nAnna",
        "Guten Tag, Frau Weber. Das weiß ich leider nicht.",
        "Bonjour ! Je ne sais pas.",
        "Lo siento, no lo sé.",
        "…",
    ],
)
def test_greetings_apologies_questions_and_not_knowing_are_no_claims(answer):
    assert said(answer) == []


@pytest.mark.parametrize(
    ("answer", "claims"),
    [
        ("Hi Ana, your rent is £880. Anything else?", ["your rent is £880."]),
        ("I'm sorry your claim was denied.", ["I'm sorry your claim was denied."]),
        ("Sorry about the 500 EUR overcharge.", ["Sorry about the 500 EUR overcharge."]),
        ("I don't know, but it is probably penicillin.", ["but it is probably penicillin."]),
        ("I don't know, probably penicillin.", ["probably penicillin."]),
        ("I don't know the date and your claim was approved.", ["and your claim was approved."]),
        ("Your claim was approved, is there anything else?", ["Your claim was approved"]),
        ("Your claim was approved, okay?", ["Your claim was approved"]),
        ("Take it in the evening.", ["Take it in the evening."]),
        ("In the morning.", ["In the morning."]),
        ("Dr Sorokina.", ["Dr Sorokina."]),
        ("Yes, it does. £25 is due.", ["£25 is due."]),
        (f"You paid 12.50 [{ID}]. It ships, e.g. by post.", ["You paid 12.50", "It ships, e.g. by post."]),
        ("You take two:\n1. Metformin\n2. Ramipril", ["You take two", "Metformin", "Ramipril"]),
    ],
)
def test_a_claim_is_found_whatever_courtesy_stands_around_it(answer, claims):
    assert said(answer) == claims


@pytest.mark.parametrize("answer", ["Yes.", "No, it is not.", "Hello! I'm afraid not."])
def test_a_bare_yes_or_no_is_a_claim_that_cannot_be_checked(answer):
    assert [each.bare for each in claims_in(answer)] == [True]


def test_a_long_sentence_is_judged_to_its_end():
    pieces = said("The plan covers " + "scans and fillings, " * 60 + "and a yacht.")
    assert max(map(len, pieces)) < 330
    assert pieces[-1].endswith("yacht.")


@given(st.text(st.sampled_from([*"aI7 .,?!\n£*-:。好’", "é"]), max_size=40))
def test_claims_lie_in_order_within_any_text(answer):
    ends = [end for each in claims_in(answer) for end in (each.start, each.end)]
    assert ends == sorted(ends)
    assert all(0 <= end <= len(answer) for end in ends)
