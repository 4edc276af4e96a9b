"""What the gate finds and refuses, with the real models and the shipped calibrations."""

import json
from pathlib import Path

import pytest

from attestmem.models.inference import Models
from attestmem.recall.calibration.parameters import PROFILES, SIGNAL_SET, default_calibration
from attestmem.recall.gate.gate import judge
from support.corpus import ListCorpus

NEAR_MISS = Path(__file__).parents[1] / "near_miss"
LOCOMO = Path(__file__).parents[4] / "shared" / "data" / "locomo" / "records.jsonl"
BOTH = pytest.mark.parametrize("profile", ["careful", "fast"])


def rows(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


@pytest.fixture
def ask(real_models):
    """The text of the passage that is found, or None."""

    def ask_(query, records, profile="careful"):
        corpus = records if isinstance(records, ListCorpus) else ListCorpus(records, real_models)
        calibration = default_calibration(profile)
        best = judge(query, corpus, real_models, calibration)[0].candidates[0]
        return best.passage.text if best.answerability >= calibration.threshold else None

    return ask_


def chat(*turns):
    return [{"subject": "chat", "thread": "t", "speaker": who, "text": text} for who, text in turns]


@pytest.mark.parametrize("profile", PROFILES)
def test_shipped_calibrations_fit_the_default_models_and_signals(profile):
    calibration = default_calibration(profile)
    assert (calibration.digests, calibration.signal_set) == (Models().digests(profile), SIGNAL_SET)
    assert calibration.unsupported_rate < calibration.tolerance


def test_strict_asks_more_than_careful():
    careful, strict = default_calibration("careful"), default_calibration("strict")
    assert strict.tolerance < careful.tolerance
    assert strict.threshold > careful.threshold


@pytest.mark.parametrize("profile", PROFILES)
def test_one_record_is_enough_to_be_found(ask, profile):
    records = [{"text": "Refunded 240 EUR for the April invoice", "subject": "ACME-48201"}]
    assert ask("How much was refunded?", records, profile)
    assert not ask("Who is the account manager?", records, profile)


def test_three_records_answer_the_refund_and_refuse_the_export(ask):
    records = rows(NEAR_MISS / "records.jsonl")[:3]
    assert "240 EUR" in ask("How much was ACME-48201 refunded?", records)
    assert not ask("What did ACME-48201 say about the data export failing?", records)


def test_the_answering_span_is_given(real_models):
    corpus = ListCorpus(
        chat(("Ann", "Hi Bo! Any news?"), ("Bo", "Hey Ann! I moved to Tallinn.")), real_models
    )
    best = judge("Where did Bo move to?", corpus, real_models, default_calibration("careful"))[0].candidates[
        0
    ]
    assert best.passage.text[slice(*best.span)] == "Tallinn"


def test_a_relative_time_is_the_span_for_when(real_models):
    text = "I went to the dentist yesterday."
    row = {"text": text, "subject": "s", "speaker": "Ann", "occurred_at": "2023-05-08T10:00:00+00:00"}
    corpus = ListCorpus([row], real_models)
    best = judge("When did Ann go to the dentist?", corpus, real_models, default_calibration("careful"))[
        0
    ].candidates[0]
    assert text[slice(*best.span)] == "yesterday"


CLINIC = [
    "Nadia Haddad takes 10 mg of lisinopril each morning.",
    "Nadia Haddad declined the flu vaccine.",
    "Nadia Haddad's colonoscopy on 6 February 2025 found two polyps.",
    "Invoice INV-20417 for 380 USD is overdue.",
    "Parcel 3 left the depot at noon.",
]


@pytest.mark.parametrize(
    ("query", "answer"),
    [
        ("How much lisinopril does Nadia Haddad take?", 0),
        ("Which medication is Nadia on?", 0),
        ("what does nadia haddad take", 0),
        ("lisinopril dose", 0),
        ("Did Nadia Haddad have the flu vaccine?", 1),
        ("What did the colonoscopy in February 2025 find?", 2),
        ("Is inv 20417 overdue?", 3),
        ("When did parcel 3 leave the depot?", 4),
    ],
)
def test_full_keyword_and_yes_no_queries_are_found(ask, query, answer):
    assert ask(query, CLINIC) == CLINIC[answer]


@BOTH
@pytest.mark.parametrize(
    "query",
    [
        "How much lisinopril does Omar Haddad take?",
        "How much lisinopril does Nadia Hassan take?",
        "how much lisinopril does omar take",
        "Is invoice INV-20471 overdue?",
        "Is invoice INV-2041 overdue?",
        "What did the colonoscopy on 6 March 2025 find?",
        "When did parcel 39 leave the depot?",
        "Who won the World Cup?",
    ],
)
def test_a_wrong_person_identifier_number_or_date_is_refused(ask, query, profile):
    assert not ask(query, CLINIC, profile)


@pytest.mark.parametrize(
    "query",
    [
        "What did Nadia Haddad's mammogram find?",
        "Why did Nadia Haddad decline the flu vaccine?",
        "How much amiodarone does Nadia Haddad take?",
        "Did Nadia Haddad have the measles vaccine?",
        "blood type",
    ],
)
def test_a_wrong_premise_or_a_missing_detail_is_refused(ask, query):
    assert not ask(query, CLINIC)


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("The spare key is under the third flowerpot.", "flowerpot spare key"),
        ("Called back when the line dropped; asked what the fee was.", "line dropped"),
        ("zqxv7 wibblefrotz", "wibblefrotz"),
        ("Is it broken? I hope not. It was fine on Monday.", "fine Monday"),
    ],
)
def test_a_records_own_text_or_a_few_of_its_words_are_found(ask, text, words, profile):
    assert ask(text, [*CLINIC, text], profile) == text
    assert ask(words, [*CLINIC, text], profile) == text


