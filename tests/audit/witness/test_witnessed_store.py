"""Could the operator have shown me another history?"""

import shutil
import socket
import struct
import threading
from types import SimpleNamespace

import pytest
from cryptography.hazmat.primitives.asymmetric.mldsa import MLDSA44PrivateKey

from attestmem import IntegrityError, InvalidInput, verify_offline
from attestmem.audit.report import bundle, issue
from attestmem.audit.report.statement import Statement
from attestmem.audit.witness import client
from attestmem.audit.witness.notary import Notary
from attestmem.audit.witness.protocol import Submission
from attestmem.audit.witness.server import listening, server_of
from attestmem.ledger import signing
from attestmem.ledger.proofs.cosignatures import MlDsaWitnessKey, cosignature
from support import commands
from support.servers.serving import until


@pytest.fixture
def site(open_memory, folder, tmp_path, monkeypatch):
    """A closed store, and a running witness that its config.toml names."""
    monkeypatch.setattr(client, "PATIENCE", 60)
    with open_memory() as memory:
        memory.remember("The dose is 5 mg", subject="ada")
    (key := tmp_path / "log.vkey").write_text(commands.run("key", "show", "--store", folder).out)
    home = tmp_path / "witness"
    witness = commands.run("witness", "init", home, "--name", "auditor.example", "--log-key", key).out.strip()
    (witness_file := tmp_path / "witness.vkey").write_text(witness)
    notary, (listener, url) = Notary(home), listening("127.0.0.1", 0)
    with (folder / "config.toml").open("a") as config:
        config.write(f'witnesses = [{{ url = "{url}", key = "{witness}" }}]\n')
    server = server_of(notary)
    (thread := threading.Thread(target=server.run, args=([listener],))).start()

    def verify(report):
        return commands.run("verify", report.folder, "--key", key, "--witness", witness_file)

    yield SimpleNamespace(**locals())
    server.should_exit = True
    thread.join()


@pytest.mark.parametrize("writes", [0, 40])
def test_a_forked_copy_fails_verify_with_a_witness(site, open_memory, folder, tmp_path, writes):
    with open_memory() as memory:
        assert site.verify(memory.audit.report(tmp_path / "before")).code == 0
    fork = open_memory(shutil.copytree(folder, tmp_path / "copy"))
    memory = open_memory()
    memory.remember_many({"text": f"Note {number}", "subject": "ada"} for number in range(10))
    ran = site.verify(memory.audit.report(tmp_path / "true"))
    assert (ran.code, "auditor.example cosigned the checkpoint" in ran.out) == (0, True)

    for number in range(writes):
        fork.remember(f"Another note {number}", subject="ada")
    forked = fork.audit.report(tmp_path / "forked")
    assert verify_offline(forked.folder, key=site.key).ok
    ran = site.verify(forked)
    assert (ran.code, "cosigned another history" in ran.err) == (1, True)
    assert "cosigned another history" in forked.index.read_text()
    assert site.verify(memory.audit.report(tmp_path / "after")).code == 0


def test_checkpoints_are_cosigned_on_a_schedule_and_across_a_rotation(site, open_memory, tmp_path):
    memory = open_memory(checkpoint_seconds=0.05)
    memory.maintenance.rotate_signing_key()
    size = memory.verify().events
    until(lambda: site.notary.state().seen.size >= size)
    assert site.verify(memory.audit.report(tmp_path / "report")).code == 0


