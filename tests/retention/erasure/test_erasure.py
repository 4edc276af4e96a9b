import gc
import json
import logging
import secrets
import shutil
import sqlite3
import threading
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import qdrant_edge as edge
from sqlalchemy import event, select

from attestmem import (
    ALL,
    Certificate,
    Erased,
    ErasureIncomplete,
    IntegrityError,
    InvalidInput,
    NotFound,
)
from attestmem.access.sight import acting
from attestmem.ledger import signing
from attestmem.projections.index.edge import EdgeIndex
from attestmem.projections.index.edge_folder import MARK, checksum
from attestmem.projections.index.progress import mark_at
from attestmem.projections.tables import placement
from attestmem.projections.tables.erasures import erasures
from attestmem.records import grants, receipts
from attestmem.retention.erasure import keys as destruction
from attestmem.retention.erasure.eraser import Eraser
from support import bytescan
from support.commands import run

ANN, BOB = "Ann Okafor", "Bob Lindqvist"
BIOPSY, MORTGAGE = "The biopsy showed a benign lesion", "The mortgage is fixed until 2031"
ASK_BIOPSY, ASK_MORTGAGE = "What did the biopsy show?", "Until when is the mortgage fixed?"


@pytest.fixture
def filled(memory):
    memory.remember_many([{"text": BIOPSY, "subject": ANN, "ref": "r1"}, {"text": MORTGAGE, "subject": BOB}])
    return memory


def texts(memory):
    return sorted(record.text for record in memory.records())


def states(memory):
    with memory._store.reading() as reading:
        return reading.connection.scalars(select(erasures.c.state).order_by(erasures.c.requested)).all()


