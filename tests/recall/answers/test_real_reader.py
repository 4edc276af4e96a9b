"""The check with the shipped models."""

import pytest

from attestmem.memory import scratch_store

RECORDS = (
    "Claim C-1042 for physiotherapy was rejected because the referral had expired.",
    "We offered a settlement of 2,180 EUR for the water damage.",
    "The member is on the Gold plan.",
    "The Gold plan covers dental implants.",
    "Refunded 240 EUR for the April invoice.",
    "Refunded 60 EUR for the May invoice.",
)


@pytest.fixture(scope="module")
def check(real_models):
    with scratch_store(real_models) as memory:
        memory.remember_many({"text": each, "subject": "m-1"} for each in RECORDS)
        receipt = memory.brief("m-1").receipt
        yield lambda answer: memory.check_answer(answer, receipts=[receipt])


@pytest.mark.parametrize(
    ("answer", "records"),
    [
        ("Hello! I'm sorry, your physiotherapy claim was turned down, as the referral had run out.", 1),
        ("We refunded 240 EUR for April and 60 EUR for May.", 2),
        ("You were refunded 300 EUR in total.", 2),
        ("You have had two refunds.", 2),
    ],
)
def test_a_paraphrase_a_claim_on_two_records_a_sum_and_a_count_are_supported(check, answer, records):
    [claim] = check(answer).claims
    assert claim.verdict == "supported"
    assert len(claim.records) >= records


@pytest.mark.parametrize(
    ("answer", "verdicts"),
    [
        ("Claim C-1042 was paid in full.", ["contradicted"]),
        ("We refunded 420 EUR for the April invoice.", ["contradicted"]),
        ("A settlement of 2,180 EUR was approved for the water damage.", ["unsupported", "contradicted"]),
        ("The Gold plan covers dental implants and laser eye surgery.", ["unsupported"]),
        ("You were refunded 320 EUR in total.", ["unsupported", "contradicted"]),
    ],
)
def test_a_wrong_or_embellished_claim_is_stopped(check, answer, verdicts):
    assert check(answer).claims[0].verdict in verdicts
