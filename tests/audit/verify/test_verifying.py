import json
import os
import random
import shutil
from datetime import timedelta

import pytest

from attestmem import IntegrityError, InvalidInput, Memory
from attestmem.audit.report import disclosure, issue
from attestmem.audit.report.bundle import bundle_files
from attestmem.audit.report.statement import LAYOUT, Statement
from attestmem.audit.verify.offline import verify_offline
from attestmem.ledger.proofs.notes import Signer
from attestmem.retention.expiry.policy import Policy
from attestmem.runtime.restoration import restore
from support.standin import StandInModels

STRANGER = Signer("stranger", bytes(32))


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A bundle that is quick to verify many times over."""
    base = tmp_path_factory.mktemp("small")
    with Memory.open(base / "store", models=StandInModels()) as memory:
        memory.remember("The door code is 4411", subject="office")
        memory.acting_as("bot").recall("What is the door code?", subject="office")
        memory.recall("What is the door code?")
        return memory.audit.report(base / "bundle")


def edit_log(folder, change):
    path = folder / "log.jsonl"
    path.write_bytes(b"".join(change(path.read_bytes().splitlines(keepends=True))))


def without_facts(line):
    return line.partition(b',"facts":{')[0] + b"}\n"


def position_of(folder, kind):
    lines = (folder / "log.jsonl").read_bytes().splitlines()
    return next(number for number, line in enumerate(lines) if b'"type":"%s"' % kind.encode() in line)


def test_a_bundle_verifies_and_gives_the_figures_of_its_report(clinic, bundle):
    verified = verify_offline(bundle, key=clinic.key)
    assert (verified.kind, verified.figures) == ("bundle", clinic.report.figures)
    assert {path.name for path in bundle.iterdir()} == bundle_files(LAYOUT)


@pytest.mark.parametrize("name", sorted(bundle_files(LAYOUT)))
def test_changing_or_removing_any_file_fails(small, tmp_path, name):
    path = shutil.copytree(small.folder, tmp_path / "copy") / name
    data, chance = path.read_bytes(), random.Random(name)
    changed = [data + b"\n", *([data[:-1], b""] if data else [])]
    for at in chance.sample(
        range(len(data)), min(len(data), 150 if name in ("log.jsonl", "statement.txt") else 2)
    ):
        changed.append(data[:at] + bytes([data[at] ^ 1 << chance.randrange(8)]) + data[at + 1 :])
    for each in changed:
        path.write_bytes(each)
        with pytest.raises(IntegrityError, match=name.partition(".")[0]):
            verify_offline(path.parent, key=small.verifier_key)
    path.unlink()
    with pytest.raises(IntegrityError, match=f"{name} is missing"):
        verify_offline(path.parent, key=small.verifier_key)
    path.write_bytes(data)
    assert verify_offline(path.parent, key=small.verifier_key).ok


@pytest.mark.parametrize("name", ["notes.txt", ".hidden", "counts.csv", "proof.tlog-proof", "folder/"])
def test_adding_a_file_fails(clinic, bundle, name):
    (bundle / name).mkdir() if name.endswith("/") else (bundle / name).touch()
    with pytest.raises(IntegrityError, match="is not part of this report"):
        verify_offline(bundle, key=clinic.key)


@pytest.mark.parametrize(
    ("kind", "change", "problem"),
    [
        ("RecallAnswered", lambda line: b"", "holds an event from elsewhere"),
        ("RecallAnswered", lambda line: line.replace(b'"policy":1', b'"policy":2'), "do not match"),
        ("RecallAnswered", lambda line: line.replace(b'"salt":', b'"salt": '), "malformed"),
        ("AccessGranted", without_facts, "are withheld"),
        ("CallDenied", without_facts, "withheld, and did not expire"),
        ("CauseAttributed", without_facts, "withheld, and did not expire"),
    ],
)
def test_an_event_cannot_be_dropped_altered_or_withheld(clinic, bundle, kind, change, problem):
    at = position_of(bundle, kind)
    edit_log(bundle, lambda lines: [*lines[:at], change(lines[at]), *lines[at + 1 :]])
    with pytest.raises(IntegrityError, match=problem) as raised:
        verify_offline(bundle, key=clinic.key)
    assert raised.value.position == at


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda lines: lines[:-1], "missing from the bundle"),
        (lambda lines: [*lines, lines[-1]], "goes on after"),
        (lambda lines: [*lines[:-1], lines[-1].replace(b"2026-", b"2027-")], "not those that the checkpoint"),
        (lambda lines: [lines[0], lines[1].replace(b'"previous":"', b'"previous":"0')], "does not follow"),
    ],
)
def test_the_log_must_be_the_one_that_the_checkpoint_signs(clinic, bundle, change, problem):
    edit_log(bundle, change)
    with pytest.raises(IntegrityError, match=problem):
        verify_offline(bundle, key=clinic.key)


@pytest.mark.parametrize(
    ("lie", "problem"),
    [
        (lambda told: {"until": told.issued_at + timedelta(days=1)}, "withheld|ends before the period"),
        (lambda told: {"since": told.since + timedelta(days=9)}, "do not belong"),
        (lambda told: {"origin": "attestmem/another"}, "origin and key"),
        (lambda told: {"principals": {}, "release": "0.0.1"}, "Release 0.0.1 wrote it"),
    ],
)
def test_even_the_keys_holder_cannot_sign_what_the_log_does_not_bear_out(clinic, bundle, lie, problem):
    statement = Statement.read((bundle / "statement.txt").read_text())
    with clinic.memory._store.reading() as reading:
        note = issue.sign(reading, statement.model_copy(update=lie(statement)))
    (bundle / "statement.txt").write_text(note)
    with pytest.raises(IntegrityError, match=problem):
        verify_offline(bundle, key=clinic.key)


def test_a_strangers_key_or_signature_is_refused(clinic, bundle):
    with pytest.raises(IntegrityError, match="not signed by the given key"):
        verify_offline(bundle, key=str(STRANGER.key))
    with (bundle / "statement.txt").open("a") as file:
        file.write(STRANGER.sign("anything\n").rpartition("\n\n")[2])
    with pytest.raises(IntegrityError, match="exactly one signature"):
        verify_offline(bundle, key=clinic.key)


@pytest.mark.parametrize("name", ["statement.txt", "log.jsonl", "index.html"])
@pytest.mark.parametrize("form", ["huge", "nested", "binary", "pipe", "link"])
def test_a_hostile_file_gets_a_clear_error(small, tmp_path, name, form):
    path = shutil.copytree(small.folder, tmp_path / "copy") / name
    path.unlink()
    if form == "pipe":
        os.mkfifo(path)
    elif form == "link":
        path.symlink_to(small.folder / name)
    else:
        start = b"attestmem report v1\n" if name == "statement.txt" else b'{"envelope":'
        path.write_bytes(start + (b"[" * 4_000 + b"}\n\n" if form == "nested" else b"\xff\x00"))
        if form == "huge":
            os.truncate(path, 2**36)  # Sparse, so it takes no room.
    with pytest.raises(IntegrityError, match=name.partition(".")[0]):
        verify_offline(path.parent, key=small.verifier_key)


@pytest.mark.parametrize(
    "saved",
    [
        lambda key: f"{key}\r\n\r\n".encode("utf-8-sig"),
        lambda key: f"{key}\r\n".encode("utf-16"),
        lambda key: f"# From the clinic, by letter\n  {key}".encode(),
        lambda key: f"{STRANGER.key}\n{key}\n".encode(),
        lambda key: json.dumps({"current": key}).encode(),
    ],
)
def test_a_key_is_read_as_people_save_it(small, tmp_path, saved):
    (tmp_path / "clinic.vkey").write_bytes(saved(small.verifier_key))
    assert verify_offline(small.folder, key=tmp_path / "clinic.vkey").ok


def test_a_file_that_holds_no_key_is_bad_input(small, tmp_path):
    (tmp_path / "struck.vkey").write_text(f"# {small.verifier_key}\n")
    for name, problem in (("struck.vkey", "holds no verifier key"), ("absent.vkey", "cannot be read")):
        with pytest.raises(InvalidInput, match=problem):
            verify_offline(small.folder, key=tmp_path / name)


def test_history_only_grew_since_any_earlier_checkpoint_across_rotations(memory, tmp_path):
    first = memory.audit.report(tmp_path / "first")
    (tmp_path / "verify.json").write_text(memory.verify().model_dump_json())
    keys = [first.verifier_key, memory.maintenance.rotate_signing_key().current]
    memory.audit.write_proof(0, tmp_path / "proof")
    (tmp_path / "windows.txt").write_bytes(memory.verify().checkpoint.replace("\n", "\r\n").encode("utf-16"))
    keys.append(memory.maintenance.rotate_signing_key().current)
    last = memory.audit.report(tmp_path / "last", since=memory.audit.report(tmp_path / "last").until)
    for key in keys:
        for since in ("first", "verify.json", "proof/proof.tlog-proof", "windows.txt", "last"):
            verified = verify_offline(last.folder, key=key, since=tmp_path / since)
            assert "History only grew" in verified.checked[-1]
            assert ("handed over" in verified.checked[0]) == (key != keys[-1])
    with pytest.raises(IntegrityError, match="not this log's"):
        verify_offline(first.folder, key=keys[0], since=last.folder)
    with pytest.raises(IntegrityError, match="bundle is the older of the two, or history was cut"):
        verify_offline(first.folder, key=keys[0], since=tmp_path / "verify.json")


def test_a_history_rewritten_by_the_keys_holder_shows_against_an_earlier_checkpoint(
    open_memory, folder, tmp_path
):
    open_memory().close()
    fork = open_memory(shutil.copytree(folder, tmp_path / "fork"))
    memory = open_memory()
    memory.grant_emergency("locum", subject="Maren", reason="Unconscious")
    seen = memory.audit.report(tmp_path / "seen")
    for _ in range(5):
        fork.recall("Anything?")
    shown = fork.audit.report(tmp_path / "shown")
    assert "would not show" in verify_offline(shown.folder, key=seen.verifier_key).warnings[-1]
    with pytest.raises(IntegrityError, match="history was rewritten"):
        verify_offline(shown.folder, key=seen.verifier_key, since=seen.folder)


def test_a_restore_is_reported_and_explains_a_checkpoint_that_it_abandoned(open_memory, folder, tmp_path):
    memory = open_memory()
    memory.remember("Prefers mornings", subject="Maren")
    before = memory.audit.report(tmp_path / "before")
    memory.maintenance.backup(tmp_path / "backup")
    memory.erase(subject="Maren")
    lost = memory.audit.report(tmp_path / "lost")
    memory.close()
    restore(folder, tmp_path / "backup", models=StandInModels())
    memory = open_memory()
    after = memory.audit.report(tmp_path / "after")
    verified = verify_offline(after.folder, key=before.verifier_key, since=before.folder)
    assert verified.restores == memory.verify().restores != ()
    assert "A backup was restored" in verified.warnings[0]
    assert "The log was restored from a backup" in after.index.read_text()
    assert verified.figures.erasures == {"certified": 1, "under_way": 0, "held": 0}
    with pytest.raises(IntegrityError, match="A backup was restored at position"):
        verify_offline(after.folder, key=before.verifier_key, since=lost.folder)


def test_expired_facts_are_accounted_for_and_an_older_bundle_still_verifies(open_memory, clock, tmp_path):
    memory = open_memory(clock=clock)
    memory.retention.set_policy(Policy(audit={"max_age": "200 days"}), confirm=True)
    memory.remember("Prefers mornings", subject="Maren")
    memory.recall("Anything else?", subject="Maren")
    old = memory.audit.report(tmp_path / "old")
    clock.advance(days=210)
    memory.erase(subject="Maren")
    memory.recall("Anything?")
    memory.retention.sweep()
    for until, reads in ((None, 1), ("2026-03-31", 0)):
        report = memory.audit.report(tmp_path / "new", until=until)
        verified = verify_offline(report.folder, key=old.verifier_key, since=old.folder)
        assert (verified.figures.reads, verified.figures.expired_reads) == (reads, 1)
        assert "expired" in verified.warnings[0]
        assert "The figures leave out 1 read." in report.index.read_text()
    assert verify_offline(old.folder, key=old.verifier_key).figures.reads == 1


def test_a_cause_that_was_attributed_after_the_period_counts_and_cannot_be_withheld(
    open_memory, clock, tmp_path, monkeypatch
):
    memory = open_memory(clock=clock)
    with monkeypatch.context() as patch:
        patch.setattr(memory._runtime.attributor, "drain", lambda **_: 0)
        memory.recall("Anything?")
        clock.advance(days=1)
        memory.recall("Anything?")
    report = memory.audit.report(tmp_path / "out", until="2026-03-02")
    assert verify_offline(report.folder, key=report.verifier_key).figures.causes["nothing_stored"] == 1
    at = position_of(report.folder, "CauseAttributed")
    lines = (report.folder / "log.jsonl").read_bytes().splitlines(keepends=True)
    own, later = (disclosure.parse(lines[each], each) for each in (at, at + 1))
    assert own.envelope.time > Statement.read((report.folder / "statement.txt").read_text()).period.stop
    assert (later.envelope.type, later.facts) == ("CauseAttributed", b"")
    edit_log(report.folder, lambda lines: [*lines[:at], without_facts(lines[at]), *lines[at + 1 :]])
    with pytest.raises(IntegrityError, match="the cause of the abstention"):
        verify_offline(report.folder, key=report.verifier_key)


@pytest.mark.parametrize("form", ["note", "json"])
def test_a_certificate_verifies_until_a_figure_is_changed(clinic, tmp_path, form):
    certificate, path = clinic.month.certificate, tmp_path / "certificate"
    text = certificate.note if form == "note" else certificate.model_dump_json(indent=1)
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert "took 1 record" in verify_offline(path, key=clinic.key).checked[1]
    with pytest.raises(IntegrityError, match="not signed by the given key"):
        verify_offline(path, key=str(STRANGER.key))
    path.write_text(text.replace('"records_erased": 1', '"records_erased": 2'))
    with pytest.raises(IntegrityError, match=r"does not match|differ"):
        verify_offline(path, key=clinic.key)
