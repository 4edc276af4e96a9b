"""One server on many stores: who gets which, when they are open, and what one can do to another."""

import json
import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ed25519

from attestmem import Denied, InvalidInput, Memory, ServiceUnavailable
from attestmem.retention.expiry.policy import Policy
from attestmem.tenants import routing
from support import bytescan
from support.commands import run
from support.servers.serving import http_client, until
from support.servers.tenants import created, hosting, is_open
from support.standin import StandInModels

REFUND, ALLERGY = "Refunded the April invoice", "Allergic to penicillin"


def texts(memory):
    return [each.text for each in memory.records()]


def refusal(url, token):
    with http_client(url, token) as http:
        reply = http.post("/v1/recall", json={"query": REFUND})
    return reply.status_code, reply.text, {k: v for k, v in reply.headers.items() if k != "date"}


def answers(memory):
    try:
        return memory.verify().ok
    except (ServiceUnavailable, Denied):
        return False


def test_the_same_patient_number_in_two_clinics_is_two_people(root, tokens):
    with (
        hosting(root) as server,
        server.connect(tokens["north"]) as north,
        server.connect(tokens["south"]) as south,
    ):
        north.remember(REFUND, subject="1001")
        south.remember(ALLERGY, subject="1001")
        north.assign_role("officer", "privacy_officer")
        with server.connect(south.tokens.create("officer").token) as namesake, pytest.raises(Denied):
            namesake.erase(subject="1001")
        with server.connect(north.tokens.create("officer").token) as officer:
            certificate = officer.erase(subject="1001")
        assert (certificate.records_erased, texts(north), texts(south)) == (1, [], [ALLERGY])
        assert certificate.verifier_key == north.verify().verifier_key != south.verify().verifier_key


def test_a_wrong_token_is_told_the_same_whatever_tenants_there_are_and_opens_none(root, tmp_path):
    (tmp_path / "none").mkdir()
    with hosting(tmp_path / "none") as server:
        expected = refusal(server.url, "amt_wrong")
    token = created(root, "north")
    revoked = run("token", "create", "bot", "--store", root / "north").out.strip()
    run("token", "revoke", revoked, "--store", root / "north")
    with hosting(root) as server:
        until(lambda: server._upkeep_due and not server._jobs and not is_open(root / "north"))
        for wrong in ("amt_wrong", "north", token[:-1], f"amt_north_{token[4:]}", "a.b.c"):
            assert refusal(server.url, wrong) == expected
        assert not is_open(root / "north")
        assert refusal(server.url, revoked) == expected
        run("tenant", "suspend", "north", "--tenants", root)
        assert refusal(server.url, revoked) == expected
        assert refusal(server.url, token)[0] == 503
    assert expected[0] == 401


def test_new_tenants_and_tokens_work_at_once_and_commands_reach_a_store_open_or_closed(root, tokens):
    store = ("--store", root / "east")
    with hosting(root) as server, server.connect(created(root, "east")) as east:
        east.remember(REFUND, subject="a")
        assert is_open(root / "east")
        for state in ("open", "closed"):
            issued = run("token", "create", "owner", *store, "--json").json()
            with server.connect(issued["token"]) as again:
                assert texts(again) == [REFUND], state
                assert run("token", "revoke", issued["id"], *store).code == 0
                assert not answers(again)
            for command in ("suspend", "resume"):
                assert run("tenant", command, "east", "--tenants", root).code == 0
                assert not is_open(root / "east")
    listed = run("tenant", "list", "--tenants", root, "--json").json()
    assert [(each["name"], each["state"]) for each in listed] == [(n, "active") for n in ("east", *tokens)]


def test_a_store_that_is_moved_in_keeps_its_tokens_and_a_copy_of_it_is_served_to_no_one(root, tokens, folder):
    with Memory.open(folder, models=StandInModels()) as memory:
        memory.remember(REFUND, subject="a")
        token = memory.tokens.create("owner").token
    shutil.copytree(folder, root / ".copy")
    with hosting(root) as server, server.connect(token) as moved:
        assert not answers(moved)
        folder.rename(root / "west")
        assert moved.recall(REFUND).answerable
        (root / ".copy").rename(root / "twin")
        until(lambda: not answers(moved))


def test_a_store_that_is_half_copied_in_is_not_taken_for_a_new_one(root, caplog):
    (root / "north").mkdir(parents=True)
    (root / "north" / "config.toml").touch()
    with hosting(root):
        until(lambda: "its keys or its ledger are missing" in caplog.text)
    assert {path.name for path in (root / "north").iterdir()} == {"config.toml", "locks"}


def test_a_store_closes_when_idle_or_surplus_but_never_under_a_call(root, tokens, stall):
    verify = stall("verify")
    with (
        hosting(root, max_open_tenants=1, tenant_idle_seconds=0.5) as server,
        server.connect(tokens["north"]) as north,
        server.connect(tokens["south"]) as south,
        ThreadPoolExecutor() as pool,
    ):
        running = pool.submit(north.verify)
        until(lambda: verify.begun)
        south.remember(ALLERGY, subject="a")
        until(lambda: not is_open(root / "south"))
        time.sleep(0.6)
        assert is_open(root / "north")
        verify.release.set()
        assert running.result().ok
        until(lambda: not is_open(root / "north"))
        assert south.recall(ALLERGY).answerable


