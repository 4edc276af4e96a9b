import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from support.commands import run


@pytest.fixture
def store(open_memory, folder):
    memory = open_memory()
    memory.remember("The door code is 4411", subject="office")
    memory.assign_role("ana", "auditor")
    for name in ("first", "second\x1b[2J"):
        memory.acting_as(name).recall("What is the door code?", subject="office")
    memory.close()
    return ("--store", folder)


def test_an_auditor_goes_from_the_trail_to_a_verdict(store, tmp_path):
    ana, key, out = (*store, "--as", "ana"), tmp_path / "store.vkey", tmp_path / "out"
    key.write_text(run("key", "show", *store).out)
    listed = run("audit", "list", "--cause", "not_permitted", *ana).out.splitlines()
    assert [line.split()[-1] for line in listed] == ["first", "second\\x1b[2J"]
    receipt = run("audit", "list", "--limit", 1, "--json", *ana).json()["receipt"]
    assert receipt in listed[1]
    assert "True cause: not permitted." in run("audit", "explain", receipt, *ana).out
    assert run("report", "--out", out, *ana).out == f"{out / 'index.html'}\n"
    verified = run("verify", out, "--key", key, "--since", out / "checkpoint.txt", "--json").json()
    assert (verified["figures"]["causes"]["not_permitted"], verified["warnings"]) == (2, [])
    assert "The key came with the bundle" in run("verify", out, "--key", out / "key.vkey").out
    assert run("proof", 2, "--out", tmp_path / "proof", *ana).code == 0
    assert {path.name for path in (tmp_path / "proof").iterdir()} == {"leaf", "proof.tlog-proof", "key.vkey"}
    assert "The proof is verified" in run("verify", tmp_path / "proof", "--key", key).out
    (out / "reads.csv").write_text((out / "reads.csv").read_text().replace("not_permitted", "nothing_stored"))
    failed = run("verify", out, "--key", key, "--json")
    assert (failed.code, json.loads(failed.out)["ok"]) == (1, False)
    assert "reads.csv was changed" in failed.err


def test_each_mistake_gets_its_exit_code_and_a_cause(store, tmp_path):
    out = ("--out", tmp_path / "out")
    for arguments, code, problem in [
        (("verify", tmp_path), 2, "give --key"),
        (("verify", "--key", "some.vkey"), 2, "need a bundle"),
        (("proof", 999, *out), 2, "the log has positions 0 to"),
        (("report", *out, "--since", "March"), 2, "ISO 8601"),
        (("audit", "list", "--cause", "gone"), 2, "not_permitted"),
        (("audit", "explain", "nonsense"), 1, "no such receipt"),
        (("report", *out, "--as", "first"), 1, "role of owner or auditor"),
    ]:
        ran = run(*arguments, *store)
        assert (ran.code, ran.out) == (code, "")
        assert problem in ran.err
    assert not (tmp_path / "out").exists()


def test_an_altered_store_fails_at_its_first_bad_position_and_gives_no_report(store, folder, tmp_path):
    assert "The log is intact" in run("verify", *store).out
    with closing(sqlite3.connect(folder / "ledger.db")) as database, database:
        for (trigger,) in database.execute(
            "select name from sqlite_master where type = 'trigger'"
        ).fetchall():
            database.execute(f"drop trigger {trigger}")
        database.execute(
            "update bodies set sealed = zeroblob(99) where position in (3, 5) and name = 'facts'"
        )
    failed = run("verify", *store)
    assert failed.code == 1
    assert "failed at position 3" in failed.err
    assert run("report", "--out", tmp_path / "out", *store).code == 1
    assert not (tmp_path / "out").exists()


def test_verifying_mentions_a_restore(store, tmp_path):
    assert run("backup", "--out", tmp_path / "backup", *store).code == 0
    assert run("restore", tmp_path / "backup", "--yes", *store).code == 0
    assert "A backup was restored at position" in run("verify", *store).out


def test_a_bundle_verifies_in_another_process_with_no_store_or_model(clinic, bundle, tmp_path):
    program = (
        "import atexit, sys; from attestmem.cli import main;"
        "atexit.register(lambda: print({'attestmem.runtime', 'onnxruntime', 'httpx'} & set(sys.modules)));"
        "main()"
    )
    elsewhere = {"HOME": str(tmp_path), "TZ": "Asia/Tokyo", "LC_ALL": "C", "PYTHONHASHSEED": "7"}
    command = [sys.executable, "-c", program, "verify", bundle, "--key", clinic.key]
    ran = subprocess.run(command, cwd=tmp_path, env=elsewhere, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert ran.stdout.startswith("The bundle is verified")
    assert ran.stdout.endswith("set()\n")
    assert list(tmp_path.iterdir()) == [bundle]
