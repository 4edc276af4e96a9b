"""PostgreSQL behind a real PgBouncer, and one that has no room for another connection."""

import os
import shutil
import subprocess
import uuid
from contextlib import contextmanager

import pytest
from sqlalchemy import make_url

from attestmem import StoreError
from attestmem.ledger.storage import postgres
from attestmem.ledger.storage.database import Database, postgres_engine
from support.servers.databases import changed, connected, database_settings
from support.servers.serving import free_port, is_listening, until

TEXT = "Refunded the April invoice"


@pytest.fixture
def url(monkeypatch):
    monkeypatch.setattr(postgres, "PATIENCE", 0.3)
    with database_settings("postgres") as chosen:
        yield chosen["database_url"]


@contextmanager
def pooled(url, folder, mode="session", size=20):
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin") or pytest.skip("no PgBouncer")
    direct, port = make_url(url), free_port()
    (folder / "users").write_text(f'"{direct.username}" "{direct.password}"\n')
    (folder / "pgbouncer.ini").write_text(
        f"[databases]\n* = host={direct.host} port={direct.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
        f"listen_port = {port}\nunix_socket_dir =\nauth_type = scram-sha-256\nauth_file = {folder}/users\n"
        f"pool_mode = {mode}\ndefault_pool_size = {size}\n"
    )
    user = ["--user", "postgres"] if os.getuid() == 0 else []
    with subprocess.Popen([program, "--quiet", *user, folder / "pgbouncer.ini"]) as process:
        try:
            until(lambda: is_listening(port), 20)
            yield changed(url, port=port)
        finally:
            process.kill()


def test_a_store_works_through_the_pooler_in_its_own_schema_and_a_long_statement_ends(
    url, tmp_path, open_memory
):
    with pooled(url, tmp_path) as through, open_memory(database_url=through) as memory:
        memory.remember(TEXT, subject="a")
        with memory._store.ledger.database.writing() as connection:
            assert connection.exec_driver_sql("SELECT 7 FROM pg_sleep(1)").scalar() == 7
        assert memory.recall(TEXT).answerable
        assert memory.erase(subject="a").records_erased == 1
        size = memory.verify().events
    with connected(url) as connection:
        assert connection.execute("SELECT count(*) FROM events").fetchone()[0] >= size > 3


def test_nothing_is_written_on_a_session_that_another_client_has_set_up(url, tmp_path):
    with pooled(url, tmp_path, "transaction", size=1) as through:
        first, second = (Database(postgres_engine(through)) for _ in range(2))
        with first.reading(), second.reading():
            pass
        with pytest.raises(StoreError, match="session mode"), first.writing():
            pass
        first.close()
        second.close()


@pytest.mark.parametrize(
    "options",
    [
        "-csearch_path=b",
        "-c search_path=b",
        "--search_path=b",
        "-csearch_path=a -cwork_mem=5MB -csearch_path=b",
    ],
)
def test_the_schema_is_taken_from_any_spelling_of_the_option(url, options):
    engine = postgres_engine(changed(url, query={"options": options}))
    with engine.connect() as connection:
        assert connection.exec_driver_sql("SHOW search_path").scalar() == "b"
        assert (connection.exec_driver_sql("SHOW work_mem").scalar() == "5MB") == ("work_mem" in options)
    engine.dispose()


def test_a_long_statement_is_not_given_up_when_the_server_has_no_room_to_be_asked(url):
    role = f"lone_{uuid.uuid4().hex}"
    with connected(url) as admin:
        admin.execute(f"CREATE ROLE {role} LOGIN PASSWORD 'secret' CONNECTION LIMIT 1")
        database = Database(postgres_engine(changed(url, username=role, password="secret")))
        try:
            with database.reading() as connection:
                assert connection.exec_driver_sql("SELECT 7 FROM pg_sleep(1)").scalar() == 7
        finally:
            database.close()
            admin.execute(f"DROP ROLE {role}")
