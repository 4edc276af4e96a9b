import json
import shutil
import sqlite3
import threading
from contextlib import closing
from hashlib import sha256

import pytest

from attestmem import (
    ALL,
    Denied,
    Erased,
    ErasureHeld,
    IntegrityError,
    InvalidInput,
    NotFound,
    StaleLog,
    StoreError,
    StoreLocked,
)
from attestmem.ledger.events.access import SubjectRestricted
from attestmem.ledger.events.log import LogRestored
from attestmem.ledger.storage.database import postgres_engine
from attestmem.projections.tables import names
from attestmem.recovery.backup import installation
from attestmem.retention.expiry.policy import Policy
from attestmem.runtime.restoration import restore
from support import bytescan
from support.servers.databases import database_settings
from support.standin import StandInModels

ANN, BOB, CEM = "Ann Okafor", "Bob Lindqvist", "Cem Yilmaz"
ANNS = ["The biopsy showed a benign lesion", "Takes warfarin every evening"]
BOBS = "The mortgage is fixed until 2031"


@pytest.fixture
def put_back(folder, store_settings):
    def put_back(backup=None, path=folder, **options):
        own = store_settings if path == folder else {}
        return restore(path, backup, models=StandInModels(), **{"replace": True, **own, **options})

    return put_back


@pytest.fixture
def filled(memory):
    memory.remember_many({"text": said, "subject": ANN, "ref": said[:3]} for said in ANNS)
    memory.remember(BOBS, subject=BOB)
    return memory


def texts(memory):
    return sorted(record.text for record in memory.records())


def snapshot(folder):
    parts = [folder / "ledger.db", *(folder / "keys").rglob("*"), *(folder / "anchor").rglob("*")]
    return {path: path.read_bytes() for path in parts if path.is_file() and "lock" not in path.name}


def replace(source, target):
    if source.is_dir():
        shutil.rmtree(target)
        shutil.copytree(source, target)
    else:
        shutil.copy(source, target)


class TestOnBothDatabases:
    @pytest.fixture
    def store_settings(self, any_database):
        return any_database

    def test_a_restore_repeats_all_that_was_taken_away(self, filled, open_memory, folder, tmp_path, put_back):
        memory = filled
        single = memory.remember("The card ending 4417 was stolen", subject=BOB)
        memory.remember("Owes nothing", subject=CEM)
        kept, revoked = memory.grant("nurse", subject=BOB), memory.grant("clerk", subject=ALL)
        memory.assign_role("clerk", "auditor")
        token, lasting = memory.tokens.create("clerk"), memory.tokens.create("nurse")
        released = memory.retention.hold(subject=BOB, reason="An old dispute")
        traces = bytescan.traces(memory, folder, ANN, [*ANNS, single.text])
        memory.maintenance.backup(tmp_path / "backup")
        memory.retention.release(released.id)
        first = memory.erase(subject=ANN)
        memory.erase(records=[single.id])
        memory.revoke(revoked.id)
        memory.remove_role("clerk", "auditor")
        memory.tokens.revoke(token.id)
        hold = memory.retention.hold(subject=CEM, reason="A claim is pending")
        newer = memory.retention.hold(subject="Someone new", reason="Unknown to the backup")
        memory.remember("Written after the backup", subject=BOB)
        before = memory.verify()
        memory.close()

        done = put_back(tmp_path / "backup")

        assert not bytescan.found(folder, traces.all())
        memory = open_memory()
        assert texts(memory) == ["Owes nothing", BOBS]
        assert [grant.id for grant in memory.grants()] == [kept.id]
        assert memory.roles() == {}
        assert [each.id for each in memory.tokens.list()] == [lasting.id]
        assert [(each.id, each.subject, each.reason) for each in memory.retention.holds()] == [
            (each.id, each.subject, each.reason) for each in (hold, newer)
        ]
        assert (done.holds_lost, done.anchored, done.new_verifier_key) == (0, True, False)
        report = memory.verify()
        assert report.restores == (done.position,)
        assert before.origin != report.origin == done.origin
        assert report.verifier_key == before.verifier_key
        again = memory.retention.certificate(first.id)
        again.verify(report.verifier_key)
        assert again.records_erased == 2 and "restored backup" in again.checked[-1]
        with pytest.raises(Erased):
            memory.remember(ANNS[0], subject=ANN, ref="The")
        assert memory.acting_as("nurse").recall("Until when is the mortgage fixed?").answerable

    def test_a_backup_is_consistent_amid_writes_and_erasures(self, filled, open_memory, tmp_path, put_back):
        stop, failures = threading.Event(), []

        def churn():
            try:
                while not stop.is_set():
                    filled.remember("Passing through", subject=CEM)
                    filled.recall("Which pet does nobody have?", subject=BOB)
                    filled.erase(subject=CEM)
            except Exception as error:
                failures.append(error)

        thread = threading.Thread(target=churn)
        thread.start()
        try:
            for number in range(3):
                filled.maintenance.backup(tmp_path / f"backup{number}")
        finally:
            stop.set()
            thread.join()
        filled.close()
        assert not failures
        for number in (2, 0, 1):
            put_back(tmp_path / f"backup{number}")
        memory = open_memory()
        assert texts(memory) == sorted([*ANNS, BOBS]) and memory.verify().ok


