"""The exact checks, with models to which everything is an answer."""

from itertools import count

import pytest

from attestmem import Memory
from support.standin import CredulousModels

SUBJECTS = count()
KELLERS = ["Her son Jan Keller may discuss claims.", "Surgery is booked for 4 February."]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with Memory.open(tmp_path_factory.mktemp("checks"), models=CredulousModels()) as memory:
        yield memory


def passing(memory, query, subject):
    return [each.record.text for each in getattr(memory.recall(query, subject=subject), "evidence", ())]


@pytest.mark.parametrize(
    ("record", "right", "wrong"),
    [
        ("Invoice INV-20417 is overdue.", "Is inv 20417 overdue?", "Is INV-20471 overdue?"),
        ("Parcel 3 left at noon.", "When did parcel 3 leave?", "When did parcel 39 leave?"),
        ("Takes hydroxyzine 25 mg.", "What is the hydroxizine dose?", "What is the hydralazine dose?"),
        ("Takes clonazepam 1 mg.", "What is the sedative dose?", "What is the clonidine dose?"),
        ("Grace Young takes 5 mg.", "What does Mrs Young take?", "What does Hope Young take?"),
        ("Ngọc Trần takes 5 mg.", "what does ngoc tran take", "what does linh tran take"),
        ("Anna de Vries takes 5 mg.", "What does Anna take?", "What does Jan de Vries take?"),
        ("Started Min-jun Long on 5 mg.", "What does Min-jun Long take?", "What does Min-ho Long take?"),
        ("Gave Olena Kim 5 mg.", "What does Olena Kim take?", "What does Olena Kims take?"),
        ("Can Yılmaz takes 5 mg.", "What does Can Yılmaz take?", "What does Emre Yılmaz take?"),
        ("Filed on 3 May 2021.", "Was it filed since 2019?", "Was it filed since 2022?"),
        ("Filed on 2021-05-03.", "In May 2021, what was filed?", "In June 2021, what was filed?"),
        (
            {"text": "Weighed 61 kg.", "occurred_at": "2025-11-03"},
            "What did she weigh in November 2025?",
            "What did she weigh last week?",
        ),
        (
            {"text": "I fell last month.", "occurred_at": "2025-11-03"},
            "Who fell in October 2025?",
            "Who fell in July 2025?",
        ),
    ],
)
def test_a_check_passes_the_right_request_and_refuses_the_wrong_one(store, record, right, wrong):
    row = record if isinstance(record, dict) else {"text": record}
    subject = store.remember(**row, subject=f"s{next(SUBJECTS)}").subject
    assert (passing(store, right, subject), passing(store, wrong, subject)) == ([row["text"]], [])


def test_a_keyed_fact_is_given_as_it_held_at_the_time_asked_about(store):
    for year in (2019, 2022, 2025):
        store.remember(
            f"The rent is {year - 1500} EUR.", subject="flat", key="rent", occurred_at=f"{year}-01-01"
        )
    assert passing(store, "What was the rent in 2023?", "flat") == ["The rent is 522 EUR."]
    assert passing(store, "What was the rent in 2017?", "flat") == []
    assert passing(store, "What is the rent?", "flat") == ["The rent is 525 EUR."]


def test_a_registered_name_says_who_the_subject_is_but_only_to_a_caller_who_may_read_it(store):
    store.remember_many({"text": text, "subject": "C-12"} for text in KELLERS)
    store.grant("bot", subject="C-12", scope="default")
    bot, hers = store.acting_as("bot"), "When is Rosa Keller's surgery?"
    before = bot.recall(hers, subject="C-12", leads=True)
    store.people.register("C-12", names=["Rosa Keller"])
    assert KELLERS[1] in passing(store, hers, "C-12")
    assert KELLERS[1] not in passing(store, "When is Jan Keller's surgery?", "C-12")
    after = bot.recall(hers, subject="C-12", leads=True)
    assert after.outcome == "no_match"
    assert after.model_dump(exclude={"receipt"}) == before.model_dump(exclude={"receipt"})


def test_a_name_of_one_listed_subject_does_not_shut_out_another_s_records(store):
    store.remember("Ida Brandt holds the Plus tier.", subject="C-7")
    policy = store.remember("The excess is 100 EUR.", subject="terms")
    assert policy.text in passing(store, "What is Ida Brandt's excess?", ["C-7", "terms"])
    assert policy.text not in passing(store, "What is Ida Brandt's excess?", None)
