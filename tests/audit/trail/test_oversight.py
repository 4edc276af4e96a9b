"""Which nurse, for what, and who overrode it? And whose system is this?"""

import json

import pytest

from attestmem import ALL, Denied, IntegrityError, InvalidInput, verify_offline
from attestmem.audit.report import bundle, issue
from attestmem.audit.report.statement import Statement
from attestmem.records.processing_register import CardField
from support import bytescan, commands
from support.probes import Transcript
from support.servers.serving import connected, served
from support.standin import StandInModels
from support.worlds import CALLER, FACTS, SUBJECTS, two_worlds

DOSE, NURSE = "What is the dose?", "Zoë <b>O'Neil</b>"
REGISTER = """
[controller]
name = "Riverside Clinic"
data_protection_officer = "dpo@riverside.example"

[scopes.chart]
label = "Patient chart"
purposes = ["Treatment"]
legal_basis = "GDPR Art. 9(2)(h)"
recipients = ["Ward staff", "Insurers"]

[system_card]
""" + "".join(f'{field} = "As the clinic says: {field}"\n' for field in CardField.__args__)


def table(report, name):
    return [json.loads(line) for line in (report.folder / f"{name}.jsonl").read_text().splitlines()]


@pytest.fixture
def ward(memory):
    memory.grant("backend", subject=ALL, actions=("read", "write"), purpose="Care")
    for subject in ("Ada Brandt", "Ben Okafor"):
        memory.remember("The dose is 5 mg", subject=subject, scope="chart")
    return memory


@pytest.mark.parametrize("kind", ["blocking", "async"])
def test_a_backend_states_the_nurse_and_the_purpose_and_reports_her_override(ward, kind, tmp_path):
    with served(ward) as url, connected(kind, url, ward.tokens.create("backend").token) as backend:
        nurse = backend.acting_for(user=NURSE, purpose="Night round")
        found = nurse.recall(DOSE, subject="Ada Brandt", reference="ticket-7")
        nurse.override(found.receipt, "outdated")
        plain = backend.recall(DOSE, subject="Ben Okafor")
        assert backend.check_citations(plain.receipt, [plain.evidence[0].record.id]).supported
        assert not nurse.check_citations(found.receipt, ["f" * 32]).supported
    (entry,) = ward.audit.reads(user=NURSE)
    assert (entry.receipt, entry.purposes, entry.reference) == (
        found.receipt,
        ("Night round", "Care"),
        "ticket-7",
    )
    assert list(ward.audit.reads(reference="ticket-7")) == [entry]
    assert f'acted for "{NURSE}"' in ward.audit.explain(found.receipt).text
    assert ward.audit.recall(plain.receipt).user is None
    (disclosure,) = ward.privacy.disclosures("Ada Brandt")
    assert (disclosure.recipient, disclosure.user) == ("backend", NURSE)

    report = ward.audit.report(tmp_path / "report")
    counted = verify_offline(report.folder, key=report.verifier_key).figures.oversight
    assert dict(counted) == {"answers": 2, "overridden": 1, "citation_checks": 2, "failed_citation_checks": 1}
    override = table(report, "oversight")[0]
    assert (override["user"], override["purpose"], override["ground"]) == (NURSE, "Night round", "outdated")
    page = report.index.read_text()
    assert "1 of 2 (50.0%)" in page
    assert "Zoë &lt;b&gt;" in page


def test_stating_grants_nothing_and_an_auditor_is_given_no_free_text(ward):
    assert ward.acting_as("stranger", user="backend", purpose="Care").recall(DOSE).cause == "nothing_stored"
    with pytest.raises(Denied):
        ward.acting_as("stranger").acting_for(user="owner").tokens.list()
    with pytest.raises(InvalidInput, match="purpose"):
        ward.acting_for(purpose="x" * 257)
    own = ward.acting_as("backend", user="Ada Brandt", purpose="Her own look")
    receipt = own.recall(DOSE, subject="Ada Brandt", reference="ticket-7").receipt
    ward.assign_role("auditor", "auditor")
    audit = ward.acting_as("auditor").audit
    assert not any(text in audit.explain(receipt).text for text in ("Ada", "own look", "ticket"))
    assert [(each.receipt, each.reference) for each in audit.reads(reference="ticket-7")] == [(receipt, None)]
    assert not list(audit.reads(reference="ticket"))


def test_stating_and_overriding_do_not_tell_the_worlds_apart(tmp_path):
    def told(world):
        nurse = world.memory.acting_as(CALLER, user="nurse-7", purpose="Night round")
        ask = Transcript(world, lambda name, **arguments: getattr(nurse, name)(**arguments))
        for subject in SUBJECTS:
            ask("recall", query=FACTS["dose"][1], subject=subject)
            ask("override", receipt=nurse.recall(FACTS["dose"][1], subject=subject).receipt)
        ask("override", receipt=world.memory.recall(FACTS["dose"][1], subject="dan").receipt)
        ask("quarantine", written=[{"id": world.ids[world.hidden["another subject"][0]], "version": 1}])
        return ask.lines()

    with two_worlds(tmp_path, 0, StandInModels(), size=10) as (bare, crowded):
        assert told(bare) == told(crowded)


