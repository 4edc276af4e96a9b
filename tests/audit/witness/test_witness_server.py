"""The witness alone, driven by a log that can lie."""

import json
import subprocess
import sys
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from hashlib import sha256
from unittest import mock

import httpx
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from attestmem import IntegrityError
from attestmem.audit.witness.notary import Notary, Rejection
from attestmem.audit.witness.protocol import Submission
from attestmem.ledger.proofs import merkle
from attestmem.ledger.proofs.checkpoints import Checkpoint, format_proof, handover_text, verify_proof
from attestmem.ledger.proofs.notes import Signer
from support import commands

ORIGIN = "example.org/log"
SIGNER, STRANGER = Signer(ORIGIN, bytes(32)), Signer(ORIGIN, b"x" * 32)


def request(old, size, branch="", *, signer=SIGNER, origin=ORIGIN, extension=""):
    """Every branch has the same first five leaves."""

    def nodes(level, index):
        if level:
            return merkle.node_hash(nodes(level - 1, 2 * index), nodes(level - 1, 2 * index + 1))
        return merkle.leaf_hash(f"{index}{branch * (index >= 5)}".encode())

    note = signer.sign(Checkpoint(origin, size, merkle.Frontier.of(nodes, size).root()).text() + extension)
    return Submission(old, merkle.consistency_proof(nodes, old, size) if 0 < old <= size else [], note).text()


@pytest.fixture
def notary(tmp_path):
    return Notary.create(tmp_path / "witness", "auditor.example/w", [SIGNER.key], None)


def status(notary, body):
    try:
        notary.add_checkpoint(body)
    except Rejection as rejection:
        return rejection.status
    return 200


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (request(8, 8), 200),
        (request(8, 13), 200),
        (request(8, 13, extension="anything\n"), 200),
        (request(8, 13, origin="example.org/other"), 404),
        (request(8, 13, signer=STRANGER), 403),
        (request(8, 13).replace("\n13\n", "\n14\n"), 403),
        (request(8, 7), 400),
        (request(8, 13).replace("old 8", "old 08"), 400),
        (request(8, 13).replace("\n\n", "\n" + f"{'A' * 43}=\n" * 64 + "\n", 1), 400),
        ("", 400),
        (request(0, 13), 409),
        (request(5, 13, "fork"), 409),
        (request(8, 8, "fork"), 409),
        (request(8, 13, "fork"), 422),
    ],
    ids=lambda value: value if isinstance(value, int) else "",
)
def test_each_request_gets_the_status_of_the_specification(notary, body, expected):
    notary.add_checkpoint(request(0, 8))
    assert status(notary, body) == expected
    assert expected == 200 or notary.state().seen.size == 8


def test_a_first_checkpoint_comes_with_no_proof(notary):
    assert status(notary, request(3, 8).replace("old 3", "old 0")) == 422
    assert status(notary, request(0, 0)) == 200


def test_of_branches_that_race_only_one_is_cosigned(notary, tmp_path):
    notary.add_checkpoint(request(0, 5))
    bodies = [request(5, 6 + number, f"branch {number}") for number in range(12)]
    with ThreadPoolExecutor(12) as pool:
        found = list(pool.map(lambda body: status(Notary(tmp_path / "witness"), body), bodies))
    assert sorted(found) == [200] + [409] * 11


def test_nothing_is_signed_that_was_not_saved(notary):
    with (
        mock.patch("os.fsync", side_effect=OSError),
        mock.patch.object(notary._cosigner, "cosign") as cosign,
        pytest.raises(OSError),
    ):
        notary.add_checkpoint(request(0, 8))
    assert not cosign.called


def test_a_witness_that_lost_its_state_does_not_start_afresh(notary, tmp_path):
    (tmp_path / "witness" / "state.json").unlink()
    with pytest.raises(IntegrityError, match="no longer knows"):
        notary.add_checkpoint(request(0, 8, "fork"))


def test_only_the_logs_key_can_hand_over_and_the_history_stays_one(notary):
    notary.add_checkpoint(request(0, 8))
    with pytest.raises(Rejection):
        notary.add_handover(STRANGER.sign(handover_text(STRANGER.key)))
    notary.add_handover(SIGNER.sign(handover_text(STRANGER.key)))
    assert [status(notary, request(8, 9, branch, signer=STRANGER)) for branch in ("fork", "")] == [422, 200]


@contextmanager
def process(folder):
    words = [sys.executable, "-m", "attestmem", "witness", "serve", folder, "--port", "0", "--json"]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as server:
        try:
            with httpx.Client(base_url=json.loads(server.stdout.readline())["url"], trust_env=False) as http:
                yield server, lambda body: http.post("/add-checkpoint", content=body, timeout=60)
        finally:
            server.kill()


def test_the_command_cosigns_as_specified_and_remembers_through_a_kill(tmp_path):
    (tmp_path / "log.vkey").write_text(f"{SIGNER.key}\r\n", encoding="utf-16")
    init = ("witness", "init", tmp_path / "w", "--name", "w.example", "--log-key", tmp_path / "log.vkey")
    name, key_id, material = commands.run(*init).out.strip().split("+", 2)
    assert commands.run(*init).code == 2
    key = b64decode(material)
    assert (key[0], key_id) == (4, sha256(b"w.example\n" + key).hexdigest()[:8])
    with process(tmp_path / "w") as (_, post):
        dash, signer, signed = post(body := request(0, 8)).text.split()
    signed = b64decode(signed)
    assert (dash, signer, signed[:4].hex()) == ("—", name, key_id)
    text = body.split("\n\n")[1]
    message = f"cosignature/v1\ntime {int.from_bytes(signed[4:12])}\n{text}\n"
    Ed25519PublicKey.from_public_bytes(key[1:]).verify(signed[12:], message.encode())
    with process(tmp_path / "w") as (server, post):
        reply = post(request(0, 9, "fork"))
        assert (reply.status_code, reply.headers["content-type"], reply.text) == (
            409,
            "text/x.tlog.size",
            "8\n",
        )
        assert [post(body).status_code for body in (b"\xff", b"x" * 70_000)] == [400, 413]
        server.terminate()
        assert server.wait(60) == 0


def test_a_proofs_extra_line_is_passed_over():
    note = SIGNER.sign(Checkpoint(ORIGIN, 1, merkle.leaf_hash(b"leaf")).text())
    proof = format_proof(0, [], note).replace("index", "extra YWdlLXYx\nindex")
    assert verify_proof(b"leaf", proof, [SIGNER.key])[0] == 0
    with pytest.raises(IntegrityError):
        verify_proof(b"leaf", proof.replace("index", "extra YWdl\nindex"), [SIGNER.key])
