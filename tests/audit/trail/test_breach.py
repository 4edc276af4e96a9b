"""Whose data did the stolen token touch?"""

import csv
import io
import json
import time
from types import SimpleNamespace

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ed25519

from attestmem import ALL, Denied, InvalidInput, Memory, NotFound, verify_offline
from attestmem.api.operation import OPERATIONS
from attestmem.ledger.events.base import Via
from support import commands
from support.samples import SAMPLES, scene
from support.servers.serving import http_client, served

ALLERGY, FORMULA = "What allergy is known?", "=cmd|calc"


def table(folder, name):
    return [json.loads(line) for line in (folder / f"{name}.jsonl").read_text().splitlines()]


@pytest.fixture
def theft(open_memory, clock):
    """A bot has two tokens. A thief uses one, which is then revoked."""
    memory = open_memory(clock=clock)
    memory.grant("bot", subject=ALL, actions=("read", "write"))
    memory.assign_role("dpo", "privacy_officer")
    allergy = memory.acting_as("bot").remember(
        "Known allergy: penicillin", subject="ada", scope="chart", key="allergy"
    )
    dose = memory.remember("The dose is 5 mg", subject=FORMULA, scope="chart", mentions=["kin"])
    for subject in ("cy", "eve"):
        memory.remember("The refund was 240 EUR", subject=subject, scope="billing")
    stolen, honest = memory.tokens.create("bot"), memory.tokens.create("bot")
    with served(memory) as url:
        with Memory.connect(url, token=honest.token) as bot:
            list(bot.records("cy"))
        with Memory.connect(url, token=stolen.token) as thief:
            thief.recall(ALLERGY, subject="ada")
            list(thief.records("eve"))
            thief.recall(ALLERGY, subject="cy")  # It gets nothing.
            thief.remember("The refund was void", subject="eve", scope="billing")
            clock.advance(hours=1)
            middle = clock()
            lie = thief.remember("Known allergy: none", subject="ada", scope="chart", key="allergy")
            thief.correct(thief.get(dose.id).id, "The dose is 50 mg", expected_version=1)
            with pytest.raises(Denied):
                thief.tokens.list()
        memory.tokens.revoke(stolen.id)
        memory.erase(subject="eve")
        officer = memory.acting_as("dpo")
        yield SimpleNamespace(**locals())


def test_an_officer_learns_whose_data_the_token_touched_and_undoes_what_it_wrote(theft):
    officer, bot = theft.officer, theft.memory.acting_as("bot")
    before = officer.privacy.disclosures("ada")
    found = officer.audit.exposure(token=theft.stolen.id)
    assert (found.subjects, found.erased_subjects, found.mentioned) == ((FORMULA, "ada"), 1, ("kin",))
    assert [(each.id, each.version) for each in found.written] == [(theft.lie.id, 1), (theft.dose.id, 2)]
    assert (found.erased_written, found.reads, found.other_events) == (1, 4, {"CallDenied": 1})
    chart = found.scopes["chart"]
    assert (chart.reads, chart.records_read, chart.versions_written) == (2, 2, 2)
    assert officer.privacy.disclosures("ada") == before

    assert bot.recall(ALLERGY, subject="ada").evidence[0].record.text == "Known allergy: none"
    assert officer.quarantine(found.written, reason="Incident 7") == 2
    assert bot.recall(ALLERGY, subject="ada").evidence[0].record.text == "Known allergy: penicillin"
    (evidence,) = bot.recall("What is the dose?", subject=FORMULA).evidence
    assert (evidence.record.text, evidence.trust) == ("The dose is 5 mg", 1.0)
    assert officer.unquarantine(found.written) == 2
    assert bot.get(theft.dose.id).text == "The dose is 50 mg"
    theft.memory.verify()


def test_exposure_goes_by_token_principal_and_period(theft):
    exposure = theft.officer.audit.exposure
    assert exposure(token=theft.stolen.token) == exposure(token=theft.stolen.id)
    assert exposure(token=theft.honest.id).subjects == ("cy",)
    assert exposure(principal="bot").subjects == (FORMULA, "ada", "cy")
    early = exposure(token=theft.stolen.id, until=theft.middle)
    assert (early.subjects, early.written) == (("ada",), ())
    assert exposure(token=theft.stolen.id, since=theft.middle).erased_subjects == 0
    theft.memory.acting_as("bot").get(theft.dose.id)
    assert exposure(token=theft.honest.id).events_without_token == 1  # That embedded call.
    assert len(list(theft.officer.audit.reads(token=theft.stolen.id))) == 4
    for mistyped in ({"token": "f" * 32}, {"principal": "nobody"}):
        with pytest.raises(NotFound):
            exposure(**mistyped)
    with pytest.raises(InvalidInput, match="a token or a principal"):
        exposure()
    theft.memory.assign_role("auditor", "auditor")
    with pytest.raises(Denied):
        theft.memory.acting_as("auditor").audit.exposure(principal="bot")