class TestOnBothDatabases:
    @pytest.fixture
    def store_settings(self, any_database):
        return any_database

    def test_no_byte_of_an_erased_subject_is_left_open_or_closed(self, open_memory, folder, caplog):
        caplog.set_level(logging.DEBUG, "attestmem")
        memory = open_memory(keep_queries=True, attribution_seconds=3600)
        first = memory.remember(BIOPSY, subject=ANN, metadata={"ward": "Oncology-7"}, source="Dr Quist")
        corrected, summary = "The biopsy showed a malignant lesion", "Summary: a relative has a tumour"
        memory.correct(first.id, corrected)
        memory.challenge(first.id, reason="The slides were swapped")
        derived = memory.remember(summary, subject=BOB, derived_from=[first.id])
        memory.remember("Digest of the summaries", subject="Cem", derived_from=[derived.id])
        memory.remember("His sister holds the spare key", subject=BOB, mentions=[ANN])
        memory.remember_many(
            [{"text": MORTGAGE, "subject": BOB}, {"text": "Owes nothing", "subject": "Dana"}]
        )
        memory.grant("nurse", subject=ANN, purpose="Chemotherapy planning")
        memory.retention.release(memory.retention.hold(subject=ANN, reason="Malpractice suit").id)
        memory.recall(ASK_BIOPSY, subject=ANN)
        memory.recall("Does ann okafor's cousin skydive?", subject="Dana")
        memory.recall("Which yacht was leased?", subject="Dana")
        pending = memory.acting_as("stranger").recall("Was the lesion benign?", subject=ANN)
        gone = [BIOPSY, corrected, summary, "Digest of the summaries", "His sister holds the spare key"]
        notes = ["Oncology-7", "Quist", "swapped", "Chemotherapy", "Malpractice", "skydive", "lesion", ANN]
        traces = bytescan.traces(memory, folder, ANN, gone)
        memory.rebuild()
        on_disk = bytescan.found(folder, traces.all())
        assert on_disk >= traces.vectors and len(on_disk & traces.keys) == 5
        assert all(each in bytescan.readable(memory) for each in [*gone, *notes])

        certificate = memory.erase(subject=ANN)

        assert (certificate.records_erased, certificate.versions_erased) == (4, 5)
        assert certificate.vectors_found_before == 5
        assert certificate.keys_found_before == certificate.keys_destroyed >= 5
        assert not bytescan.found(folder, {*traces.all(), *bytescan.spellings(*notes[:-3])})
        left = bytescan.readable(memory) + certificate.note + caplog.text
        assert [each for each in [*gone, *notes] if each.lower() in left.lower()] == []
        assert "Which yacht was leased?" in left
        assert texts(memory) == ["Owes nothing", MORTGAGE] and memory.grants() == []
        assert memory.audit.recall(pending.receipt).cause == "not_permitted"
        assert memory.verify().erased_bodies > 0
        memory.close()
        assert not bytescan.found(folder, traces.all())
        assert bytescan.found(folder, {bytescan.vector(MORTGAGE)})

    def test_nothing_is_returned_during_the_rebuild_while_others_are(self, filled, monkeypatch):
        (record,) = filled.records(ANN)
        filled.grant("nurse", subject=ALL)
        nurse, listing = filled.acting_as("nurse"), filled.records()
        assert nurse.recall(ASK_BIOPSY).answerable
        seen = []

        def look():
            with pytest.raises(NotFound):
                nurse.get(record.id)
            seen.append(
                (
                    [
                        each.recall(ASK_BIOPSY, leads=True).model_dump_json().count("biopsy")
                        for each in (filled, nurse)
                    ],
                    nurse.recall(ASK_MORTGAGE).answerable,
                    texts(nurse),
                )
            )

        def looking_first(real):
            def step(*arguments):
                thread = threading.Thread(target=look)
                thread.start()
                thread.join(30)
                return real(*arguments)

            return step

        monkeypatch.setattr("attestmem.retention.erasure.keys._probes", looking_first(destruction._probes))
        monkeypatch.setattr(EdgeIndex, "prepare", looking_first(EdgeIndex.prepare))
        monkeypatch.setattr(Eraser, "_verify", looking_first(Eraser._verify))
        filled.erase(subject=ANN)
        assert seen == [([0, 0], True, [MORTGAGE])] * 3
        assert [each.text for each in listing] == [MORTGAGE]

    def test_erasures_from_several_threads_all_finish(self, memory):
        memory.remember_many(
            {"text": f"Note {n} of client {n % 5}", "subject": f"s{n % 5}"} for n in range(20)
        )
        counts = []
        threads = [
            threading.Thread(
                target=lambda name=name: counts.append(memory.erase(subject=name).records_erased)
            )
            for name in ("s0", "s1", "s2", "s2", "s3")
        ]
        for step in (threading.Thread.start, threading.Thread.join):
            for thread in threads:
                step(thread)
        assert sorted(counts) == [0, 4, 4, 4, 4]
        assert {record.subject for record in memory.records()} == {"s4"} and memory.verify().ok


def test_thousands_of_records_go_from_several_partitions(memory, folder, monkeypatch):
    monkeypatch.setattr(placement, "FILL", 400)
    monkeypatch.setattr(placement, "LIMIT", 800)
    monkeypatch.setattr(destruction, "_BATCH", 1200)
    rows = [{"text": f"Reading {n}", "subject": BOB if n % 25 == 0 else ANN} for n in range(2050)]
    memory.remember_many(rows)
    sample = {bytescan.vector(f"Reading {n}") for n in (1, 1001, 2049)}
    keys = len(bytescan.slots(folder))
    certificate = memory.erase(subject=ANN)
    assert certificate.records_erased == certificate.vectors_found_before == 1968
    assert certificate.partitions_rebuilt >= 4
    assert len(bytescan.slots(folder)) == keys - 1969
    assert not bytescan.found(folder, sample)
    assert len(texts(memory)) == 82


