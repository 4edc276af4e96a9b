"""Restoring with a backup and a journal that the release of format 2 wrote, and a held erasure of format 1.

`make_backup_sample.py` tells what happened before and after the backup.
"""

import shutil
from pathlib import Path

import pytest

from attestmem import restore


def unpacked(name, folder):
    shutil.unpack_archive(Path(__file__).with_name(name), folder)


def texts(memory):
    return [record.text for record in memory.records()]


@pytest.mark.parametrize(
    ("upgraded", "lost"),
    [(False, False), (True, True), (False, True)],
    ids=["in place", "upgraded", "journal alone"],
)
def test_a_backup_of_format_2_restores_whole(
    open_memory, real_models, clock, folder, tmp_path, upgraded, lost
):
    unpacked("backup-2.zip", tmp_path)
    clock.advance(days=1)
    options = {"models": real_models, "clock": clock, "master_key": (folder / "keys/master.key").read_text()}
    unbroken = ["p-6 takes 5 mg.", "p-7 takes 500 mg."]
    if upgraded:
        with open_memory(**options) as memory:
            assert texts(memory.acting_as("mailer")) == unbroken and memory.verify().ok
    if lost:
        shutil.rmtree(folder / "keys")
        (folder / "ledger.db").unlink()

    done = restore(folder, tmp_path / "backup", replace=True, **options)

    memory, named = open_memory(**options), upgraded or not lost
    # The journal of format 2 has no names and no corrections, so only the ledger can supply them.
    assert texts(memory.acting_as("mailer")) == (unbroken if named else ["p-6 takes 500 mg.", unbroken[1]])
    assert [each.subject for each in memory.records()] == ["p-1", "p-2", "p-3", "p-4", "p-6", "p-7"]
    assert (done.holds_lost, done.restrictions_lost) == ((0, 0) if named else (1, 1))
    first, second = memory.retention.holds()
    assert first.subject == "p-1" and second.subject.startswith("three@example.org" if named else "unknown-")
    for hold in (first, second):
        memory.retention.release(hold.id)
    assert [each.subject for each in memory.records()] == ["p-2", "p-4", "p-6", "p-7"]
    assert memory.verify().ok


def test_what_a_held_erasure_of_format_1_hid_stays_hidden_and_goes_with_it(
    open_memory, real_models, clock, tmp_path
):
    """In that store p-1 was held, erased, and then written about again."""
    unpacked("held-1.zip", tmp_path)
    clock.advance(days=1)
    memory = open_memory(models=real_models, clock=clock)
    assert texts(memory.acting_as("nurse")) == ["Takes warfarin."]
    assert "Written during the hold." in texts(memory)
    memory.retention.release(memory.retention.holds()[0].id)
    assert texts(memory) == ["Takes warfarin."] and memory.verify().ok