def test_a_silent_witness_holds_up_nothing_and_the_report_says_how_far_it_saw(
    site, open_memory, tmp_path, monkeypatch
):
    with open_memory() as memory:
        seen = verify_offline(memory.audit.report(tmp_path / "first").folder, key=site.key).events
    monkeypatch.setattr(client, "PATIENCE", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = {"url": f"http://127.0.0.1:{silent.getsockname()[1]}", "key": site.witness}
        with (
            open_memory(witnesses=[address], checkpoint_seconds=0.01) as memory,
            silent.accept()[0] as waiting,
        ):
            memory.erase(subject="ada")
            report = memory.audit.report(tmp_path / "second")
            memory.close()
            waiting.setblocking(False)
            # The first request is still open, so none of those calls waited for it to time out.
            with pytest.raises(BlockingIOError):
                list(iter(lambda: waiting.recv(65_536), b""))
    size = verify_offline(report.folder, key=site.key).events
    assert f"{seen} of {size}" in report.index.read_text()
    assert "did not answer in time" in site.verify(report).err


def test_a_restore_needs_the_witnesss_consent_and_ends_the_old_history(site, open_memory, folder, tmp_path):
    with open_memory() as memory:
        memory.maintenance.backup(str(tmp_path / "backup"))
        memory.remember("The dose is 6 mg", subject="ada")
        memory.audit.report(tmp_path / "lost")
    old = shutil.copytree(folder, tmp_path / "old")
    origin = commands.run("restore", tmp_path / "backup", "--store", folder, "--yes", "--json").json()[
        "origin"
    ]
    memory = open_memory()
    assert "accept a restore" in site.verify(memory.audit.report(tmp_path / "report")).err
    lost = site.notary.state().origin
    assert commands.run("witness", "accept-restore", site.home, "--origin", origin).code == 0
    ran = site.verify(memory.audit.report(tmp_path / "report"))
    assert (ran.code, "A backup was restored" in ran.out) == (0, True)
    assert site.verify(open_memory(old).audit.report(tmp_path / "old report")).code == 1
    assert commands.run("witness", "accept-restore", site.home, "--origin", lost).code == 2


def test_every_witness_given_must_have_cosigned_and_none_can_be_made_up(site, open_memory, tmp_path):
    memory = open_memory()
    other = str(Notary.create(tmp_path / "other", "other.example", [site.notary.key], None).key)
    report = memory.audit.report(tmp_path / "report")
    with pytest.raises(IntegrityError, match=r"other\.example did not cosign"):
        verify_offline(report.folder, key=site.key, witnesses=[site.witness, other])
    with pytest.raises(InvalidInput, match="witness's key"):
        verify_offline(report.folder, key=site.key, witnesses=[site.key])
    statement = Statement.read(memory.audit.statement())
    claim = statement.witnesses[0].model_copy(update={"key": other})
    with memory._store.reading() as reading:
        note = issue.sign(reading, statement.model_copy(update={"witnesses": (claim,)}))
    (tmp_path / "forged").mkdir()
    with pytest.raises(IntegrityError, match="says of a witness"):
        bundle.write_bundle(tmp_path / "forged", note, memory.audit._lines)


@pytest.mark.parametrize(
    "wrong", [{"url": "ftp://w.example"}, {"url": "https://a:b@w.example"}, {"key": "k"}]
)
def test_a_wrong_setting_is_refused(site, open_memory, wrong):
    with pytest.raises(InvalidInput, match="witnesses"):
        open_memory(witnesses=[{"url": site.url, "key": site.witness} | wrong])


@pytest.mark.parametrize(("status", "said"), [(400, "malformed"), (429, "too often"), (500, "with an error")])
def test_a_refusal_is_not_called_a_time_out(site, open_memory, tmp_path, monkeypatch, status, said):
    monkeypatch.setattr(client, "_post", lambda url, body: (status, ""))
    assert said in site.verify(open_memory().audit.report(tmp_path / "report")).err


def test_a_witness_may_sign_with_ml_dsa(site, open_memory, tmp_path, monkeypatch):
    private = MLDSA44PrivateKey.generate()
    key = MlDsaWitnessKey("pq.example", private.public_key().public_bytes_raw())

    def cosign(url, body):
        seen = signing.claimed(Submission.parse(body).note)
        fields = (
            b"subtree/v1\n",
            b"pq.example",
            1_700_000_000,
            seen.origin.encode(),
            0,
            seen.size,
            seen.root,
        )
        message = struct.pack(f">12s11pQ{len(seen.origin) + 1}pQQ32s", *fields)
        return 200, key.line(struct.pack(">Q", 1_700_000_000) + private.sign(message))

    monkeypatch.setattr(client, "_post", cosign)
    report = open_memory(witnesses=[{"url": site.url, "key": str(key)}]).audit.report(tmp_path / "report")
    site.witness_file.write_text(str(key))
    assert "pq.example cosigned the checkpoint" in site.verify(report).out
    note = (report.folder / "checkpoint.txt").read_text()
    with pytest.raises(IntegrityError, match="does not match"):
        cosignature(note.replace("\n", "\n1", 1), key)
