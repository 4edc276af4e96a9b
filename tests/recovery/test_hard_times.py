"""Closing and erasing go on with a full disk or a doubted clock, and a killed server is cleared up after."""

import errno
import subprocess
import sys
import tempfile

import pytest

from attestmem import ClockError, Erased, restore
from attestmem.ledger.files.anchor import Anchor
from support.servers.serving import served
from support.standin import StandInModels


def test_a_revocation_that_took_effect_does_not_raise_and_reaches_the_anchor_later(
    memory, open_memory, folder, tmp_path, monkeypatch
):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    grant = memory.grant("clerk", subject="Ann")
    memory.maintenance.backup(tmp_path / "backup")
    with monkeypatch.context() as patch:
        patch.setattr(Anchor, "advance", full)
        memory.revoke(grant.id)
        assert memory.grants() == []
        assert any("anchor is behind" in each and "out of space" in each for each in memory.status().notices)
    assert not any("anchor" in each for each in memory.status().notices)
    memory.close()
    (folder / "ledger.db").unlink()
    restore(folder, tmp_path / "backup", models=StandInModels())
    assert open_memory().grants() == []


def test_an_erasure_on_request_goes_ahead_after_400_idle_days(open_memory, clock):
    with open_memory(clock=clock, max_idle_days=400) as memory:
        memory.remember_many(
            {"text": "Allergic to latex", "subject": each, "ref": "latex"} for each in ("Ann", "Bob")
        )
    clock.advance(days=500)
    memory = open_memory(clock=clock, max_idle_days=400)
    assert memory.erase(subject="Ann").records_erased == 1
    request = memory.privacy.receive("erasure", subject="Bob")
    assert memory.privacy.fulfil(request.id).state == "completed"
    with pytest.raises(ClockError):
        memory.retention.sweep()
    memory.confirm_time(clock.now)
    assert list(memory.records()) == [] and memory.verify().ok
    with pytest.raises(Erased):
        memory.remember("Allergic to latex", subject="Ann", ref="latex")


def test_a_server_removes_the_console_folder_of_a_killed_one_and_of_no_other(memory, tmp_path, monkeypatch):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    monkeypatch.setenv("TMPDIR", str(temporary))
    program = (
        "from attestmem.service.console_folder import console_folder\n"
        "with console_folder() as folder: print(folder, flush=True); input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as other:
        theirs = other.stdout.readline().strip()
        with served(memory, console=True):
            pass
        other.kill()
    assert list(map(str, temporary.iterdir())) == [theirs]
    with served(memory, console=True):
        pass
    assert list(temporary.iterdir()) == []