def test_the_commands_and_the_report_tell_the_same(theft, folder, tmp_path):
    def run(*words):
        ran = commands.run(*words, "--store", folder, "--as", "dpo")
        assert ran.code == 0, ran.err
        return ran.out

    with http_client(theft.url, theft.stolen.token) as http:
        for _ in range(2):
            assert {http.post("/v1/records", json={}).status_code for _ in range(5)} == {401}
            theft.clock.advance(minutes=1)
    token = ("--token", theft.stolen.id)
    told = run("audit", "exposure", *token)
    assert "It touched 3 people, made 4 reads and wrote 3 versions." in told
    assert "Tries after revocation: 6." in told
    people = csv.DictReader(io.StringIO(run("audit", "exposure", *token, "--csv")))
    assert [row["subject"] for row in people] == [f"'{FORMULA}", "ada", "kin"]
    assert run("quarantine", *token, "--reason", "Incident 7") == "Put 2 versions in quarantine.\n"
    assert run("unquarantine", f"{theft.dose.id}:2") == "Let 1 version out of quarantine.\n"
    assert run("quarantine").startswith(f"{theft.lie.id}:1")
    assert commands.run("unquarantine", theft.lie.id, "--store", folder).code == 2

    report = theft.officer.audit.report(tmp_path / "report")
    assert verify_offline(report.folder, key=report.verifier_key).figures.in_quarantine == 1
    assert (report.folder / "log.jsonl").read_text().count("RevokedTokenUsed") == 2
    stolen = next(row for row in table(report.folder, "tokens") if row["id"] == theft.stolen.id)
    assert (stolen["principal"], stolen["state"], stolen["tries_after_revocation"]) == ("bot", "revoked", 6)
    assert [row["token"] for row in table(report.folder, "corrections")] == [theft.stolen.id]
    assert [row["token"] for row in table(report.folder, "writes")] == [None] * 4 + [theft.stolen.id] * 2
    assert "exposure" in " ".join(row["operation"] for row in table(report.folder, "trail-reads"))
    assert "A revoked token was tried" in report.index.read_text()
    later = theft.officer.audit.report(tmp_path / "later", since=theft.clock())
    assert verify_offline(later.folder, key=later.verifier_key).figures.in_quarantine == 1
    assert [row["id"] for row in table(later.folder, "tokens")] == [theft.honest.id]


def test_every_event_of_a_call_names_its_token(memory):
    token = memory.tokens.create("owner")
    with memory._store.reading() as reading:
        start = reading.ledger.size(reading.connection)
    with served(memory) as url, Memory.connect(url, token=token.token) as owner:
        owner.grant("bot", subject="ada", actions=("read", "write"))
        owner.acting_as("bot").remember("Lives in Graz", subject="ada")
        owner.erase(subject="ada")
    with memory._store.reading() as reading:
        entries = list(reading.ledger.entries(reading.connection, start))
    assert len(entries) > 8
    others = {each.event.operation for each in entries if each.via != Via(token=token.id)}
    assert others <= {"retention.policy", "retention.schedule"}  # The server's own look at its schedule.


def test_an_identity_providers_token_is_known_by_its_issuer_and_id(memory, tmp_path):
    key, issuer = ed25519.Ed25519PrivateKey.generate(), "https://idp.example"
    public = jwt.get_algorithm_by_name("EdDSA").to_jwk(key.public_key(), as_dict=True)
    (tmp_path / "keys.json").write_text(json.dumps({"keys": [public]}))
    claims = {"iss": issuer, "aud": "memory", "sub": "bot", "exp": time.time() + 600}
    bearers = {
        "ada": jwt.encode(claims | {"jti": "j-1"}, key, "EdDSA"),
        "ben": jwt.encode(claims, key, "EdDSA"),
    }
    memory.grant("bot", subject=ALL)
    with served(
        memory, oidc_issuer=issuer, oidc_audience="memory", oidc_keys=str(tmp_path / "keys.json")
    ) as url:
        for subject, bearer in bearers.items():
            memory.remember("Lives in Graz", subject=subject)
            with Memory.connect(url, token=bearer) as bot:
                list(bot.records(subject))
    first, second = memory.audit.reads(principal="bot")
    assert (first.token, first.issuer, second.token[:7]) == ("j-1", issuer, "sha256:")
    assert memory.audit.exposure(token="j-1").subjects == ("ada",)
    assert memory.audit.exposure(token=bearers["ben"]).subjects == ("ben",)
    listed = table(memory.audit.report(tmp_path / "report").folder, "tokens")
    assert {(row["issuer"], row["principal"], row["events"]) for row in listed} == {(issuer, "bot", 1)}


def test_an_officer_may_make_every_call_that_an_auditor_may(memory, tmp_path):
    memory.assign_role("auditor", "auditor")
    memory.assign_role("dpo", "privacy_officer")
    stage, allowed = scene(memory, tmp_path), []

    def may(principal, name, arguments):
        group = memory.acting_as(principal)
        for step in name.split(".")[:-1]:
            group = getattr(group, step)
        try:
            getattr(group, OPERATIONS[name].method.__name__)(**arguments)
        except NotFound:
            pass
        except Denied:
            return False
        return True

    # Each call is made for several roles on one store, so only those that are safe to repeat are tried.
    repeatable = [name for name, each in OPERATIONS.items() if each.repeatable and SAMPLES[name]]
    # Quarantine hides the record that other samples need.
    for name in sorted(repeatable, key=lambda name: "quarantine" in name):
        # That sample would erase the scene, and the role is checked before the id.
        arguments = {"id": "f" * 32} if name == "retention.certificate" else SAMPLES[name](stage)
        if may("auditor", name, arguments):
            allowed.append(name)
            assert may("dpo", name, arguments), name
    assert {"tokens.list", "verify", "audit.register"} <= set(allowed)