def test_a_postgresql_that_was_rolled_back_is_refused_and_then_adopted(open_memory, tmp_path, put_back):
    with database_settings("postgres") as postgres:
        with open_memory(**postgres) as memory:
            memory.remember_many([{"text": ANNS[0], "subject": ANN}, {"text": BOBS, "subject": BOB}])
            memory.maintenance.backup(tmp_path / "old")
            memory.erase(subject=ANN)
        installation._move_to_server(
            tmp_path / "old/ledger/ledger.db", postgres_engine(postgres["database_url"])
        )
        with pytest.raises(StaleLog):
            open_memory(**postgres)
        put_back(**postgres)
        with open_memory(**postgres) as memory:
            assert texts(memory) == [BOBS] and memory.verify().restores
            with pytest.raises(StoreLocked, match="Stop every node"):
                put_back(keys=tmp_path / "old", lock_wait_seconds=0, **postgres)


def test_a_backup_moves_a_store_to_postgresql_and_back(filled, open_memory, folder, tmp_path, put_back):
    filled.maintenance.backup(tmp_path / "one")
    filled.close()
    with database_settings("postgres") as postgres:
        put_back(tmp_path / "one", **postgres)
        with pytest.raises(StaleLog):
            open_memory()
        memory = open_memory(**postgres)
        memory.remember("Written on the server", subject=CEM)
        memory.erase(subject=ANN)
        memory.maintenance.backup(tmp_path / "two")
        memory.close()
    put_back(
        tmp_path / "two",
        tmp_path / "new",
        anchor_dir=folder / "anchor",
        master_key_file=folder / "keys/master.key",
    )
    memory = open_memory(
        tmp_path / "new", anchor_dir=folder / "anchor", master_key_file=folder / "keys/master.key"
    )
    assert texts(memory) == [BOBS, "Written on the server"]
    assert len(memory.verify().restores) == 2


@pytest.mark.parametrize(
    "old",
    [["index"], ["ledger.db"], ["keys"], ["ledger.db", "keys"], ["ledger.db", "keys", "index"]],
    ids="+".join,
)
def test_an_old_copy_put_back_never_revives_anything(filled, open_memory, folder, tmp_path, put_back, old):
    grant = filled.grant("clerk", subject=BOB)
    traces = bytescan.traces(filled, folder, ANN, ANNS)
    filled.close()
    shutil.copytree(folder, tmp_path / "old")
    memory = open_memory()
    memory.erase(subject=ANN)
    memory.revoke(grant.id)
    memory.close()
    shutil.copytree(folder, tmp_path / "current")
    for name in old:
        replace(tmp_path / "old" / name, folder / name)

    if old == ["keys"]:
        with pytest.raises(StoreError, match="keys are older than the ledger"):
            open_memory()
        with pytest.raises(InvalidInput, match="no old copy to adopt"):
            put_back()
        put_back(keys=tmp_path / "current" / "keys")
    elif old != ["index"]:
        with pytest.raises(StaleLog, match=r"old copy was put back.*attestmem restore"):
            open_memory()
        put_back()

    memory = open_memory()
    assert texts(memory) == [BOBS]
    assert not memory.recall("What did the biopsy show?", subject=ANN).answerable
    assert texts(memory.acting_as("clerk")) == []
    assert len(memory.verify().restores) == (old != ["index"])
    assert not bytescan.found(folder, traces.all())