def test_names_and_text_in_any_script_are_erased(open_memory, folder):
    memory = open_memory(keep_queries=True)
    people = {
        "山田太郎": ("山田さんは糖尿病です", "山田太郎さんの薬は何ですか"),
        "Иван Петров": ("Аллергия на пенициллин", "Где живёт иван петров?"),
        "محمد العلي": ("يعاني من الربو", "أين يسكن محمد العلي"),
        "Zoë Müller": ("Hat Höhenangst 🎈", "Wo ist ZOË MÜLLERS Akte?"),
    }
    memory.remember_many({"text": said, "subject": name} for name, (said, _) in people.items())
    memory.remember(MORTGAGE, subject=BOB)
    for name, (said, asked) in people.items():
        memory.recall(asked, subject=BOB)
        traces = bytescan.traces(memory, folder, name, [said])
        assert len(traces.keys) == 4 and asked in bytescan.readable(memory)
        assert memory.erase(subject=unicodedata.normalize("NFD", name)).records_erased == 1
        assert not bytescan.found(folder, traces.all())
        assert not any(each in bytescan.readable(memory) for each in (name, said, asked))
    assert texts(memory) == [MORTGAGE]


def test_kept_queries_go_by_the_whole_name_even_if_it_has_no_records(open_memory):
    memory = open_memory(keep_queries=True)
    memory.remember(MORTGAGE, subject=BOB)
    stay = ["Is the total also due?", "Was ACME-48201 refunded?"]
    for query in (*stay, "Did Al call?", "Was acme 4820 refunded?"):
        memory.recall(query, subject=BOB)
    assert [memory.erase(subject=name).records_erased for name in ("Al", "ACME-4820", "*")] == [0, 0, 0]
    left = bytescan.readable(memory)
    assert all(query in left for query in stay)
    assert "Did Al" not in left and "acme 4820" not in left


def test_a_wildcard_or_an_unknown_name_touches_no_one(filled):
    for name in ("*", "%", "_", "Ann", "ann okafor", "Ann%", "' OR 1=1 --", "ALL", "owner", "default"):
        certificate = filled.erase(subject=name)
        assert (certificate.records_erased, certificate.keys_destroyed) == (0, 0)
    assert filled.erase(records=["*", "%", "0" * 32]).records_erased == 0
    for arguments in (
        {"subject": ""},
        {"subject": ALL},
        {"records": []},
        {},
        {"subject": ANN, "records": ["a"]},
    ):
        with pytest.raises(InvalidInput):
            filled.erase(**arguments)
    assert texts(filled) == [BIOPSY, MORTGAGE]
    filled.remember("A subject with an odd name", subject="*")
    assert filled.erase(subject="*").records_erased == 1
    assert texts(filled) == [BIOPSY, MORTGAGE]


def test_a_surviving_record_keeps_the_same_text_and_vector(filled):
    filled.remember(BIOPSY, subject=BOB)
    assert filled.erase(subject=ANN).records_erased == 1
    assert filled.recall(ASK_BIOPSY).evidence[0].record.subject == BOB


def test_history_and_the_past_show_nothing_erased(open_memory, clock):
    memory = open_memory(clock=clock)
    old = memory.remember("The dose is 5 mg", subject=ANN, key="dose")
    then = clock()
    new = memory.remember("The dose is 10 mg", subject=ANN, key="dose")
    assert memory.recall("What is the dose?", as_of=then).answerable
    memory.erase(records=[old.id])
    assert [each.text for each in memory.history(new.id)] == [new.text]
    assert "5 mg" not in memory.recall("What is the dose?", as_of=then, leads=True).model_dump_json()
    for read in (memory.get, memory.history):
        with pytest.raises(NotFound) as erased:
            read(old.id)
        with pytest.raises(NotFound) as unknown:
            read("0" * 32)
        assert str(erased.value) == str(unknown.value)


def test_no_cache_of_the_process_keeps_erased_text(memory):
    # Made at run time, so that no constant of this module holds them.
    word, name = (secrets.token_hex(8).translate(str.maketrans("0123456789", "ghjkmnpqrt")) for _ in range(2))
    one, other = word[:10], name[:10]

    def holders():
        gc.collect()
        objects = gc.get_objects()
        for each in objects:
            for item in gc.get_referents(each):
                if type(item) is str and (one in item or other in item) and item not in (one, other):
                    yield type(each)
                elif type(item) in (tuple, dict) and not gc.is_tracked(item):
                    objects.append(item)

    memory.remember(f"Has a rare {word}", subject=name)
    memory.grant("nurse", subject=name)
    kept = memory.acting_as("nurse").recall(f"Is there a rare {word}?", subject=name)
    memory.erase(subject=name)
    del word, name
    assert kept.answerable and list(holders())
    del kept
    assert list(holders()) == []