def test_only_the_operator_can_have_a_backup_written(root, tokens, tmp_path):
    with hosting(root) as server, server.connect(tokens["north"]) as north:
        with pytest.raises(Denied, match="folder on the server"):
            north.maintenance.backup(root / "south" / "suspended")
        assert run("backup", "--out", tmp_path / "backup", "--store", root / "north").code == 0


def test_a_closed_tenant_is_swept(root, clock):
    with Memory.open(root / "north", models=StandInModels(), clock=clock) as memory:
        memory.retention.set_policy(Policy.model_validate({"scopes": {"chat": {"max_age": "1 day"}}}))
        memory.remember(REFUND, subject="a", scope="chat")
        keys = bytescan.traces(memory, root / "north", "nobody", [REFUND]).keys
    with hosting(root, clock=clock, tenant_upkeep_seconds=0.3) as server:
        until(lambda: server._upkeep_due and not server._jobs)
        assert set(bytescan.slots(root / "north").values()) & keys
        clock.now += timedelta(days=2)
        until(lambda: not set(bytescan.slots(root / "north").values()) & keys)


def test_a_busy_tenant_takes_no_thread_place_or_rate_from_another(root, tokens, stall):
    recall = stall("recall")
    limits = {"read_workers": 1, "max_waiting": 0, "rate_per_second": 0.01, "rate_burst": 2}
    with (
        hosting(root, **limits) as server,
        server.connect(tokens["south"]) as south,
        ThreadPoolExecutor() as pool,
    ):
        running = pool.submit(refusal, server.url, tokens["north"])
        until(lambda: recall.begun)
        turned_away = [refusal(server.url, tokens["north"])[0] for _ in range(2)]
        others = texts(south)
        recall.release.set()
        assert (turned_away, others, running.result()[0]) == ([503, 429], [], 200)


@pytest.mark.parametrize("file", ["keys/root.key", "config.toml", "ledger.db"])
def test_a_damaged_tenant_stops_no_other_and_is_served_again_once_mended(root, tokens, file, caplog):
    path = root / "north" / file
    with hosting(root) as server, server.connect(tokens["south"]) as south:
        until(lambda: len(server._upkeep_due) == 2 and not server._jobs and not is_open(root / "north"))
        whole = path.read_bytes()
        path.write_bytes(b"damaged" * 100)
        status, body, _ = refusal(server.url, tokens["north"])
        assert (status, json.loads(body)["outcome"], str(root) in body) == (503, "unavailable", False)
        assert "the tenant north cannot be opened" in caplog.text
        with http_client(server.url) as http:
            assert answers(south) and http.get("/readyz").is_success
        path.write_bytes(whole)
        until(lambda: refusal(server.url, tokens["north"])[0] == 200)


def test_a_locked_tenant_holds_up_no_other(root, tokens, monkeypatch):
    monkeypatch.setattr(routing, "PATIENCE", 1.0)
    with (
        Memory.open(root / "south", models=StandInModels()),
        closing(sqlite3.connect(root / "north" / "ledger.db", isolation_level=None)) as other,
    ):
        other.executescript("PRAGMA locking_mode=EXCLUSIVE; BEGIN EXCLUSIVE")
        with hosting(root) as server, ThreadPoolExecutor() as pool:
            waiting = pool.submit(refusal, server.url, tokens["south"])
            with server.connect(created(root, "east")) as east:
                until(lambda: answers(east))
            assert not waiting.done()
            other.close()
            assert waiting.result()[0] == 503


def test_a_claim_of_the_identity_provider_decides_the_tenant(root, tokens):
    key = ed25519.Ed25519PrivateKey.generate()
    public = jwt.get_algorithm_by_name("EdDSA").to_jwk(key.public_key(), as_dict=True)
    (root / "keys.json").write_text(json.dumps({"keys": [public]}))
    provider = '[service]\noidc_issuer = "idp"\noidc_audience = "memory"\noidc_keys = "keys.json"\n'

    def signed(**claims):
        return jwt.encode({"iss": "idp", "aud": "memory", "sub": "bot", "exp": 2**33, **claims}, key, "EdDSA")

    (root / "config.toml").write_text(provider)
    with pytest.raises(InvalidInput, match="oidc_tenant_claim"), hosting(root):
        pass
    (root / "config.toml").write_text(provider + 'oidc_tenant_claim = "clinic"\n')
    with hosting(root) as server, server.connect(tokens["north"]) as north:
        north.remember(REFUND, subject="a")
        north.grant("bot", subject="a")
        for clinic, seen in (("north", [REFUND]), ("south", [])):
            with server.connect(signed(clinic=clinic)) as bot:
                assert texts(bot) == seen
        assert [north.tokens.identify(signed(clinic=each)) for each in tokens] == ["bot", None]
        for clinic in (None, "west", "North", "../tenants/north", "north/", "_server", ["north"], ""):
            assert refusal(server.url, signed(clinic=clinic)) == refusal(server.url, "amt_wrong")
