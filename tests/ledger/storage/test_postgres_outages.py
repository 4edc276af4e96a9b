"""PostgreSQL stopped, frozen and read from its disk. Each uses a server or a relay of the test's own."""

import base64
import logging
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from sqlalchemy import make_url

from attestmem import AttestmemError, ServiceUnavailable
from attestmem.ledger.storage import postgres
from attestmem.ledger.storage.database import Database, postgres_engine
from support.servers.databases import changed, connected, database_settings, own_server
from support.servers.links import Link
from support.servers.serving import until

TEXT = "Refunded the April invoice"


@pytest.fixture(scope="module")
def own():
    with own_server() as server:
        yield server


@pytest.fixture
def url():
    with database_settings("postgres") as chosen:
        yield chosen["database_url"]


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(postgres, "PATIENCE", 0.2)
    monkeypatch.setattr(postgres, "REST", 1.0)


@contextmanager
def relayed(url):
    """A link to the test's database, and the URL that goes through it."""
    target = make_url(url)
    with Link(target.port or 5432, target.host).running() as link:
        yield link, changed(url, host="127.0.0.1", port=link.port) + "&connect_timeout=2"


def test_a_stopped_server_is_unavailable_and_service_resumes(own, open_memory, caplog):
    caplog.set_level(logging.DEBUG)
    memory = open_memory(database_url=own.new_database("stopped"))
    record = memory.remember(TEXT, subject="a")
    own.control("pause")
    try:
        result = memory.recall(TEXT)
        assert (result.outcome, result.retryable) == ("unavailable", True)
        for call in (lambda: memory.remember("Lost", subject="a"), lambda: memory.get(record.id)):
            with pytest.raises(ServiceUnavailable):
                call()
    finally:
        own.control("resume")
    assert memory.recall(TEXT).answerable
    assert [each.text for each in memory.records()] == [TEXT]
    assert memory.verify().ok
    assert "cannot be used" in caplog.text
    assert make_url(own.url).password not in caplog.text


def test_a_frozen_server_is_unavailable_to_every_thread_and_service_resumes(impatient, url, open_memory):
    with relayed(url) as (relay, through), open_memory(database_url=through) as memory:
        memory.remember(TEXT, subject="a")
        relay.freeze(new_ones=True)
        with ThreadPoolExecutor(24) as pool:
            writes = [pool.submit(memory.remember, "Lost", subject="a") for _ in range(20)]
            recalls = [pool.submit(memory.recall, TEXT) for _ in range(4)]
            # One after another, the writes alone would take 40 seconds to give up.
            assert {type(each.exception(timeout=20)) for each in reversed(writes)} == {ServiceUnavailable}
            assert {each.result(timeout=20).outcome for each in recalls} == {"unavailable"}
        relay.freezes_new_ones = False
        until(lambda: memory.recall(TEXT).answerable)
        assert [each.text for each in memory.records()] == [TEXT]


def test_a_lost_connection_is_given_up_but_a_long_statement_is_not(impatient, url):
    with relayed(url) as (relay, through):
        database = Database(postgres_engine(through))
        with pytest.raises(ServiceUnavailable, match="stopped answering"), database.writing() as connection:
            assert connection.exec_driver_sql("SELECT 7 FROM pg_sleep(1)").scalar() == 7
            relay.freeze(new_ones=False)
            connection.exec_driver_sql("SELECT 1")
        with database.writing() as connection:
            assert connection.exec_driver_sql("SELECT 8").scalar() == 8
        database.close()


def test_a_stalled_writer_loses_the_append_lock_and_is_not_acknowledged(url):
    hasty = make_url(url)
    options = f"{hasty.query['options']} -cidle_in_transaction_session_timeout=300"
    stalled = Database(postgres_engine(changed(url, query={"options": options})))
    other = Database(postgres_engine(url))
    with pytest.raises(ServiceUnavailable), stalled.writing(), other.writing() as connection:
        assert connection.exec_driver_sql("SHOW idle_in_transaction_session_timeout").scalar() == "20s"
    stalled.close()
    other.close()


