"""`calibrate` and `evaluate`, on a store."""

import json
from itertools import product
from pathlib import Path

import pytest

from attestmem import Found
from attestmem.ledger.errors import CalibrationError, Denied, InvalidInput, ModelMismatch, ServiceUnavailable
from attestmem.recall.calibration.parameters import shipped
from attestmem.recall.calibration.profiles import set_calibration
from support.commands import run
from support.standin import StandInModels

NEAR_MISS = Path(__file__).parents[1] / "near_miss"
THINGS = [
    f"{a}{b}{c}"
    for a, b, c in product(("zor", "quil", "brax", "fen"), ("ma", "tu", "lo", "pi"), ("k", "x", "m"))
]
RECORDS = [
    {"text": f"The {thing} sits beside the {thing[::-1]}.", "subject": f"shed-{'ab'[n % 2]}", "ref": thing}
    for n, thing in enumerate(THINGS)
]
QUESTIONS = [
    {
        "question": f"Where is the {r['ref']}?",
        "answerable": True,
        "subject": r["subject"],
        "evidence": [r["ref"]],
    }
    for r in RECORDS
]


@pytest.fixture
def filled(memory):
    memory.remember_many(RECORDS)
    return memory


def test_answerable_questions_are_enough_and_the_calibration_lasts(filled, open_memory):
    fitted = filled.calibrate(QUESTIONS, max_unsupported=0.05)
    assert (fitted.version, fitted.counts.hard_negatives, fitted.counts.unanswerable) == (1, 48, 0)
    assert not any(word in fitted.model_dump_json() for word in (*THINGS, "shed"))
    filled.close()
    reopened = open_memory()
    assert (reopened.calibration(), reopened.calibration("fast").version) == (fitted, 0)
    assert isinstance(reopened.recall(QUESTIONS[0]["question"]), Found)
    assert not reopened.recall("Where is the lawnmower?").answerable


def test_another_model_is_refused_until_it_is_calibrated(filled, open_memory):
    filled.close()
    memory = open_memory(models=StandInModels({"reader": "another"}))
    with pytest.raises(ModelMismatch, match="attestmem calibrate"):
        memory.recall(QUESTIONS[0]["question"])
    memory.calibrate(QUESTIONS)
    assert memory.recall(QUESTIONS[0]["question"]).answerable


def test_a_store_that_names_an_unfitted_reader_opens_whole_and_says_what_to_run(filled, open_memory):
    filled.close()
    # The digest of deepset/roberta-base-squad2, which a store's configuration may still name.
    reader = "1badd629ae87d786c6da9f12985c780da24a23b4e2d7a29c100df49f08c9e052"
    memory = open_memory(models=StandInModels({"reader": reader}))
    assert len(list(memory.records())) == len(RECORDS)
    assert memory.recall(RECORDS[0]["text"], subject="shed-a", profile="fast").answerable
    with pytest.raises(ModelMismatch, match=r"attestmem calibrate .* or remove their names"):
        memory.recall(RECORDS[0]["text"], subject="shed-a")


def test_a_calibration_that_is_refused_changes_nothing(filled):
    with pytest.raises(CalibrationError, match="there are 10"):
        filled.calibrate(QUESTIONS[:10] * 20)
    with pytest.raises(InvalidInput, match="Question 49 names evidence"):
        filled.calibrate([*QUESTIONS, {**QUESTIONS[0], "subject": "shed-b"}])
    with pytest.raises(InvalidInput, match="max_unsupported"):
        filled.calibrate(QUESTIONS, max_unsupported=5)
    with pytest.raises(Denied):
        filled.acting_as("bot").calibrate(QUESTIONS)
    assert filled.calibration().version == 0


