"""Numbers, dates, identifiers, names and drugs are checked by the letter, whatever the reader believes."""

import pytest
from hypothesis import given, strategies as st

from attestmem.recall.answers.quantities import amounts
from attestmem.recall.gate.text.tokens import Text

CASES = [
    ("The May invoice is paid.", ["The invoice for May is paid."], ["Your June invoice is paid."]),
    (
        "We refunded 1,250.00 EUR.",
        ["We refunded €1250.", "We refunded 1.25k euros."],
        ["We refunded 1,205 EUR.", "We refunded $1,250."],
    ),
    ("The fee is 25 a month.", ["The fee is twenty-five a month."], ["The fee is fifty-two a month."]),
    ("Take 50mg daily.", ["Take 50 mg daily."], ["Take 50 mcg daily.", "Take 5 mg daily."]),
    (
        "The scan is at 17:10.",
        ["The scan is at 5:10pm."],
        ["The scan is at 5:10am.", "The scan is at 17:40."],
    ),
    (
        "The scan is on 2026-09-29.",
        [
            "The scan is on 29 September.",
            "The scan is on Tuesday, Sept 29th, 2026.",
            "The scan is in September.",
        ],
        [
            "The scan is on 28 September.",
            "The scan is in October.",
            "The scan is on Friday.",
            "The scan is on 29 September 2025.",
        ],
    ),
    (
        "The course is 7 to 14 May.",
        ["The course starts on 7 May.", "The course is 7-14 May."],
        ["The course is 7-15 May."],
    ),
    ("Weight 71 kg (74 last Nov).", ["The weight was 74 in November."], ["The weight was 74 in June."]),
    ("Offered £900, sold for 1,400.", ["It sold for £1,400."], ["It sold for £1,900."]),
    ("The scan was done.", ["The scan was done in March."], ["The scan was done in April."]),
    ("The scan moved to 9 April.", ["On 2 March the scan moved to 9 April."], ["The scan is on 2 March."]),
    ("Order ACME-48201 has shipped.", ["Order acme-48201 has shipped."], ["Order ACME-48210 has shipped."]),
    (
        "Dr Rosa Keller is the doctor.",
        ["Dr Keller is the doctor."],
        ["Dr Jan Keller is the doctor.", "Dr Kellner is the doctor."],
    ),
    ("The chemist is on Quay Rd.", ["The chemist is on Quay Road."], ["The chemist is on Quay Street."]),
    ("The rent was paid.", ["The rent was paid by Ann Lindqvist."], ["The rent was paid by Bea Lindqvist."]),
    ("Started prednisolone.", ["She started prednisolone."], ["She started prednisone."]),
    ("Started losartan 50 mg.", ["She started losartan 50 mg."], ["She started warfarin 50 mg."]),
]


def passes(memory, claim, subject="Ann Lindqvist"):
    return memory.check_answer(claim, receipts=[memory.brief(subject).receipt]).supported


def test_a_value_passes_however_it_is_written_and_fails_once_it_is_changed(believing):
    for number, (text, same, changed) in enumerate(CASES):
        subject = f"Ann Lindqvist {'x' * (number + 1)}"
        believing.remember(text, subject=subject, occurred_at="2026-03-02T09:00:00Z")
        assert [each for each in (*same, *changed) if passes(believing, each, subject)] == same


def test_a_number_from_a_record_about_something_else_does_not_count(believing):
    for text in ("The shop has 42 helmets.", "Customers have 45 days to return goods."):
        believing.remember(text, subject="Ann Lindqvist")
    assert passes(believing, "Customers have 45 days to return goods.")
    assert not passes(believing, "Customers have 42 days to return goods.")


@pytest.mark.parametrize(
    ("claim", "holds"),
    [
        ("The refunds come to 330 EUR in total.", True),
        ("The refunds come to 300 EUR in total.", False),
        ("The refund was 330 EUR.", False),
        ("You had three refunds.", True),
        ("You had two refunds.", False),
        ("You had four refunds.", False),
    ],
)
def test_a_sum_or_a_count_must_be_of_all_that_the_evidence_has(believing, claim, holds):
    for text in ("Refund of 240 EUR.", "Refund of 60 EUR.", "Refund of 30 EUR.", "The fee is 9 EUR."):
        believing.remember(text, subject="Ann Lindqvist")
    assert passes(believing, claim) is holds


@given(st.integers(0, 10**9))
def test_a_number_has_one_value_with_its_thousands_marked_or_not(number):
    for written in (f"{number}", f"{number:,}", f"{number:,}.00"):
        assert [each.value for each in amounts(Text(written, "en"))] == [number]


def test_numbers_in_words_are_read_whole():
    text = Text("two thousand three hundred and forty-five, then two three and 1.5 million", "en")
    assert [each.value for each in amounts(text)] == [2345, 2, 3, 1_500_000]