def test_commits_are_synchronous_even_if_the_server_says_otherwise(url):
    engine = postgres_engine(changed(url, query={"options": "-csynchronous_commit=off"}))
    with engine.connect() as connection:
        assert connection.exec_driver_sql("SHOW synchronous_commit").scalar() == "on"
    engine.dispose()


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://postgres:Sw0rdfish@{at}/postgres",
        "postgresql://postgres:x@Sw0rdfish@{at}/postgres",
        "postgresql://postgres:x@y/Sw0rdfish@{at}/postgres",
        "postgresql://postgres:x@y?Sw0rdfish@{at}/postgres",
        "postgresql://postgres:Sw0rdfish/postgres",
        "postgresql://postgres@{at}/postgres?password=Sw0rdfish",
        "postgresql://postgres:Sw0rdfish@{at}/postgres?nonsense=1",
        "postgresql://Sw0rdfish:Sw0rdfish@{at}/postgres",
        "mysql://postgres:Sw0rdfish@{at}/postgres",
        "password=Sw0rdfish",
    ],
)
def test_a_password_is_never_in_an_error_or_a_log(own, open_memory, form, caplog):
    caplog.set_level(logging.DEBUG)
    with pytest.raises(AttestmemError) as raised:
        open_memory(database_url=form.format(at=f"127.0.0.1:{make_url(own.url).port}"))
    assert "sw0rdfish" not in ("".join(traceback.format_exception(raised.value)) + caplog.text).lower()


def test_no_key_text_or_name_reaches_the_heap_or_the_write_ahead_log(own, open_memory, folder):
    url = own.new_database("scanned")
    memory = open_memory(database_url=url, keep_queries=True)
    words = {
        "text": "Quillfeather takes warfarin",
        "subject": "Odalys Brankovic",
        "scope": "haematology-ward",
        "key": "anticoagulant-in-use",
        "ref": "chart-entry-77120",
        "source": "referral-letter-x",
        "speaker": "Doctor Vanterpool",
        "thread": "consultation-9931",
        "idempotency_key": "retry-key-55102",
    }
    more = [
        "Tiberius Okonkwo",
        "triage-assistant",
        "second opinion wanted",
        "Is Zephyrine allergic?",
        "coroner asks",
    ]
    record = memory.remember(**words, mentions=[more[0]], metadata={"note": more[2]})
    memory.grant(more[1], subject=words["subject"], purpose=more[2])
    memory.acting_as(more[1]).recall(more[3], subject=words["subject"])
    memory.retention.release(memory.retention.hold(subject=words["subject"], reason=more[4]).id)
    vault = memory._store.ledger.vault
    slots = [slot for slot in range(vault.size()) if vault.key(slot)]
    keys = [vault.key(-1), *map(vault.key, slots), *(vault.wrapped(slot)[:32] for slot in slots)]
    keys += [
        base64.b64decode((folder / "keys/master.key").read_text()),
        (folder / "keys/root.key").read_bytes()[:32],
    ]
    secrets = [*keys, *(each.encode() for each in (*words.values(), *more))]
    secrets += [each.hex().encode() for each in keys] + [base64.b64encode(each)[:32] for each in keys]
    secrets += [b"Quillfeather", memory._runtime.models.embed([words["text"]])[0].tobytes()[:32]]
    memory.erase(subject=words["subject"])
    with connected(url) as connection:
        connection.execute("ANALYZE")
        connection.execute("CHECKPOINT")
        number = connection.execute("SELECT oid FROM pg_database WHERE datname = 'scanned'").fetchone()[0]
    assert len(slots) > 6
    for part in (f"base/{number}", "pg_wal"):
        data = b"".join(
            path.read_bytes() for path in (own.folder / "data" / part).iterdir() if path.is_file()
        )
        assert record.id.encode() in data, "the scan must find what the database does hold"
        assert [secret for secret in secrets if secret in data] == []