def test_a_destroyed_key_that_came_back_is_reported_and_destroyed_again(
    filled, open_memory, folder, put_back
):
    traces, file = bytescan.traces(filled, folder, ANN, ANNS), folder / "keys/slots/00000000"
    old = file.read_bytes()
    filled.erase(subject=ANN)
    with file.open("r+b") as keys:
        keys.write(old)
    assert texts(filled) == [BOBS]
    with pytest.raises(IntegrityError, match=r"is back.*restore --keys"):
        filled.verify()
    filled.close()
    put_back(keys=folder / "keys")
    assert open_memory().verify().ok and not bytescan.found(folder, traces.all())


def test_an_old_ledger_goes_with_the_current_keys(open_memory, folder, tmp_path, put_back):
    memory = open_memory(keep_queries=True)
    memory.remember_many([{"text": ANNS[0], "subject": ANN}, {"text": BOBS, "subject": BOB}])
    memory.recall("What did the biopsy show?", subject=ANN)
    memory.maintenance.backup(tmp_path / "ledgers", keys_out=tmp_path / "keys")
    shutil.rmtree(tmp_path / "keys")
    memory.erase(subject=ANN)
    memory.remember("Only in the lost history", subject=BOB)
    lost = bytescan.traces(memory, folder, "no one", ["Only in the lost history"])
    used = max(bytescan.slots(folder))
    memory.close()

    put_back(tmp_path / "ledgers")

    memory = open_memory()
    assert texts(memory) == [BOBS] and memory.verify().ok
    assert "biopsy" not in bytescan.readable(memory)
    assert lost.keys and not bytescan.found(folder, lost.all())
    before = bytescan.slots(folder)
    memory.remember("New", subject=BOB)
    assert min(bytescan.slots(folder).keys() - before.keys()) > used


@pytest.mark.parametrize("keys", ["current", "backed up"])
def test_what_a_sweep_removed_stays_removed(open_memory, clock, tmp_path, put_back, keys):
    memory = open_memory(clock=clock, keep_queries=True)
    memory.remember_many([{"text": ANNS[0], "subject": ANN, "scope": "chat"}, {"text": BOBS, "subject": BOB}])
    receipt = memory.recall("Until when is the mortgage fixed?", subject=BOB).receipt
    memory.maintenance.backup(tmp_path / "backup")
    policy = Policy(scopes={"chat": {"max_age": "30 days"}}, audit={"max_age": "200 days"})
    memory.retention.set_policy(policy)
    clock.advance(days=300)
    swept = memory.retention.sweep()
    assert (swept.records, swept.queries, swept.audit_days) == (1, 1, 1)
    memory.close()
    if keys == "current":
        shutil.rmtree(tmp_path / "backup/keys")
    put_back(tmp_path / "backup", clock=clock)
    memory = open_memory(clock=clock)
    assert texts(memory) == [BOBS] and memory.verify().ok
    assert memory.retention.policy().policy == policy
    assert not any(each in bytescan.readable(memory) for each in ("biopsy", "Until when", receipt))


def test_after_losing_all_but_the_anchor_no_slot_is_used_twice(
    filled, open_memory, folder, tmp_path, put_back
):
    filled.maintenance.backup(tmp_path / "backup")
    filled._store.ledger.vault.skip_past(20_000)
    filled.remember("Far along in the vault", subject=BOB)
    filled.erase(subject=ANN)
    used, master = max(bytescan.slots(folder)), (folder / "keys/master.key").read_text()
    filled.close()
    for name in ("keys", "index"):
        shutil.rmtree(folder / name)
    (folder / "ledger.db").unlink()

    put_back(tmp_path / "backup", master_key=master)

    memory = open_memory(master_key=master)
    before = bytescan.slots(folder)
    memory.remember("New", subject=BOB)
    assert min(bytescan.slots(folder).keys() - before.keys()) > used
    assert texts(memory) == ["New", BOBS]


def test_erasures_hold_across_a_second_restore(memory, open_memory, folder, tmp_path, put_back):
    memory.remember(BOBS, subject=BOB)
    memory.assign_role("clerk", "auditor")
    memory.maintenance.backup(tmp_path / "early")
    memory.remember_many([{"text": ANNS[0], "subject": ANN}, {"text": "Owes nothing", "subject": CEM}])
    memory.remember("Has a second account", subject=BOB)
    memory.remember("Stays", subject="Dana")
    traces = bytescan.traces(memory, folder, ANN, [ANNS[0], "Owes nothing", "Has a second account"])
    memory.maintenance.backup(tmp_path / "late")
    memory.erase(subject=CEM)
    memory.remove_role("clerk", "auditor")
    memory.close()

    put_back(tmp_path / "early")
    memory = open_memory()
    assert memory.erase(subject=ANN).records_erased == 0
    assert memory.erase(subject=BOB).records_erased == 1
    memory.assign_role("clerk", "auditor")
    memory.remember("Came back as a customer", subject=CEM)
    memory.maintenance.backup(tmp_path / "after")
    memory.close()

    put_back(tmp_path / "late")
    memory = open_memory()
    assert (texts(memory), memory.roles()) == (["Stays"], {})
    assert not bytescan.found(folder, traces.all())
    memory.close()

    put_back(tmp_path / "after")
    memory = open_memory()
    assert (texts(memory), memory.roles()) == (["Came back as a customer"], {"clerk": ["auditor"]})
    assert len(memory.verify().restores) == 2