def test_it_works_where_sqlite_does_not_overwrite_what_it_deletes(open_memory, folder):
    memory = open_memory()
    engine = memory._store.ledger.database.engine
    event.listen(engine, "checkout", lambda connection, *_: connection.execute("PRAGMA secure_delete=OFF"))
    memory.remember_many([{"text": BIOPSY, "subject": ANN}, {"text": MORTGAGE, "subject": BOB}])
    traces = bytescan.traces(memory, folder, ANN, [BIOPSY])
    memory.erase(subject=ANN)
    assert not bytescan.found(folder, traces.all())


def test_a_scan_for_the_wrong_encoding_fails_its_control(filled, folder, monkeypatch):
    keys = bytescan.slots(folder)
    with monkeypatch.context() as patch:
        patch.setattr(EdgeIndex, "encode", lambda _, vector: vector.astype(">f4").tobytes())
        with pytest.raises(ErasureIncomplete, match="would prove nothing") as raised:
            filled.erase(subject=ANN)
    assert ANN not in str(raised.value)
    assert states(filled) == ["requested"] and bytescan.slots(folder) == keys
    assert texts(filled) == [MORTGAGE]
    filled.rebuild()
    assert states(filled) == ["certified"]


def test_a_soft_delete_fails_the_scan_and_a_rebuild_is_the_way_out(filled, folder, monkeypatch):
    def soft_delete(index, reading, successor):
        (old,) = (folder / "index" / "0").iterdir()
        new = shutil.copytree(old, old.with_name(f"{successor.id}-{successor.generation}"))
        shard = edge.EdgeShard.load(str(new))
        first = min(point.id for point in shard.scroll(edge.ScrollRequest())[0])
        shard.update(edge.UpdateOperation.delete_points([first]))
        shard.flush()
        assert shard.count(edge.CountRequest()) == 1
        shard.close()
        points = index._open[successor.id]._points
        np.save(new / "segments.npy", points[:, points[0] != first])
        mark = {"log": mark_at(reading, successor.latest), "checksum": checksum(new)}
        (new / MARK).write_text(json.dumps(mark))

    with monkeypatch.context() as patch:
        patch.setattr(EdgeIndex, "prepare", soft_delete)
        with pytest.raises(ErasureIncomplete, match=r"0 of their keys and 1 of their vectors.*rebuild"):
            filled.erase(subject=ANN)
    assert states(filled) == ["rebuilt"] and bytescan.found(folder, {bytescan.vector(BIOPSY)})
    filled.rebuild()
    assert states(filled) == ["certified"] and not bytescan.found(folder, {bytescan.vector(BIOPSY)})


def test_a_key_that_was_not_overwritten_fails_the_scan_and_a_later_try_mends_it(filled, folder, monkeypatch):
    traces = bytescan.traces(filled, folder, ANN, [BIOPSY])
    with monkeypatch.context() as patch:
        patch.setattr(filled._store.ledger.vault, "destroy", lambda _: None)
        with pytest.raises(ErasureIncomplete, match="2 of their keys"):
            filled.erase(subject=ANN)
    filled.rebuild()
    assert states(filled) == ["certified"] and not bytescan.found(folder, traces.all())


def test_a_stalled_eraser_in_another_process_is_not_waited_for_for_ever(filled, monkeypatch):
    monkeypatch.setattr("attestmem.ledger.files.anchor.LOCK_SECONDS", 0.05)
    with ThreadPoolExecutor(1) as pool, filled._store.ledger.anchor.erasing():
        assert "another process" in str(pool.submit(filled.erase, subject=ANN).exception(30))
    assert texts(filled) == [MORTGAGE]


