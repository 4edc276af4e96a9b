"""Calibrating and evaluating the check on labelled answers."""

import csv
import json

import pytest

from attestmem import CalibrationError, InvalidInput
from attestmem.models.inference import Models
from attestmem.models.pins import MULTILINGUAL
from attestmem.recall.answers import threshold
from support.commands import run
from support.standin import StandInModels


class Graded(StandInModels):
    """It believes a claim by how many times that says "very", so every answer has a known confidence."""

    def entail(self, pairs):
        return [{"supported": claim.count("very"), "contradicted": -9, "silent": 0} for _, claim in pairs]


def rows(count, times, supported):
    return [
        {
            "answer": f"Parcel {at} is {'very ' * times}late.",
            "supported": supported,
            "evidence": [f"Parcel {at} is late."],
        }
        for at in range(count)
    ]


@pytest.fixture
def memory(open_memory):
    return open_memory(models=Graded())


def test_calibrating_puts_a_threshold_in_force_that_stops_the_wrong_answers(memory, tmp_path):
    memory.remember("Parcel 7 is late.", subject="ann")
    labelled, receipts = rows(20, 16, True) + rows(45, 10, False), [memory.brief("ann").receipt]
    assert memory.evaluate(labelled).unsupported_answer_rate.value == 1
    assert memory.check_answer(labelled[27]["answer"], receipts=receipts).supported
    assert [each.more_needed > 0 for each in memory.preview_calibration(labelled)][2:4] == [True, False]
    fitted = memory.calibrate(labelled)
    assert (fitted.profile, fitted.version, memory.calibration().version) == ("answers", 1, 0)
    assert memory.answer_calibration() == fitted
    measured = memory.evaluate(labelled)
    assert (measured.unsupported_answer_rate.value, measured.unnecessary_abstention_rate.value) == (0, 0)
    assert [memory.check_answer(labelled[at]["answer"], receipts=receipts).supported for at in (7, 27)] == [
        True,
        False,
    ]
    report = memory.audit.report(tmp_path / "report")
    assert report.figures.answers.checks == 3
    assert "version 1 (in force)" in report.index.read_text()


@pytest.mark.parametrize(
    ("labelled", "cause"),
    [
        (
            rows(20, 16, True) + rows(1, 2, False) * 45,
            "at least 45 different unsupported answers, and there are 1",
        ),
        (rows(19, 16, True) + rows(45, 2, False), "at least 20 different supported"),
        (rows(20, 2, True) + rows(45, 16, False), "hardly any supported answer"),
    ],
    ids=["repeats", "few", "swapped"],
)
def test_answers_that_cannot_show_the_tolerance_change_nothing(memory, labelled, cause):
    with pytest.raises(CalibrationError, match=cause):
        memory.calibrate(labelled)
    assert memory.answer_calibration().version == 0


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"answer": "Late.", "supported": True}, "Row 1: .*needs a question, a subject or evidence"),
        (
            {"answer": "Late.", "supported": "maybe", "subject": "ann"},
            "Row 1: supported must be true or false",
        ),
        ({"answer": "Late.", "supported": True, "subject": "nobody"}, "Answer 1 .* does not know"),
    ],
)
def test_a_wrong_row_is_named(memory, row, cause):
    with pytest.raises(InvalidInput, match=cause):
        memory.evaluate([row])


@pytest.mark.parametrize("form", ["csv", "jsonl"])
@pytest.mark.parametrize(
    "terms", [{"subject": "ann"}, {"question": "What is the dose?"}, {"evidence": "The dose is 5 mg, daily."}]
)
def test_a_file_of_answers_is_evaluated_against_each_kind_of_evidence(open_memory, tmp_path, form, terms):
    memory, path = open_memory(), tmp_path / f"answers.{form}"
    memory.remember("The dose is 5 mg.", subject="ann")
    labelled = [{"answer": f"The dose is {dose} mg.", "supported": dose == 5, **terms} for dose in (5, 6)]
    with path.open("w", newline="") as file:
        if form == "csv":
            csv.writer(file).writerows([labelled[0], *(each.values() for each in labelled)])
        else:
            file.writelines(f"{json.dumps(each)}\n" for each in labelled)
    assert [each.passed for each in memory.evaluate(path).trials] == [True, False]


def test_the_command_evaluates_answers_that_bring_their_evidence_with_no_store(tmp_path):
    path = tmp_path / "answers.json"
    path.write_text(json.dumps(rows(2, 0, True) + rows(1, 0, False)))
    ran = run("evaluate", path, "--store", tmp_path / "none", "--max-unsupported", "0.5")
    assert (ran.code, "Wrong, yet passed" in ran.out) == (1, True)


@pytest.mark.parametrize("names", [{}, MULTILINGUAL])
def test_each_shipped_reader_has_a_shipped_calibration(names):
    assert threshold.shipped_for(Models(**names)).profile == "answers"