def test_a_preview_shows_the_trade_off_and_what_is_missing_and_changes_nothing(filled, folder, tmp_path):
    rows = {each.tolerance: each for each in filled.preview_calibration(QUESTIONS)}
    assert (rows[0.02].more_needed, rows[0.02].threshold, rows[0.05].more_needed) == (114 - 48, None, 0)
    with pytest.raises(CalibrationError, match=r"Add 66 more, or raise the tolerance to 0\.05"):
        filled.calibrate(QUESTIONS, max_unsupported=0.02)
    assert filled.calibration().version == 0
    fitted = filled.calibrate(QUESTIONS, max_unsupported=0.1)
    assert fitted.threshold == rows[0.1].threshold
    assert fitted.combiner.weights == shipped("careful").combiner.weights
    filled.close()
    (path := tmp_path / "questions.json").write_text(json.dumps(QUESTIONS))
    assert "needs 66 more questions" in run("calibrate", path, "--store", folder, "--dry-run").out
    assert run("status", "--store", folder, "--json").json()["calibration_version"] == 1


@pytest.mark.parametrize(("tolerance", "threshold"), [(0.02, 0.3), (0.2, 0.999), (0.0001, 0.3)])
def test_a_calibration_on_earlier_signals_gives_way_to_one_no_looser_and_says_so(
    filled, caplog, tolerance, threshold
):
    default = shipped("careful")
    earlier = {"signal_set": 1, "tolerance": tolerance, "threshold": threshold, "trade_off": ()}
    with filled._store.writing() as writing:
        set_calibration(writing, "owner", default.model_copy(update=earlier))
    entry = filled.audit.recall(filled.recall("Where is the lawnmower?").receipt)
    assert entry.outcome == "no_match"
    assert entry.threshold > default.threshold
    assert entry.threshold >= threshold
    notice = filled.calibration().notice
    assert "attestmem calibrate" in notice
    assert notice in caplog.text
    assert filled.status().notices == (notice,)


def test_evaluation_sees_only_what_its_caller_may(filled):
    filled.grant("bot", subject="shed-a")
    assert filled.evaluate(QUESTIONS[:8]).evidence_hit_rate.value == 1
    assert filled.acting_as("bot").evaluate(QUESTIONS[:8]).evidence_hit_rate.value == 0.5


def test_an_outage_is_not_counted_as_an_abstention(open_memory):
    class Broken(StandInModels):
        def rerank(self, pairs):
            raise ServiceUnavailable("The reranker failed.")

    memory = open_memory(models=Broken())
    memory.remember(**RECORDS[0])
    with pytest.raises(ServiceUnavailable, match="question 1"):
        memory.evaluate(QUESTIONS)


def test_the_commands_exit_as_documented(filled, folder, tmp_path):
    filled.close()
    path = tmp_path / "questions.json"
    path.write_text(
        json.dumps([*QUESTIONS, {**QUESTIONS[0], "question": "Where is the mower?", "evidence": []}])
    )
    assert (
        run("calibrate", path, "--store", folder, "--profile", "fast", "--json").json()["profile"] == "fast"
    )
    assert "Calibration 2 is in force" in run("calibrate", path, "--store", folder).out
    assert run("calibrate", path, "--store", folder, "--max-unsupported", 0.001).code == 1
    assert run("calibrate", path, "--store", folder, "--profile", "quick").code == 2
    failed = run("evaluate", path, "--store", folder, "--max-abstention", 0, "--plots", tmp_path / "plots")
    assert (failed.code, "past its bound" in failed.err, "Needless abstention" in failed.out) == (
        1,
        True,
        True,
    )
    assert sorted(each.name for each in (tmp_path / "plots").iterdir()) == [
        "reliability.svg",
        "risk-coverage.svg",
    ]
    assert run("evaluate", path, "--store", folder, "--max-unsupported", 0.1).code == 2
    assert run("evaluate", path, "--store", folder, "--plots", path).code == 2


def test_near_misses_stay_within_both_bounds(folder, real_models):
    assert run("import", NEAR_MISS / "records.jsonl", "--store", folder, models=real_models).code == 0
    evaluate = ("evaluate", NEAR_MISS / "questions.jsonl", "--store", folder, "--json")
    result = run(*evaluate, "--max-unsupported", 0.09, "--max-abstention", 0.09, models=real_models).json()
    fast = run(*evaluate, "--profile", "fast", models=real_models).json()
    for kind, figures in product(("wrong_person", "wrong_identifier"), (result, fast)):
        assert figures["by_kind"][kind]["unsupported_answer_rate"]["value"] == 0
