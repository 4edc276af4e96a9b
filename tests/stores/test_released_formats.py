"""What a release wrote must open in every later one. The keys in these archives guard made-up records."""

import shutil
from pathlib import Path

import pytest

from attestmem import Erased, verify_offline
from attestmem.ledger.envelope import FORMAT


@pytest.fixture(params=range(1, FORMAT + 1))
def saved(request, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name(f"format-{request.param}.zip"), tmp_path)
    return tmp_path


@pytest.mark.parametrize("rebuilt", [False, True])
def test_a_store_of_each_format_opens_whole(saved, open_memory, real_models, clock, rebuilt):
    clock.advance(days=1)
    memory = open_memory(saved / "store", models=real_models, clock=clock)
    if rebuilt:
        memory.rebuild()
    assert memory.verify().erased_bodies > 0
    assert [record.subject for record in memory.records()] == ["p-1", "p-1", "王芳", "p-3"]
    nurse = memory.acting_as("nurse")
    assert {record.subject for record in nurse.records()} == {"p-1"}
    assert list(memory.acting_as("temp").records()) == []
    (evidence,) = nurse.recall("What is the warfarin dose?", subject="p-1").evidence
    assert (evidence.record.version, evidence.trust_basis.supporters) == (2, 1)
    assert nurse.history(evidence.record.id)[0].text == "The warfarin dose is 5 mg."
    assert [entry.resolution for entry in memory.audit.reads(cause="was_erased")] == ["asked_user"]
    with pytest.raises(Erased):
        memory.remember("Allergic to latex.", subject="p-2", scope="care", ref="latex")
    memory.retention.release(memory.retention.holds()[0].id)
    assert list(memory.records("p-3")) == []
    assert memory.verify().ok


def test_a_report_of_each_released_format_still_verifies(saved):
    assert verify_offline(saved / "report", key=saved / "report" / "key.vkey").kind == "bundle"
