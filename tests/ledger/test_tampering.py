import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from attestmem import IntegrityError, Memory, StaleLog
from attestmem.ledger.proofs.merkle import leaf_hash
from support import bytescan
from support.standin import StandInModels


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original") / "store"
    with Memory.open(folder, models=StandInModels()) as memory:
        memory.remember_many({"text": f"Note {n}", "subject": f"patient-{n % 3}"} for n in range(30))
        memory.revoke(memory.grant("nurse", subject="patient-1", purpose="Rounds").id)
        memory.acting_as("nurse").recall("Note 4")
        memory.erase(subject="patient-2")
    return folder


@pytest.fixture
def database(original, folder):
    shutil.copytree(original, folder, ignore=shutil.ignore_patterns("index"))
    with closing(sqlite3.connect(folder / "ledger.db", isolation_level=None)) as connection:
        yield connection


@pytest.fixture
def unguarded(database):
    database.executescript("DROP TRIGGER events_no_update; DROP TRIGGER events_no_delete")
    return database


@pytest.fixture
def live(database):
    """The position of a record that was not erased."""
    return database.execute(
        "SELECT position FROM bodies WHERE name = 'content' ORDER BY 1 LIMIT 1 OFFSET 5"
    ).fetchone()[0]


def failure(folder):
    with pytest.raises(IntegrityError) as caught, Memory.open(folder, models=StandInModels()) as memory:
        memory.verify()
    assert str(caught.value.position) in str(caught.value)
    return caught.value


def test_an_untouched_copy_verifies_after_an_erasure(database, open_memory):
    report = open_memory().verify()
    assert report.events == database.execute("SELECT count(*) FROM events").fetchone()[0]
    assert report.erased_bodies > 20


@pytest.mark.parametrize("statement", ["UPDATE events SET time = 0", "DELETE FROM events"])
def test_the_database_refuses_to_change_events(database, statement):
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        database.execute(statement)


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE events SET envelope = CAST(replace(envelope, 'Written', 'X') AS BLOB) WHERE position = ?",
        "UPDATE events SET envelope = 'text' WHERE position = ?",
        "UPDATE events SET time = time + 1 WHERE position = ?",
        "UPDATE events SET type = 'AuditRead' WHERE position = ?",
        "UPDATE events SET hash = zeroblob(32) WHERE position = ?",
        "DELETE FROM events WHERE position = ?",
        "DELETE FROM events WHERE position >= ?",
        "DELETE FROM bodies WHERE position = ? AND name = 'content'",
        "DELETE FROM bodies WHERE position = ? AND name = 'vectors'",
        "DELETE FROM bodies WHERE position = ? AND name = 'facts'",
        "UPDATE bodies SET sealed = zeroblob(length(sealed)) WHERE position = ? AND name = 'content'",
        "UPDATE bodies SET sealed = zeroblob(length(sealed)) WHERE position = ? AND name = 'facts'",
        "UPDATE bodies SET slot = slot + 1 WHERE position = ? AND name = 'content'",
    ],
)
def test_a_change_is_caught_at_its_position(unguarded, live, folder, statement):
    unguarded.execute(statement, [live])
    assert failure(folder).position == live


def test_an_edit_with_a_matching_hash_is_caught(unguarded, live, folder):
    (envelope,) = unguarded.execute("SELECT envelope FROM events WHERE position = ?", [live]).fetchone()
    forged = envelope.replace(json.loads(envelope)["facts"].encode(), b"0" * 64)
    unguarded.execute(
        "UPDATE events SET envelope = ?, hash = ? WHERE position = ?", [forged, leaf_hash(forged), live]
    )
    assert failure(folder).position == live


def test_reordering_is_caught(unguarded, live, folder):
    for table in ("events", "bodies"):
        for old, new in ((live, -1), (live + 1, live), (-1, live + 1)):
            unguarded.execute(f"UPDATE {table} SET position = ? WHERE position = ?", [new, old])
    assert failure(folder).position == live


def test_dropping_only_the_last_event_is_caught_by_the_anchor(unguarded, folder):
    (last,) = unguarded.execute("SELECT max(position) FROM events").fetchone()
    for table in ("events", "bodies"):
        unguarded.execute(f"DELETE FROM {table} WHERE position = ?", [last])
    error = failure(folder)
    assert isinstance(error, StaleLog)
    assert error.position == last


def test_a_key_that_no_erasure_explains_is_missed(database, live, open_memory):
    memory = open_memory()
    (slot,) = database.execute(
        "SELECT slot FROM bodies WHERE position = ? AND name = 'content'", [live]
    ).fetchone()
    memory._store.ledger.vault.destroy([slot])
    with pytest.raises(IntegrityError, match=f"key to the content of event {live} is missing"):
        memory.verify()


def test_envelopes_name_and_link_no_one(database):
    handles = {handle for (handle,) in database.execute("SELECT handle FROM names")}
    for (envelope,) in database.execute("SELECT envelope FROM events"):
        assert set(json.loads(envelope)) == {
            "facts",
            "format",
            "parts",
            "position",
            "previous",
            "time",
            "type",
        }
        assert not any(handle.encode() in envelope for handle in handles)


def test_no_file_holds_plaintext(original):
    assert max(path.stat().st_size for path in original.rglob("*")) > 8_000_000  # The index's files count.
    assert not bytescan.found(original, {b"patient-", b"nurse", b"Rounds", b"Note 4"})
