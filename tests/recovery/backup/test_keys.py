import pytest

from attestmem import Denied, IntegrityError, InvalidInput, MasterKeyError
from attestmem.ledger import signing
from attestmem.ledger.custody.master_key import new_master_key
from attestmem.ledger.proofs.checkpoints import Checkpoint, follow_handover, verify_proof
from attestmem.ledger.proofs.notes import VerifierKey
from attestmem.runtime.restoration import restore
from support import bytescan
from support.commands import run
from support.standin import StandInModels


def files(folder):
    return {
        path: path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and "lock" not in str(path.relative_to(folder))
    }


class TestOnBothDatabases:
    @pytest.fixture
    def store_settings(self, any_database):
        return any_database

    def test_old_signatures_verify_after_the_signing_key_is_rotated(self, memory, open_memory, folder):
        memory.remember("Owes nothing", subject="Ann")
        old, seed = memory.erase(subject="Ann"), bytescan.slots(folder)[0]
        leaf, proof = signing.prove(memory._store.ledger, 1)
        memory.maintenance.rotate_signing_key()
        keys = memory.maintenance.rotate_signing_key()
        memory.close()

        memory = open_memory()
        new, report = memory.erase(subject="Bob"), memory.verify()
        assert keys.former[0] == old.verifier_key and len(keys.former) == 2
        assert report.verifier_key == new.verifier_key == keys.current
        old.verify(keys.former[0])
        old.verify("\n".join((*keys.former, keys.current)))
        with pytest.raises(IntegrityError):
            new.verify(keys.former[0])
        key = VerifierKey.parse(keys.former[0])
        assert verify_proof(leaf, proof, [key])[0] == 1
        for note in keys.handovers:
            key = follow_handover(note, key)
        assert Checkpoint.open(report.checkpoint, [key]).origin == old.origin
        assert not bytescan.found(folder, {seed})


@pytest.mark.parametrize("keys_lost", [False, True])
def test_a_restore_never_goes_back_to_a_signing_key_that_was_rotated_out(
    memory, open_memory, folder, tmp_path, keys_lost
):
    memory.maintenance.backup(tmp_path / "backup")
    seed = bytescan.slots(folder)[0]
    keys = memory.maintenance.rotate_signing_key()
    certificate = memory.erase(subject="Ann")
    memory.close()
    if keys_lost:
        (folder / "keys/slots/00000000").unlink()
    done = restore(folder, tmp_path / "backup", models=StandInModels())
    assert done.new_verifier_key == keys_lost == (done.verifier_key != keys.current)
    memory = open_memory()
    now = memory.maintenance.verifier_keys()
    assert now.current == memory.verify().verifier_key != keys.former[0] and now.handovers == keys.handovers
    certificate.verify("\n".join((*now.former, now.current)))
    assert not bytescan.found(folder, {seed})


def test_only_an_owner_rotates_keys(memory):
    memory.assign_role("dpo", "privacy_officer")
    maintenance = memory.acting_as("dpo").maintenance
    for rotate in (maintenance.rotate_signing_key, maintenance.rotate_master_key):
        with pytest.raises(Denied):
            rotate()
    assert maintenance.verifier_keys().former == ()


def test_the_stores_own_master_key_is_replaced_and_old_backups_still_restore(
    memory, open_memory, folder, tmp_path
):
    memory.remember("Owes nothing", subject="Ann")
    memory.maintenance.backup(tmp_path / "backup")
    old = (folder / "keys/master.key").read_text()
    assert memory.maintenance.rotate_master_key().file == str(folder / "keys/master.key")
    memory.close()
    assert not bytescan.found(folder, {old.strip().encode()})
    restore(folder, tmp_path / "backup", models=StandInModels())
    with pytest.raises(MasterKeyError):
        open_memory(master_key=old)
    assert len(list(open_memory().records())) == 1


@pytest.mark.parametrize("through", ["file", "environment"])
def test_a_master_key_from_outside_is_rotated_and_never_stored(
    open_memory, folder, tmp_path, monkeypatch, through
):
    old, new = new_master_key(), new_master_key()
    monkeypatch.setenv("ATTESTMEM_MASTER_KEY", old)
    with open_memory() as memory:
        for bad in (None, "", "too short"):
            with pytest.raises(InvalidInput) as raised:
                memory.maintenance.rotate_master_key(bad)
            assert "too short" not in str(raised.value)
    (tmp_path / "new.key").write_text(new + "\r\n")
    if through == "environment":
        monkeypatch.setenv("ATTESTMEM_NEW_MASTER_KEY", new)
    ran = run(
        "key",
        "rotate-master",
        "--store",
        folder,
        *(["--new-key-file", tmp_path / "new.key"] * (through == "file")),
    )
    assert ran.code == 0 and new not in ran.out
    with pytest.raises(MasterKeyError):
        open_memory()
    monkeypatch.setenv("ATTESTMEM_MASTER_KEY", new)
    assert open_memory().verify().ok
    assert not bytescan.found(folder, {old.encode(), new.encode()})


def test_a_missing_or_wrong_master_key_changes_nothing(memory, open_memory, folder, tmp_path):
    memory.remember("Owes nothing", subject="Ann")
    memory.maintenance.backup(tmp_path / "backup")
    memory.close()
    (folder / "keys/master.key").rename(tmp_path / "master.key")
    before = files(folder)
    for settings, message in (
        ({}, "cannot be read.*ATTESTMEM_MASTER_KEY"),
        ({"master_key": new_master_key()}, "is not the one"),
        ({"master_key": "hunter2"}, "32 bytes"),
    ):
        with pytest.raises(MasterKeyError, match=message):
            open_memory(**settings)
        with pytest.raises(MasterKeyError, match=message):
            restore(folder, tmp_path / "backup", **settings)
        assert files(folder) == before
    assert open_memory(master_key_file=tmp_path / "master.key").verify().ok


def test_an_operator_backs_up_erases_restores_and_checks_a_certificate(folder, tmp_path):
    def attestmem(*arguments, code=0):
        ran = run(*arguments, "--store", folder)
        assert ran.code == code, ran.err
        return ran.out + ran.err * bool(code)

    attestmem("remember", "Owes nothing", "--subject", "Ann")
    assert "master key" in attestmem("backup", "--out", tmp_path / "l", "--keys-out", tmp_path / "k")
    attestmem("backup", "--out", tmp_path / "l", code=2)
    attestmem("erase", "--subject", "Ann", "--yes", "--json")
    attestmem("remember", "Newer", "--subject", "Bob")
    assert "--yes" in attestmem("restore", tmp_path / "l", "--keys", tmp_path / "k", code=2)
    assert "Restored" in attestmem("restore", tmp_path / "l", "--keys", tmp_path / "k", "--yes")
    assert attestmem("records", "--json") == ""
    certificate, key = tmp_path / "certificate.json", tmp_path / "store.vkey"
    certificate.write_text(attestmem("erase", "--subject", "Bob", "--yes", "--json"))
    key.write_text(attestmem("key", "rotate-signing"))
    assert attestmem("key", "show") == key.read_text()
    assert run("verify", certificate, "--key", key).code == 1
    key.write_text(attestmem("key", "show", "--all"))
    assert run("verify", certificate, "--key", key).code == 0
