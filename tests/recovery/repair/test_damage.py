"""Truth or an error, for each kind of file. The simulator tries them all at random."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from attestmem import Denied, Erased, ErasureIncomplete, IntegrityError, InvalidInput, Unavailable, restore
from attestmem.ledger.errors import KeyMissing, StaleLog
from attestmem.ledger.events.upkeep import StoreRepaired
from attestmem.projections.index.edge_shard import Shard
from attestmem.projections.store import Store
from support import bytescan
from support.commands import run
from support.standin import StandInModels

STORES = Path(__file__).parents[2] / "stores"


def flip(path, at, bits=1):
    with path.open("r+b") as file:
        file.seek(at)
        byte = file.read(1)
        file.seek(at)
        file.write(bytes([byte[0] ^ bits]))


def slot_of(memory, name="content"):
    with memory._store.reading() as reading:
        return reading.connection.exec_driver_sql(
            "SELECT min(slot) FROM bodies WHERE name = ?", (name,)
        ).scalar()


def change(folder, statement):
    with closing(sqlite3.connect(folder / "ledger.db", isolation_level=None)) as database:
        database.execute(statement)


def mended(memory, part, **options):
    """`verify` fails, a preview changes nothing, and a repair is logged and makes it pass."""
    assert {each.part for each in memory.repair(**options).damage} == {part}
    with pytest.raises(IntegrityError, match="attestmem repair"):
        memory.verify()
    assert memory.repair(apply=True, **options).applied
    with memory._store.reading() as reading:
        logged = reading.ledger.latest(reading.connection, StoreRepaired).event
    assert part in logged.mended + logged.given_up
    return memory.verify().ok


@pytest.mark.parametrize("how", ["tag", "slot", "lost"])
def test_a_damaged_directory_changes_no_answer_and_is_mended(used, open_memory, folder, how):
    used.close()
    for file in (folder / "keys" / "directory").iterdir():
        file.unlink() if how == "lost" else flip(file, 3 if how == "tag" else 31)
    memory = open_memory()
    assert len(list(memory.records("Ann"))) == 2
    assert memory.retention.hold(subject="Ann", reason="Claim").records == 2
    assert mended(memory, "directory")


@pytest.mark.parametrize("remedy", ["rebuild", "restore"])
def test_a_rebuild_and_a_restore_mend_the_directory_too(used, open_memory, folder, tmp_path, remedy):
    shutil.rmtree(folder / "keys" / "directory")
    if remedy == "rebuild":
        used.rebuild()
    else:
        used.maintenance.backup(tmp_path / "backup")
        used.close()
        restore(folder, tmp_path / "backup", models=StandInModels())
    used.close()
    memory = open_memory()
    assert memory.verify().ok and memory.erase(subject="Ann").records_erased == 2


@pytest.mark.parametrize("lost", [["journal.jsonl", "marks.json"], ["marks.json"], ["journal.jsonl"]])
def test_a_restore_refuses_an_anchor_without_its_journal(used, open_memory, folder, tmp_path, lost):
    used.maintenance.backup(tmp_path / "backup")
    used.erase(subject="Ann")
    used.close()
    for name in lost:
        (folder / "anchor" / name).unlink()
    shutil.copytree(folder / "anchor", tmp_path / "new" / "anchor")
    with pytest.raises(IntegrityError, match="journal is damaged"):
        restore(tmp_path / "new", tmp_path / "backup", master_key_file=folder / "keys" / "master.key")
    memory = open_memory()
    with pytest.raises(IntegrityError, match="journal is damaged"):
        memory.maintenance.backup(tmp_path / "second")
    assert mended(memory, "anchor")


@pytest.mark.parametrize(("name", "at"), [("journal.jsonl", 200), ("marks.json", 54), ("checkpoint", 43)])
def test_a_flipped_bit_in_the_anchor_is_mended(used, open_memory, folder, name, at):
    used.close()
    flip(folder / "anchor" / name, at)
    assert mended(open_memory(), "anchor")


@pytest.mark.parametrize("how", ["deleted", "emptied"])
def test_lost_tombstones_let_no_retry_through_until_an_owner_gives_them_up(used, open_memory, folder, how):
    used.close()
    (file,) = (folder / "anchor" / "tombstones").iterdir()
    shutil.rmtree(file.parent) if how == "deleted" else file.write_bytes(b"")
    memory = open_memory()
    with pytest.raises(IntegrityError, match="tombstones"):
        memory.remember("Owes 240 EUR", subject="Bo", ref="debt")
    with pytest.raises(InvalidInput, match="accept-loss"):
        memory.repair(apply=True)
    assert mended(memory, "tombstones", accept_loss=True)


@pytest.mark.parametrize("bits", [1, 255])
def test_a_damaged_key_is_no_absence_and_comes_back(used, folder, tmp_path, bits):
    record = next(used.records("Ann"))
    used.maintenance.backup(tmp_path / "backup")
    flip(folder / "keys" / "slots" / "00000000", slot_of(used) * 64 + 20, bits)
    result = used.recall("Allergic to latex", subject="Ann")
    assert isinstance(result, Unavailable) and not result.retryable
    for call in (lambda: used.get(record.id), lambda: used.maintenance.backup(tmp_path / "second")):
        with pytest.raises(KeyMissing, match="key to the content"):
            call()
    assert not list((tmp_path / "second").iterdir())
    assert mended(used, "keys", key_backup=None if bits == 1 else str(tmp_path / "backup"))
    assert used.get(record.id) == record


def test_a_lost_key_of_a_name_certifies_nothing(used, folder):
    flip(folder / "keys" / "slots" / "00000000", slot_of(used, "name") * 64)
    with pytest.raises(KeyMissing):
        used.erase(subject="Ann")


def test_keys_that_are_cut_short_can_be_given_up_from_the_command_line(used, open_memory, folder):
    used.remember("Fears needles", subject="Ann")
    used.close()
    file = folder / "keys" / "slots" / "00000000"
    file.write_bytes(file.read_bytes()[:-64])
    assert "attestmem repair" in run("verify", "--store", folder).err
    shown = run("repair", "--store", folder)
    assert (shown.code, "1 records are erased" in shown.out) == (1, True)
    assert run("repair", "--yes", "--store", folder).code == 2
    assert run("repair", "--yes", "--accept-loss", "--store", folder).code == 0
    memory = open_memory()
    assert len(list(memory.records("Ann"))) == 2 and memory.verify().ok
    with pytest.raises(Denied):
        memory.acting_as("temp").repair()


@pytest.mark.parametrize("while_open", [False, True])
@pytest.mark.parametrize("name", ["mutable_id_tracker.mappings", "status.dat", "chunk_0.mmap"])
def test_an_index_with_an_emptied_file_is_built_anew(used, open_memory, folder, name, while_open):
    assert used.recall("Allergic to latex", subject="Ann").answerable
    while_open or used.close()
    for file in (folder / "index").rglob(name):
        file.write_bytes(b"")
    memory = used if while_open else open_memory()
    assert memory.recall("Allergic to latex", subject="Ann").answerable


def test_a_sound_index_is_kept_and_verify_remakes_one_that_lacks_a_point(used, open_memory, monkeypatch):
    used.close()
    memory = open_memory()
    with monkeypatch.context() as patch:
        patch.setattr(Shard, "_add", None)
        assert memory.verify().partitions_checked == 1
        patch.setattr(Shard, "_add", lambda *_: None)
        memory.remember("Fears needles", subject="Ann")
    assert memory.verify().partitions_remade == 1
    assert memory.recall("Fears needles", subject="Ann").answerable


def test_tables_that_changed_while_the_store_was_closed_are_replayed(used, open_memory, folder):
    used.close()
    change(folder, "UPDATE grants SET ended = 4611686018427387904")
    assert list(open_memory().acting_as("temp").records()) == []


@pytest.mark.parametrize("statement", ["DELETE FROM links", "DELETE FROM records WHERE ref_tag IS NOT NULL"])
def test_no_certificate_leaves_out_a_record_that_the_tables_lost(used, folder, statement):
    used.remember("Ann is her daughter", subject="Cy", mentions=["Ann"])
    traces = bytescan.traces(used, folder, "Ann", ["Allergic to latex", "Ann is her daughter"])
    change(folder, statement)
    with pytest.raises(ErasureIncomplete, match="attestmem repair"):
        used.erase(subject="Ann")
    assert mended(used, "tables")
    assert list(used.records()) == [] and not bytescan.found(folder, traces.keys | traces.vectors)


def test_writes_lost_with_the_write_ahead_log_are_missed(used, open_memory, folder, tmp_path):
    used.close()
    open_memory().remember("Fears needles", subject="Ann")
    shutil.copytree(folder, tmp_path / "crashed", ignore=shutil.ignore_patterns("index", "ledger.db-*"))
    with pytest.raises(StaleLog):
        open_memory(tmp_path / "crashed")


def test_a_store_of_format_1_gains_the_checks_even_after_a_crash(open_memory, tmp_path, clock, monkeypatch):
    shutil.unpack_archive(STORES / "format-1.zip", tmp_path)
    folder = tmp_path / "store"
    clock.advance(days=1)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Store, "mend_directory", lambda _: 1 / 0)
        open_memory(clock=clock)
    with open_memory(clock=clock) as memory:
        assert memory.verify().ok
        with pytest.raises(Erased):
            memory.remember("Allergic to latex.", subject="p-2", scope="care", ref="latex")
    for part in ("keys/directory", "anchor/tombstones"):
        shutil.rmtree(folder / part)
    flip(folder / "anchor" / "journal.jsonl", 200)
    assert [each.part for each in open_memory(clock=clock).repair().damage] == [
        "anchor",
        "tombstones",
        "directory",
    ]
