"""Another maker's witness: litewitness, from filippo.io/torchwood."""

import os
import re
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from attestmem import IntegrityError, verify_offline
from attestmem.audit.witness import client
from support import commands
from support.servers import peers
from support.servers.serving import free_port


@pytest.fixture
def witness(tmp_path, monkeypatch, open_memory):
    """It follows the test's store, which is closed."""
    monkeypatch.setattr(client, "PATIENCE", 60)
    programs, port = peers.litewitness(), free_port()
    here = {"cwd": tmp_path, "env": {**os.environ, "SSH_AUTH_SOCK": "agent"}}

    def run(*command):
        return subprocess.run(command, check=True, capture_output=True, text=True, **here).stdout

    def trust(key, *, new_log=True):
        origin = ["-origin", key.partition("+")[0]]
        if new_log:
            run(programs / "witnessctl", "add-log", *origin)
        run(programs / "witnessctl", "add-key", *origin, "-key", key)

    with open_memory() as memory:
        memory.remember("The dose is 5 mg", subject="ada")
        trust(log_key := memory.maintenance.verifier_keys().current)
    run("ssh-keygen", "-t", "ed25519", "-N", "", "-f", "key")
    with peers.started(["ssh-agent", "-D", "-a", "agent"], tmp_path / "agent", **here):
        run("ssh-add", "key")
        options = ["-name", "other.example/w", "-ssh-agent", "agent", "-listen", f"127.0.0.1:{port}"]
        command = [programs / "litewitness", *options, "-key", run("ssh-keygen", "-lf", "key").split()[1]]
        with (tmp_path / "log").open("w") as log, peers.started(command, port, stderr=log, **here):
            key = re.search(r'vkey="?([^"\s]+)', (tmp_path / "log").read_text())[1]

            def cosigns(memory):
                folder = memory.audit.report(tmp_path / "report").folder
                return verify_offline(folder, key=log_key, witnesses=[key]).ok

            named = [{"url": f"http://127.0.0.1:{port}", "key": key}]
            yield SimpleNamespace(named=named, cosigns=cosigns, trust=trust)


def test_it_cosigns_a_growing_log_and_not_a_fork(witness, open_memory, folder, tmp_path):
    fork = open_memory(shutil.copytree(folder, tmp_path / "fork"), witnesses=witness.named)
    memory = open_memory(witnesses=witness.named)
    for number in range(3):
        memory.remember(f"Note {number}", subject="ada")
        assert witness.cosigns(memory)
    fork.remember_many({"text": f"Another note {number}", "subject": "ada"} for number in range(40))
    with pytest.raises(IntegrityError, match="another history"):
        witness.cosigns(fork)


def test_it_follows_a_rotation_once_it_is_given_the_new_key(witness, open_memory):
    memory = open_memory(witnesses=witness.named)
    key = memory.maintenance.rotate_signing_key().current
    with pytest.raises(IntegrityError, match="does not trust"):
        witness.cosigns(memory)
    witness.trust(key, new_log=False)
    assert witness.cosigns(memory)


def test_it_follows_a_restore_with_a_key_that_is_named_after_the_new_origin(
    witness, open_memory, folder, tmp_path, caplog
):
    with open_memory() as memory:
        memory.maintenance.backup(str(tmp_path / "backup"))
    origin = commands.run("restore", tmp_path / "backup", "--store", folder, "--yes", "--json").json()[
        "origin"
    ]
    memory = open_memory(witnesses=witness.named)
    with pytest.raises(IntegrityError, match="did not cosign"):
        witness.cosigns(memory)
    witness.trust(re.search(rf"The log's key is ({origin}\+\S+)", caplog.text)[1])
    assert witness.cosigns(memory)
