import json

import pytest

from attestmem.importing.questions.files import read_questions
from attestmem.ledger.errors import InvalidInput
from support.commands import run
from support.shared import shared_data

ROWS = [
    {"question": "Où, déjà?", "answerable": True, "subject": "007", "evidence": ["a", "b"], "id": "1"},
    {"question": "Who?", "answerable": False},
]
CSV = 'ID,Question,Answerable,Subject,Evidence,Notes\n1,"Où, déjà?",TRUE,007,"a, b",x\n,Who?,no,,,\n'
TSV = "id\tquestion\tanswerable\tsubject\tevidence\n1\tOù, déjà?\t1\t007\t['a', 'b']\n\tWho?\t0\t\t[]\n"


def saved(tmp_path, content):
    path = tmp_path / "questions"
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return path


@pytest.mark.parametrize(
    "content",
    [
        ROWS,
        "\r\n".join(map(json.dumps, ROWS)).encode("utf-8-sig"),
        CSV.encode("cp1252"),
        TSV.encode("utf-16"),
    ],
)
def test_questions_are_read_however_they_were_saved(tmp_path, content):
    assert read_questions(saved(tmp_path, content)).questions == read_questions(ROWS).questions
    assert read_questions(ROWS).questions[0].evidence == ("a", "b")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"question": "secret"}, "Row 3 has no answerable"),
        ({"question": " ", "answerable": True}, "Row 3 has no question"),
        ({"question": "secret", "answerable": "secret"}, "Row 3: answerable must be true or false"),
        ({"question": "secret" * 400, "answerable": True}, "Row 3.*limit"),
        ({"question": "secret", "answerable": True, "evidence": {"a": 1}}, "Row 3: evidence"),
        (
            {"question": "secret", "haystack_sessions": []},
            "Row 3 is not in LongMemEval's format.*question_id",
        ),
        ({"conversation": {"session_1": [], "session_1_date_time": "secret"}, "qa": []}, "LoCoMo's format"),
    ],
)
def test_a_bad_row_is_named_without_its_text(tmp_path, row, cause):
    with pytest.raises(InvalidInput, match=cause) as refused:
        read_questions(saved(tmp_path, [*ROWS, row]))
    assert "secret" not in str(refused.value)


def test_a_file_without_questions_is_refused(tmp_path):
    with pytest.raises(InvalidInput, match="no questions"):
        read_questions(saved(tmp_path, []))


def long_mem_eval(question_id, question):
    """Made up, in LongMemEval's format."""
    return {
        "question_id": question_id,
        "question_type": "single-session-user",
        "question": question,
        "question_date": "2023/06/01 (Thu) 09:00",
        "haystack_session_ids": ["filler", "answer_1", "filler"],
        "haystack_dates": ["2023/05/20 (Sat) 02:21", "2023/05/22 (Mon) 18:05", "2023/05/23 (Tue) 10:00"],
        "haystack_sessions": [
            [{"role": "user", "content": "Suggest a soup."}, {"role": "assistant", "content": ""}],
            [{"role": "user", "content": "My hamster is named Waffles.", "has_answer": True}],
            [{"role": "user", "content": "Suggest a salad."}],
        ],
        "answer_session_ids": ["answer_1"],
    }


def test_long_mem_eval_is_run_without_a_store_and_its_abstentions_are_scored_apart(tmp_path):
    entries = [
        long_mem_eval("1", "What is my hamster named?"),
        long_mem_eval("1_abs", "Where is my kayak stored?"),
    ]
    result = run("evaluate", saved(tmp_path, entries), "--store", tmp_path / "none", "--json").json()
    assert [(t["kind"], t["outcome"], t["hit"]) for t in result["trials"]] == [
        ("single-session-user", "found", True),
        ("abstention", "no_match", None),
    ]
    assert (result["abstention_score"]["value"], result["abstention_score"]["questions"]) == (1, 1)
    assert not (tmp_path / "none").exists()


SAMPLE = {
    "sample_id": "c",
    "conversation": {
        "session_1_date_time": "1:56 pm on 8 May, 2023",
        "session_1": [
            {"speaker": "Ann", "dia_id": "D1:1", "text": "I bought a canoe."},
            {"speaker": "Bo", "dia_id": "D1:2", "text": "Nice!"},
        ],
        "session_2_date_time": "2:00 pm on 9 May, 2023",
    },
    "qa": [
        {"question": "What did Ann buy?", "answer": "A canoe", "evidence": ["D1:01; D9:9"], "category": 4},
        {
            "question": "What did Bo buy?",
            "adversarial_answer": "A canoe",
            "evidence": ["D1:1"],
            "category": 5,
        },
    ],
}


@pytest.mark.parametrize("content", [[SAMPLE], SAMPLE])
def test_locomo_is_run_apart_from_the_stores_own_records(tmp_path, memory, monkeypatch, content):
    monkeypatch.setenv("ATTESTMEM_KEYS_DIR", str(tmp_path / "live-keys"))
    result = memory.evaluate(saved(tmp_path, content))
    assert [(t.id, t.outcome, t.hit) for t in result.trials] == [
        ("c/qa0", "found", True),
        ("c/qa1", "no_match", None),
    ]
    assert list(memory.records()) == []
    assert not (tmp_path / "live-keys").exists()


def test_locomos_own_file_gives_the_same_as_its_conversion():
    locomo = shared_data("locomo")
    read = read_questions(locomo / "locomo6.json")
    records = [
        json.loads(line) for line in (locomo / "records.jsonl").read_text(encoding="utf-8").splitlines()
    ]
    assert [{**row, "occurred_at": row["occurred_at"].isoformat()} for row in read.records] == records
    by_id = {each.id: each for each in read.questions}
    for converted in read_questions(locomo / "questions.jsonl").questions:
        own = by_id[converted.id]
        assert (own.question.strip(), own.answerable, own.kind) == (
            converted.question.strip(),
            converted.answerable,
            converted.kind,
        )
        assert set(converted.evidence) <= set(own.evidence)


@pytest.mark.parametrize("in_a_cell", [False, True])
def test_a_question_keeps_its_conversation(tmp_path, in_a_cell):
    turns = [{"role": "user", "content": "What did the March invoice come to?"}]
    row = {"question": "And in April?", "answerable": True}
    (question,) = read_questions(
        saved(tmp_path, [row | {"conversation": json.dumps(turns) if in_a_cell else turns}])
    ).questions
    assert question.model_dump(mode="json")["conversation"] == turns
    with pytest.raises(InvalidInput, match="conversation must be a JSON list"):
        read_questions([row | {"conversation": "March"}])
