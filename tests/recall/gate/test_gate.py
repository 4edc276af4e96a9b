"""What the gate finds and refuses, with the real models and the shipped calibrations."""

import json
from itertools import count
from pathlib import Path

import pytest

from attestmem import Memory
from attestmem.recall.calibration.parameters import PROFILES

BOTH = pytest.mark.parametrize("profile", ["careful", "fast"])


@pytest.fixture(scope="module")
def store(tmp_path_factory, real_models):
    with Memory.open(tmp_path_factory.mktemp("gate"), models=real_models) as memory:
        yield memory


@pytest.fixture(scope="module")
def recall(store):
    """Each list of records becomes a subject of its own, once."""
    subjects, numbers = {}, count()

    def recall_(query, records, profile="careful", **arguments):
        if (key := json.dumps(records)) not in subjects:
            subjects[key] = f"s{next(numbers)}"
            rows = [{"text": each} if isinstance(each, str) else each for each in records]
            store.remember_many({**row, "subject": subjects[key]} for row in rows)
        return store.recall(query, subject=subjects[key], profile=profile, **arguments)

    return recall_


@pytest.fixture
def ask(recall):
    """The text of the first evidence, or None."""

    def ask_(*arguments, **more):
        result = recall(*arguments, **more)
        assert result.outcome in ("found", "no_match")
        return result.evidence[0].record.text if result.answerable else None

    return ask_


def chat(*turns):
    return [{"thread": "t", "speaker": who, "text": text} for who, text in turns]


@pytest.mark.parametrize("profile", PROFILES)
def test_one_record_is_enough_to_be_found(ask, profile):
    records = ["Refunded 240 EUR for the April invoice"]
    assert ask("How much was refunded?", records, profile)
    assert not ask("Who is the account manager?", records, profile)


def test_the_answering_span_is_given(recall):
    turns = chat(("Ann", "Hi Bo! Any news?"), ("Bo", "Hey Ann! I moved to Tallinn."))
    assert recall("Where did Bo move to?", turns).evidence[0].answer == "Tallinn"


def test_each_part_gets_its_own_evidence_and_an_unanswered_one_is_named(recall):
    records = ["The excess is 250 EUR per claim.", "Policy number: H-2291.", "Prefers letters to e-mail."]
    result = recall(
        "Hi, sorry to bother you. What is my policy number, my excess, and who is my broker?", records
    )
    texts = {each.record.id: each.record.text for each in result.evidence}
    assert [[texts[id] for id in part.records] for part in result.parts] == [[records[1]], [records[0]], []]
    assert [part.question for part in result.parts if not part.answered] == ["who is my broker?"]
    assert not result.complete
    assert "broker" not in result.next_step


def test_the_asker_is_who_i_is(ask):
    turns = chat(
        ("Ann", "I am allergic to walnuts."), ("Bo", "I am allergic to penicillin."), ("Cy", "Noted.")
    )
    answers = [ask("What am I allergic to?", turns, asker=who) for who in ("Ann", "Bo", "Cy")]
    assert answers == [turns[0]["text"], turns[1]["text"], None]


@pytest.mark.parametrize(
    ("records", "query", "first"),
    [
        pytest.param(
            each["records"],
            each["query"],
            each["first"],
            id=f"{each['kind']}: {each['query']}",
        )
        for each in map(json.loads, Path(__file__).with_name("faults.jsonl").read_text("utf-8").splitlines())
    ],
)
def test_a_known_kind_of_fault_stays_mended(ask, records, query, first):
    """`first` lists the records that may come first, and is empty where the request must be refused."""
    texts = [each if isinstance(each, str) else each["text"] for each in records]
    assert ask(query, records) in ([texts[number] for number in first] or [None])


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
        "how much lisinopril does omar haddad take",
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
        "how much lisinopril does omar take",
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


def test_a_name_after_an_opening_verb_is_another_person_s_or_a_place_s(store, ask):
    records = [
        "Zofia Brandt is due for a blood test.",
        "Started Emil Sorensen on ramipril, 5 mg each morning.",
        "Attends Northgate Surgery for check-ups.",
    ]
    assert not ask("What is Zofia Brandt's ramipril dose?", records)
    store.remember_many({"text": text, "subject": "Zofia Brandt"} for text in records)
    assert not store.recall("What is Zofia Brandt's ramipril dose?", subject="Zofia Brandt").answerable
    found = store.recall("Where does Zofia Brandt go for check-ups?", subject="Zofia Brandt")
    assert found.evidence[0].record.text == records[2]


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


def test_equal_records_of_many_subjects_score_alike(store):
    subjects = ["p-a", "p-b", "p-c", "p-d"]
    store.remember_many({"text": "Is allergic to penicillin.", "subject": each} for each in subjects)
    evidence = store.recall("Any allergies?", subject=subjects).evidence
    assert len(evidence) == 4
    assert len({each.answerability for each in evidence}) == 1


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