def test_the_certificate_verifies_offline_and_no_field_can_be_changed(filled, open_memory, folder, tmp_path):
    certificate, key = filled.erase(subject=ANN), filled.maintenance.verifier_keys().current
    foreign = open_memory(tmp_path / "other").maintenance.verifier_keys().current
    filled.close()
    shutil.rmtree(folder)
    fields = json.loads(certificate.model_dump_json())
    Certificate(**fields).verify(key)
    assert any("backups" in limit for limit in certificate.limits) and "anonym" not in certificate.note
    with pytest.raises(IntegrityError):
        certificate.verify(foreign)
    for name, value in fields.items():
        other = {"ground": "retention"}.get(name) or (
            value + 1 if isinstance(value, int) else value[1:] if isinstance(value, list) else "1" + value[1:]
        )
        other = other if other != value else "0" + value[1:]
        changed = Certificate(**{**fields, name: other})
        with pytest.raises(IntegrityError):
            changed.verify(key)
        if name != "note":
            body = json.dumps(
                {each: v for each, v in {**fields, name: other}.items() if each != "note"}, indent=1
            )
            header, signature = certificate.note.partition("\n")[0], certificate.note.rpartition("\n\n")[2]
            with pytest.raises(IntegrityError, match="does not match"):
                Certificate.read(f"{header}\n{body}\n\n{signature}").verify(key)


def test_a_retry_or_an_import_brings_nothing_back_but_a_new_write_is_allowed(open_memory, folder, tmp_path):
    rows = [{"text": BIOPSY, "subject": ANN, "ref": "r1"}, {"text": "No ref", "subject": ANN}]
    file = tmp_path / "rows.jsonl"
    file.write_text("".join(json.dumps(row) + "\n" for row in [*rows, {"text": MORTGAGE, "subject": BOB}]))
    assert run("import", file, "--store", folder).code == 0
    with open_memory() as memory:
        memory.remember("Sent twice", subject=ANN, idempotency_key="k1")
        memory.erase(subject=ANN)
    again = run("import", file, "--store", folder, "--json").json()
    assert (again["written"], again["existing"], again["erased"]) == (0, 1, 2)
    memory = open_memory()
    for retry in (rows[0], {"text": "Sent twice", "subject": ANN, "idempotency_key": "k1"}):
        with pytest.raises(Erased) as raised:
            memory.remember(**retry)
        assert ANN not in str(raised.value) and retry["text"] not in str(raised.value)
    memory.remember("Came back as a patient", subject=ANN)
    assert texts(memory) == ["Came back as a patient", MORTGAGE]
    assert memory.erase(subject=ANN).records_erased == 1


def test_the_work_of_an_erasure_does_not_grow_with_the_store(memory, monkeypatch):
    monkeypatch.setattr(placement, "FILL", 20)
    steps = [0]

    def count():
        steps[0] += 1

    def cost(name):
        memory.remember_many({"text": f"Note {n}", "subject": name, "ref": f"r{n}"} for n in range(20))
        memory.grant("nurse", subject=name)
        signing.advance_anchor(memory._store.ledger)
        engine = memory._store.ledger.database.engine

        def counting(connection: sqlite3.Connection, *_):
            connection.set_progress_handler(count if threading.current_thread() is main else None, 10)

        event.listen(engine, "checkout", counting)
        steps[0] = 0
        certificate = memory.erase(subject=name)
        event.remove(engine, "checkout", counting)
        return steps[0], certificate

    def grow(first, number):
        monkeypatch.setattr(placement, "FILL", number)
        memory.remember_many({"text": "Filler", "subject": f"s{first + n // 4}"} for n in range(number))
        with memory._store.writing() as writing:
            sight = acting(writing, "owner")
            for n in range(number // 4):
                grants.grant(writing, sight, "clerk", f"s{first + n}", ALL, ["read"], None, None)
                receipts.log_read(writing, sight, "list", [])
        memory._runtime.attributor.drain()
        monkeypatch.setattr(placement, "FILL", 20)

    main = threading.current_thread()
    grow(0, 40)
    small, first = cost("first")
    grow(100, 800)
    large, second = cost("second")
    assert large < 1.15 * small
    assert (first.partitions_rebuilt, first.files_scanned) == (
        second.partitions_rebuilt,
        second.files_scanned,
    )
