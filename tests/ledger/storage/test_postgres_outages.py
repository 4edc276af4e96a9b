"""PostgreSQL stopped, frozen and read from its disk. Each uses a server or a relay of the test's own."""

import base64
import logging
import selectors
import socket
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest
from sqlalchemy import make_url

from attestmem import AttestmemError, ServiceUnavailable
from attestmem.ledger.storage import postgres
from attestmem.ledger.storage.database import Database, postgres_engine
from support.servers.databases import changed, connected, database_settings, own_server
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


class Relay:
    """Passes connections on to the test's database. A frozen one stays open, and nothing gets through."""

    def __init__(self, url):
        target = make_url(url)
        self._target, self._listener = (
            (target.host, target.port or 5432),
            socket.create_server(("127.0.0.1", 0)),
        )
        self.url = changed(url, host="127.0.0.1", port=self._listener.getsockname()[1]) + "&connect_timeout=2"
        self.frozen, self.swallowing, self._sockets, self._stopping = set(), False, set(), False

    def freeze(self, *, new_ones):
        self.swallowing = new_ones
        self.frozen |= self._sockets

    def _run(self):
        with selectors.DefaultSelector() as watched:
            watched.register(self._listener, selectors.EVENT_READ)
            while not self._stopping:
                for key, _ in watched.select(0.05):
                    if key.fileobj is self._listener:
                        near, far = self._listener.accept()[0], socket.create_connection(self._target)
                        for end, other in ((near, far), (far, near)):
                            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                            watched.register(end, selectors.EVENT_READ, other)
                        self._sockets |= {near, far}
                        self.frozen |= {near, far} if self.swallowing else set()
                        continue
                    data = b""
                    with suppress(OSError):
                        data = key.fileobj.recv(1 << 16)
                        if key.fileobj not in self.frozen:
                            key.data.sendall(data)
                    if not data:
                        watched.unregister(key.fileobj)
                        with suppress(OSError):
                            key.data.shutdown(socket.SHUT_RDWR)

    @contextmanager
    def running(self):
        (thread := threading.Thread(target=self._run)).start()
        try:
            yield self
        finally:
            self._stopping = True
            thread.join()
            for each in (self._listener, *self._sockets):
                each.close()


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
    with Relay(url).running() as relay, open_memory(database_url=relay.url) as memory:
        memory.remember(TEXT, subject="a")
        relay.freeze(new_ones=True)
        with ThreadPoolExecutor(24) as pool:
            writes = [pool.submit(memory.remember, "Lost", subject="a") for _ in range(20)]
            recalls = [pool.submit(memory.recall, TEXT) for _ in range(4)]
            # One after another, the writes alone would take 40 seconds to give up.
            assert {type(each.exception(timeout=20)) for each in reversed(writes)} == {ServiceUnavailable}
            assert {each.result(timeout=20).outcome for each in recalls} == {"unavailable"}
        relay.swallowing = False
        until(lambda: memory.recall(TEXT).answerable)
        assert [each.text for each in memory.records()] == [TEXT]


def test_a_lost_connection_is_given_up_but_a_long_statement_is_not(impatient, url):
    with Relay(url).running() as relay:
        database = Database(postgres_engine(relay.url))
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