def test_a_question_that_was_only_asked_before_is_not_its_own_answer(ask):
    turns = chat(("user", "What is my deductible?"), ("assistant", "I'll have to look that up."))
    assert not ask("What is my deductible?", turns)


SCRIPTS = [
    ("Søren Østergård wohnt seit März in Köln.", "Wo wohnt Søren Østergård?", "Wo wohnt Björn Åkesson?"),
    ("Иван Петров живёт в Казани.", "Где живёт Иван Петров?", "Где живёт Иван Сидоров?"),
    ("张伟对青霉素过敏。", "张伟对什么过敏？", "刘洋对什么过敏？"),
    ("田中さんの契約は九月に更新されます。", "田中さんの契約", "山本さんの契約"),
    ("มานีชอบกินมะม่วง", "มะม่วง", "ทุเรียน"),
    ("تسكن ليلى في عمان", "أين تسكن ليلى؟", "أين تسكن سلمى؟"),
    ("राहुल दिल्ली में रहता है।", "राहुल दिल्ली", "विकास दिल्ली"),
    ("이서준은 커피를 좋아합니다.", "이서준 커피", "최유나 커피"),
    ("订单ＡＢ－７７１２３已发货。", "AB-77123", "AB-77132"),
    ("王芳 is allergic to latex.", "What is 王芳 allergic to?", "What is 王磊 allergic to?"),
]


@BOTH
@pytest.mark.parametrize(("text", "right", "wrong"), SCRIPTS)
def test_words_names_and_identifiers_match_in_any_script(ask, text, right, wrong, profile):
    records = [each for each, _, _ in SCRIPTS]
    assert ask(right, records, profile) == text
    assert ask(text, records, profile) == text
    assert not ask(wrong, records, profile)


@BOTH
def test_a_fact_in_the_last_paragraph_of_a_long_record_is_found(ask, profile):
    routine = "Day {}: the night was quiet. Observations were stable, and meals were taken as usual. "
    note = "Discharge summary for Ruth Calder.\n\n" + "\n\n".join(
        routine.format(day) * 2 for day in range(40)
    )
    note += "\n\nThe pacemaker battery must be replaced in November 2031."
    for query in ("When must the pacemaker battery be replaced?", "Ruth Calder pacemaker battery"):
        assert "November 2031" in ask(query, [note], profile)
    assert not ask("When must Simon Vale's pacemaker battery be replaced?", [note], profile)


TALK = chat(
    ("Ann", "Hi Bo! What did you do at the weekend?"),
    ("Bo", "I adopted a parrot called Mango."),
    ("Ann", "Lovely! Where did you get him?"),
    ("Bo", "From the shelter in Dundee. How about you?"),
    ("Ann", "I ran my first marathon in Berlin."),
)


@BOTH
def test_what_one_speaker_did_is_not_found_for_the_other(ask, profile):
    assert "Berlin" in ask("Where did Ann run her first marathon?", TALK, profile)
    assert not ask("Where did Bo run his first marathon?", TALK, profile)
    assert not ask("What is the name of Ann's parrot?", TALK, profile)


def test_equal_records_of_many_subjects_score_alike(real_models):
    records = [
        {"text": "Is allergic to penicillin.", "subject": name} for name in ("p-a", "p-b", "p-c", "p-d")
    ]
    judged = judge(
        "Any allergies?", ListCorpus(records, real_models), real_models, default_calibration("careful")
    )[0].candidates
    assert len(judged) == 4
    assert len({each.answerability for each in judged}) == 1


@pytest.mark.skipif(not LOCOMO.is_file(), reason="LoCoMo is not in ../shared/data")
def test_a_turn_of_a_long_conversation_is_found(ask, real_models):
    corpus = ListCorpus([row for row in rows(LOCOMO) if row["subject"] == "conv-26"], real_models)
    assert "support group yesterday" in ask("When did Caroline go to the LGBTQ support group?", corpus)
    assert not ask("When did Melanie go to the LGBTQ support group?", corpus)


@BOTH
@pytest.mark.parametrize("query", ["???", "the", "What is it?"])
def test_a_query_about_nothing_finds_nothing(ask, query, profile):
    assert not ask(query, CLINIC, profile)


@BOTH
def test_a_number_matches_with_or_without_its_spaces(ask, profile):
    records = [*CLINIC, *(f"Note {n} is blank." for n in range(20)), "Pays from DE89 3704 0044 0532 0130 00."]
    assert ask("DE89370400440532013000", records, profile) == records[-1]
    assert not ask("Who pays from DE89 3704 0044 0532 0130 01?", records, profile)


@pytest.mark.parametrize(
    "query", ["allergies", "Tell me about her allergies", "What is the patient allergic to?"]
)
def test_a_note_that_names_no_one_answers_a_topic_or_a_request(ask, query):
    assert ask(query, ["Is allergic to walnuts.", "Lives alone."]) == "Is allergic to walnuts."


@pytest.mark.parametrize("query", ["What is the user's name?", "What is my name?"])
def test_a_bare_statement_of_a_name_is_found(ask, query):
    assert ask(query, ["User name is Bob", "Dog name is Rex"]) == "User name is Bob"
    assert not ask("What is the cat's name?", ["User name is Bob", "Dog name is Rex"])