def test_held_erasures_and_restrictions_are_repeated(filled, open_memory, tmp_path, put_back):
    filled.grant("nurse", subject=ALL)
    filled.maintenance.backup(tmp_path / "backup")
    hold = filled.retention.hold(subject=ANN, reason="A claim is pending")
    with pytest.raises(ErasureHeld):
        filled.erase(subject=ANN)
    with filled._store.writing() as writing:
        writing.append(
            SubjectRestricted(by="owner", restriction="a" * 32, subject=names.handle(writing, "subject", BOB))
        )
    filled.close()
    put_back(tmp_path / "backup")
    memory = open_memory()
    assert texts(memory.acting_as("nurse")) == [] and len(texts(memory)) == 3
    memory.retention.release(hold.id)
    assert texts(memory) == [BOBS]
    memory.close()
    put_back(tmp_path / "backup")
    memory = open_memory()
    assert texts(memory) == [BOBS] and memory.retention.holds() == []


def test_a_copy_from_the_middle_of_an_erasure_is_adopted(
    filled, open_memory, folder, tmp_path, put_back, monkeypatch
):
    def fail(*_):
        raise OSError("the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr("attestmem.retention.erasure.eraser.Eraser._rebuild", fail)
        with pytest.raises(Exception, match="unreadable"):
            filled.erase(subject=ANN)
        filled.close()
    shutil.copy(folder / "ledger.db", tmp_path / "ledger.db")
    open_memory().close()
    shutil.copy(tmp_path / "ledger.db", folder / "ledger.db")
    put_back()
    memory = open_memory()
    assert texts(memory) == [BOBS] and memory.verify().ok
    assert not bytescan.found(folder, {bytescan.vector(each) for each in ANNS})


def test_without_an_anchor_a_restore_needs_the_flag_and_logs_it(
    filled, open_memory, folder, tmp_path, put_back
):
    filled.maintenance.backup(tmp_path / "backup", keys_out=tmp_path / "keys")
    filled.erase(subject=ANN)
    filled.close()
    shutil.rmtree(folder / "anchor")
    with pytest.raises(StaleLog, match="--without-anchor"):
        open_memory()
    with pytest.raises(StoreError, match="--without-anchor"):
        put_back()

    assert not put_back(without_anchor=True).anchored

    memory = open_memory()
    with memory._store.reading() as reading:
        assert reading.ledger.latest(reading.connection, LogRestored).event.abandoned_checkpoint is None
    memory.close()
    # The journal was written anew from the ledger, so it guards the next restore.
    assert put_back(tmp_path / "backup", keys=tmp_path / "keys", without_anchor=True).anchored
    assert texts(open_memory()) == [BOBS]


def test_without_an_anchor_a_destroyed_key_counts_as_an_erasure(
    filled, open_memory, folder, tmp_path, put_back
):
    filled.grant("nurse", subject=ANN)
    gone = filled.remember("The card ending 4417 was stolen", subject=BOB)
    filled.maintenance.backup(tmp_path / "backup", keys_out=tmp_path / "keys")
    filled.erase(subject=ANN)
    filled.erase(records=[gone.id])
    filled.close()
    shutil.rmtree(folder / "anchor")
    (folder / "ledger.db").unlink()
    put_back(tmp_path / "backup", without_anchor=True)
    memory = open_memory()
    assert texts(memory) == [BOBS] and memory.grants() == [] and memory.verify().ok
    with pytest.raises(NotFound):
        memory.get(gone.id)


def test_a_restore_that_cannot_be_trusted_changes_nothing(filled, open_memory, folder, tmp_path, put_back):
    good = tmp_path / "good"
    filled.maintenance.backup(tmp_path / "early")
    filled.remember("Later", subject=BOB)
    filled.maintenance.backup(good)
    filled.revoke(filled.grant("clerk", subject=ALL).id)
    filled.remember("Latest", subject=BOB)
    with pytest.raises(StoreLocked):
        put_back(good, lock_wait_seconds=0)
    filled.close()
    other = open_memory(tmp_path / "other", master_key_file=folder / "keys/master.key")
    other.maintenance.backup(tmp_path / "foreign")
    before = snapshot(folder)

    def altered(name, *statements, reseal=True):
        copy = shutil.copytree(good, tmp_path / name)
        with closing(sqlite3.connect(copy / "ledger/ledger.db", isolation_level=None)) as database:
            for statement in statements:
                database.execute(statement)
        if reseal:
            manifest = json.loads((copy / "ledger/backup.json").read_text())
            manifest["files"]["ledger.db"] = sha256((copy / "ledger/ledger.db").read_bytes()).hexdigest()
            (copy / "ledger/backup.json").write_text(json.dumps(manifest))
        return copy

    unfinished = altered("unfinished")
    (unfinished / "ledger/backup.json").unlink()
    no_content = "DELETE FROM bodies WHERE name = 'content'"
    shorter = (
        "DROP TRIGGER events_no_delete",
        "DELETE FROM events WHERE type = 'BackupStarted' AND position > 8",
    )
    refused = [
        (InvalidInput, "no backup of a ledger", tmp_path / "nowhere", {}),
        (InvalidInput, "did not finish", unfinished, {}),
        (InvalidInput, "lost for good.*--yes", good, {"replace": False}),
        (InvalidInput, "no old copy to adopt", None, {}),
        (IntegrityError, "damaged", altered("damaged", no_content, reseal=False), {}),
        (IntegrityError, "no erasure explains", altered("emptied", no_content), {}),
        (IntegrityError, "checkpoint signed", altered("shorter", *shorter), {}),
        (IntegrityError, "key backup that was made with", good, {"keys": tmp_path / "early"}),
        (StoreError, "not all of one store", tmp_path / "foreign", {}),
        (StoreError, "not all of one store", good, {"keys": tmp_path / "foreign"}),
        (StoreError, "master key is not the one", good, {"master_key": "00" * 32}),
    ]
    for kind, message, backup, options in refused:
        with pytest.raises(kind, match=message):
            put_back(backup, **options)
        assert snapshot(folder) == before, message
    assert not (folder / "restoring").exists()

    journal = folder / "anchor/journal.jsonl"
    for damaged in (b"", before[journal].replace(b"grant", b"Grant")):
        journal.write_bytes(damaged)
        with pytest.raises(IntegrityError, match="journal is damaged"):
            put_back(good)
    with pytest.raises(IntegrityError, match="journal is damaged"):
        open_memory().verify()


def test_a_backup_holds_no_secret_and_goes_only_where_it_is_safe(filled, folder, tmp_path):
    made = filled.maintenance.backup(tmp_path / "a", keys_out=tmp_path / "b")
    assert (made.ledger, made.keys) == (str(tmp_path / "a/ledger"), str(tmp_path / "b/keys"))
    traces = bytescan.traces(filled, folder, ANN, ANNS)
    master = (folder / "keys/master.key").read_bytes().strip()
    assert not bytescan.found(tmp_path / "a", {master, *traces.all()})
    assert not bytescan.found(tmp_path / "b", {master, *traces.words, *traces.vectors})
    assert sorted(path.name for path in (tmp_path / "a").rglob("*")) == ["backup.json", "ledger", "ledger.db"]
    assert all(path.stat().st_mode & 0o077 == 0 for path in (tmp_path / "b").rglob("*"))
    (tmp_path / "link").symlink_to(folder)
    for out in (
        tmp_path / "a",
        folder / "backup",
        tmp_path / "link/backup",
        tmp_path / "a/ledger/ledger.db",
        "",
        7,
    ):
        with pytest.raises(InvalidInput):
            filled.maintenance.backup(out)
    filled.assign_role("dpo", "privacy_officer")
    with pytest.raises(Denied):
        filled.acting_as("dpo").maintenance.backup(tmp_path / "c")
    assert not (tmp_path / "c").exists()


def test_a_failed_backup_leaves_no_half(filled, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr("attestmem.recovery.backup.copies.save_log", fail)
    with pytest.raises(StoreError, match="No space"):
        filled.maintenance.backup(tmp_path / "backup")
    assert list((tmp_path / "backup").iterdir()) == []
    assert filled.remember("Still works", subject=BOB)
