"""What was decided about a lost record reaches it when it is imported again. tests/oracle/ has more."""

from contextlib import suppress

import pytest

from attestmem import ErasureHeld
from attestmem.inputs.arguments import ImportRow
from support import bytescan

TEXT = "Has a dispute with Cem Yilmaz"


@pytest.fixture
def store_settings(any_database):
    return any_database


def imported(memory, **fields):
    """With no `ref`, it is known by its row in the file."""
    return memory.import_rows([ImportRow(1, "digest:1", {"text": TEXT, "subject": "Annika", **fields})])


def erase(memory, **what):
    with suppress(ErasureHeld):
        memory.erase(**what)


@pytest.mark.parametrize("restores", [1, 2])
def test_a_confirmed_mention_holds_it_again(disaster, restores):
    memory = disaster.memory
    disaster.back_up()
    imported(memory)
    (lost,) = memory.records()
    memory.privacy.confirm(memory.privacy.receive("access", subject="Cem Yilmaz").id, [lost.id])
    memory.retention.hold(subject="Cem Yilmaz", reason="A claim")
    for _ in range(restores):
        memory = disaster.strike()
        assert imported(memory).written == 1
    assert memory.retention.preview(records=[lost.id]).held == (lost.id,)
    assert imported(memory).existing == 1 and memory.verify().ok


def test_an_erasure_that_has_run_meanwhile_keeps_it_out(disaster, folder):
    memory = disaster.memory
    disaster.back_up()
    imported(memory, ref="dispute")
    hold = memory.retention.hold(subject="Annika", reason="A claim")
    erase(memory, subject="Annika")
    traces = bytescan.traces(memory, folder, "Annika", [])
    memory = disaster.strike()
    memory.maintenance.confirm_restore()
    memory.retention.release(hold.id)
    assert imported(memory, ref="dispute").erased == 1
    assert not bytescan.found(folder, traces.all()) and "dispute" not in bytescan.readable(memory)


def test_one_that_comes_back_without_its_source_is_still_erased(disaster):
    memory = disaster.memory
    source = memory.remember("Of Bea", subject="Bea")
    disaster.back_up()
    imported(memory, derived_from=[source.id])
    hold = memory.retention.hold(subject="Bea", reason="A claim")
    erase(memory, subject="Bea")
    imported(memory := disaster.strike())
    assert disaster.seen_by("nurse") == []
    memory.retention.release(hold.id)
    assert disaster.seen_by("owner") == []