def test_a_report_leaves_out_a_user_or_a_purpose_that_names_a_subject(ward, tmp_path):
    ward.erase(subject="Ben Okafor")
    ward.people.register("Ada Brandt", names=["Frau Lind"])
    for purpose in ("Call from ada brandt", "Letter to Frau Lind", "Complaint of Ben Okafor"):
        ward.acting_as("backend", user="Ada Brandt", purpose=purpose).recall(DOSE)
    everything = b"".join(path.read_bytes() for path in ward.audit.report(tmp_path / "out").folder.iterdir())
    assert b"brandt" not in everything.lower()
    assert not any(name in everything for name in (b"Okafor", b"Lind"))


def test_what_was_stated_goes_with_the_last_subject_that_it_was_about_or_with_one_it_names(ward, folder):
    def ask(subject, **stated):
        return ward.acting_as("backend", **stated).recall(DOSE, subject=subject).receipt

    receipts = [
        ask(subject, user="nurse-7", purpose="Night round") for subject in ("Ada Brandt", "Ben Okafor")
    ]
    ask("Ada Brandt", user="her-sister", purpose="Fertility consult")
    ask("Ben Okafor", purpose="Context of Ada Brandt")
    ask("nobody", user="Ada Brandt")
    ward.acting_for(purpose="Her dose was doubled").override(receipts[0])
    ward.acting_for(purpose="She disputes it").challenge(next(ward.records("Ada Brandt")).id)
    gone = ("her-sister", "Fertility consult", "Brandt", "was doubled", "disputes")
    assert all(text in bytescan.readable(ward) for text in gone)
    ward.acting_for(purpose="Request of Ada Brandt").erase(subject="Ada Brandt")
    assert not any(text in bytescan.readable(ward) for text in gone)
    assert not bytescan.found(folder, set(bytescan.spellings(*gone, "nurse-7")))
    vault = ward._store.ledger.vault
    assert not vault.directory.find(vault.tag("user", "her-sister"))
    entries = map(ward.audit.recall, receipts)
    assert [(each.user, each.purpose) for each in entries] == [(None, None), ("nurse-7", "Night round")]
    ward.verify()
    assert ward.audit.recall(ask("Ben Okafor", user="her-sister")).user == "her-sister"


def test_the_store_verifies_once_a_read_with_a_stated_user_has_expired(open_memory, clock):
    memory = open_memory(clock=clock)
    memory.retention.set_policy({"audit": {"max_age": "200 days"}})
    nurse = memory.acting_for(user="nurse-7")
    memory.remember("The dose is 5 mg", subject="ada")
    receipt = nurse.recall(DOSE).receipt
    clock.advance(days=150)
    nurse.override(receipt)
    clock.advance(days=100)
    assert memory.retention.sweep().audit_days == 1
    memory.verify()


def test_the_register_names_the_controller_labels_scopes_and_fills_in_the_card(ward, folder, tmp_path):
    (file := tmp_path / "register.toml").write_text(REGISTER.replace("\n", "\r\n"), encoding="utf-8-sig")
    ward.retention.set_policy({"scopes": {"chart": {"max_age": "10 years"}}})
    assert ward.audit.register() is None
    with served(ward):
        assert [
            commands.run("register", file, "--store", folder, "--json").json()["version"] for _ in "12"
        ] == [1, 1]
    first = ward.audit.register()
    assert first.document.scopes["chart"].label == "Patient chart"

    report = ward.audit.report(tmp_path / "report")
    verify_offline(report.folder, key=report.verifier_key)
    page = report.index.read_text()
    assert "Controller: <bdi>Riverside Clinic</bdi>" in page
    assert "; <bdi>Patient chart</bdi>: " in page
    assert "For the deployer to supply" not in page
    assert table(report, "processing")[0]["recipients"] == "Ward staff; Insurers"
    assert {row["scope_label"] for row in table(report, "writes")} == {"Patient chart"}
    package = ward.privacy.package(ward.privacy.receive("access", subject="Ada Brandt").id).package
    assert (package.controller.name, package.processing["chart"].purposes) == (
        "Riverside Clinic",
        ("Treatment",),
    )

    assert ward.audit.set_register({"controller": {"name": "Hillside Clinic"}}).version == 2
    assert ward.audit.register(as_of=first.set_at) == first
    earlier = ward.audit.report(tmp_path / "earlier", until=report.until)
    assert "Riverside Clinic" in earlier.index.read_text()


@pytest.mark.parametrize(
    ("text", "cause"),
    [("[controller", "not valid TOML"), ("", "controller"), (REGISTER.replace("label", "lable"), "label")],
)
def test_a_wrong_register_is_refused_with_its_cause(folder, tmp_path, text, cause):
    (tmp_path / "register.toml").write_text(text)
    ran = commands.run("register", tmp_path / "register.toml", "--store", folder)
    assert (ran.code, cause in ran.err) == (2, True), ran.err


def test_not_even_the_keys_holder_can_state_a_register_that_the_log_lacks(ward, tmp_path):
    ward.audit.set_register({"controller": {"name": "Riverside Clinic"}})
    statement = Statement.read(ward.audit.statement())
    other = statement.processing.model_copy(update={"security_measures": "Flawless"})
    for number, processing in enumerate((other, None)):
        with ward._store.reading() as reading:
            note = issue.sign(reading, statement.model_copy(update={"processing": processing}))
        (out := tmp_path / str(number)).mkdir()
        with pytest.raises(IntegrityError, match="register of processing"):
            bundle.write_bundle(out, note, ward.audit._lines)
