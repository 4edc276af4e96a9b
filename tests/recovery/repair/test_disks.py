"""Full disks, failed commits, copies of a store, and what other systems need."""

import errno
import fcntl
import os
import shutil
import subprocess
import sys

import pytest
from simulator.disk import Disk

from attestmem import DiskFull, Erased, ErasureIncomplete, ServiceUnavailable, StoreError, restore
from attestmem.ledger.files import durable
from support.standin import StandInModels


@pytest.mark.parametrize("lacking", ["f_bavail", "f_favail"])
def test_an_erasure_waits_for_room_and_the_store_stays_up(used, open_memory, monkeypatch, lacking):
    def statvfs(_):
        left = {"f_bavail": 10**6, "f_favail": 10**6, lacking: 50}
        return os.statvfs_result((4096, 4096, 10**7, 0, left["f_bavail"], 10**7, 0, left["f_favail"], 0, 255))

    used.remember("Fears needles", subject="Cy")
    with monkeypatch.context() as patch:
        patch.setattr(os, "statvfs", statvfs)
        with pytest.raises(ErasureIncomplete, match=r"the volume /.*out of space or inodes"):
            used.erase(subject="Ann")
        used.close()
        memory = open_memory()
        assert [each.subject for each in memory.records()] == ["Cy"]
        assert memory.recall("Fears needles", subject="Cy").retryable
    assert memory._runtime.eraser.finish() == 1


def test_a_backup_and_a_restore_name_the_full_volume(used, folder, tmp_path):
    used.maintenance.backup(tmp_path / "backup")
    disk = Disk(folder)

    def at_each_step(call, steps):
        for step in steps:
            disk.heal()
            disk.arm("full", step)
            with disk.installed(), pytest.raises(DiskFull, match="the volume /"):
                call(step)

    at_each_step(lambda step: used.maintenance.backup(tmp_path / f"full{step}"), range(0, 14, 3))
    used.close()
    at_each_step(
        lambda _: restore(folder, tmp_path / "backup", replace=True, models=StandInModels()), range(0, 30, 7)
    )


def test_an_erasure_whose_first_commit_fails_leaves_no_tombstone(used, open_memory, monkeypatch):
    def fail():
        raise OSError(errno.EIO, "failed")

    record = next(used.records("Ann"))
    with monkeypatch.context() as patch, pytest.raises(ServiceUnavailable):
        patch.setattr(used._store.ledger.database, "_before_commit", fail)
        used.erase(subject="Ann")
    used.remember("Is new", subject="Cy", ref="new")
    used.erase(subject="Cy")
    used.close()
    memory = open_memory()
    assert memory.audit.recall(memory.recall("Which bank?", subject="Ann").receipt).cause == "below_threshold"
    assert memory.get(record.id) == record and memory.verify().ok
    with pytest.raises(Erased):
        memory.remember("Is new", subject="Cy", ref="new")


def test_a_key_that_already_reads_as_zeros_is_flushed(used, folder, monkeypatch):
    vault, flushed = used._store.ledger.vault, []
    slot = vault.create_key()
    vault.destroy([slot])
    monkeypatch.setattr(durable, "flush", lambda descriptor: flushed.append(os.fstat(descriptor).st_ino))
    vault.copy_in(vault.folder).destroy([slot])
    assert vault.files([slot])[0].stat().st_ino in flushed


def test_expired_tombstones_give_their_room_back_and_lookups_read_nothing(
    open_memory, folder, clock, monkeypatch
):
    memory, sizes = open_memory(clock=clock), []
    memory.retention.set_policy({"tombstones": {"max_age": "1 day"}})
    for number in range(3):
        memory.remember("A note", subject=f"s{number}", ref="note")
        clock.advance(days=2)
        memory.retention.sweep()
        memory.erase(subject=f"s{number}")
        sizes.append([file.stat().st_size for file in (folder / "anchor" / "tombstones").iterdir()])
    assert sizes[0] == sizes[1] == sizes[2]
    memory.remember("Another", subject="t", ref="first")
    monkeypatch.setattr(memory._store.ledger.anchor.tombstones, "_counted", None)
    memory.remember("Yet another", subject="t", ref="second")


@pytest.mark.parametrize("shared", ["anchor_dir", "keys_dir"])
def test_a_copy_that_shares_a_folder_is_refused_and_a_moved_store_is_not(
    open_memory, folder, tmp_path, shared
):
    outside = {shared: tmp_path / "outside"}
    with open_memory(**outside) as memory:
        memory.remember("Allergic to latex", subject="Ann")
        memory.maintenance.backup(tmp_path / "backup")
    shutil.copytree(folder, tmp_path / "copy", ignore=shutil.ignore_patterns("index"))
    with pytest.raises(StoreError, match="belongs to another ledger"):
        open_memory(tmp_path / "copy", **outside)
    with pytest.raises(StoreError, match="belongs to another ledger"):
        restore(tmp_path / "copy", tmp_path / "backup", **outside)
    folder.rename(tmp_path / "moved")
    open_memory().close()  # Another store in the old place is no claim.
    assert open_memory(tmp_path / "moved", **outside).verify().ok


def test_a_whole_copy_opens_but_not_on_the_folders_of_the_original(used, open_memory, folder, tmp_path):
    used.close()
    shutil.copytree(folder, tmp_path / "copy", ignore=shutil.ignore_patterns("index"))
    with pytest.raises(StoreError, match="belongs to another ledger"):
        open_memory(tmp_path / "copy", keys_dir=folder / "keys")
    assert open_memory(tmp_path / "copy").erase(subject="Ann").records_erased == 2
    assert len(list(open_memory().records("Ann"))) == 2


def test_macos_is_asked_for_a_full_flush(used, monkeypatch):
    asked = []
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda _, command: asked.append(command))
    used.remember("Fears needles", subject="Ann")
    with used._store.reading() as reading:
        assert reading.connection.exec_driver_sql("PRAGMA fullfsync").scalar() == 1
    assert 51 in asked


def test_a_system_without_fcntl_is_told_why(tmp_path):
    program = "import sys; sys.modules['fcntl'] = None; import attestmem; attestmem.Memory.open('store')"
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert "StoreError" in done.stderr and "On Windows" in done.stderr
