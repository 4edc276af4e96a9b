"""The application's role can run the whole product, and cannot alter the log."""

import uuid

import psycopg
import pytest

from attestmem import ServiceUnavailable
from support.commands import run
from support.servers.databases import changed, connected, database_settings

TEXT = "Refunded the April invoice"


@pytest.fixture
def owner_url():
    with database_settings("postgres") as chosen:
        yield chosen["database_url"]


@pytest.fixture
def role(owner_url):
    name = f'App "{uuid.uuid4().hex[:8]}" 100%'
    quoted = psycopg.sql.Identifier(name).as_string()
    with connected(owner_url) as owner:
        owner.execute(f"CREATE ROLE {quoted} LOGIN PASSWORD 'app-secret'")
        yield name
        owner.execute(f"DROP OWNED BY {quoted}")
        owner.execute(f"DROP ROLE {quoted}")


@pytest.fixture
def app_url(owner_url, role):
    return changed(owner_url, username=role, password="app-secret")


@pytest.fixture
def migrate(owner_url, role, folder):
    def as_owner(to=role):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("ATTESTMEM_DATABASE_URL", owner_url)
            return run("migrate", "--grant-to", to, "--store", folder, "--json")

    return as_owner


def test_the_role_runs_everything_but_cannot_alter_the_log(migrate, app_url, open_memory, folder):
    assert migrate().json()["revision"]
    assert not folder.exists()
    memory = open_memory(database_url=app_url)
    memory.remember(TEXT, subject="a")
    memory.remember("Allergic to penicillin", subject="b")
    assert memory.recall("zebra crossing").outcome == "no_match"
    assert memory.erase(subject="b").records_erased == 1
    assert memory.rebuild().passages == 1
    with connected(app_url) as app:
        schema = app.execute("SELECT current_schema()").fetchone()[0]
        for statement in (
            "UPDATE events SET type = 'x'",
            "DELETE FROM events",
            "TRUNCATE events",
            "DROP TABLE events",
            "ALTER TABLE events RENAME TO old",
            "ALTER TABLE events DISABLE TRIGGER events_append_only",
            "DROP TRIGGER events_append_only ON events",
            "DROP FUNCTION refuse_change CASCADE",
            "SET session_replication_role = replica",
            "UPDATE bodies SET slot = 0",
            "DELETE FROM subtrees",
            "DELETE FROM alembic_version",
            f"DROP SCHEMA {schema} CASCADE",
        ):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                app.execute(statement)
        memory.close()
        app.execute("DROP TABLE versions")
    memory = open_memory(database_url=app_url)
    assert memory.recall(TEXT).answerable
    assert memory.verify().ok


def test_the_trigger_stops_the_owner_too(owner_url, open_memory):
    open_memory(database_url=owner_url).close()
    with connected(owner_url) as owner:
        for statement in ("UPDATE events SET type = 'x'", "DELETE FROM events", "TRUNCATE events"):
            with pytest.raises(psycopg.errors.RaiseException, match="append-only"):
                owner.execute(statement)


def test_a_store_that_the_owner_began_is_handed_over(migrate, owner_url, app_url, open_memory):
    with open_memory(database_url=owner_url) as memory:
        memory.remember(TEXT, subject="a")
    assert migrate().code == 0
    memory = open_memory(database_url=app_url)
    assert migrate().code == 0
    assert memory.rebuild().passages == 1
    assert memory.recall(TEXT).answerable


def test_a_store_moves_from_sqlite_as_the_guide_says(
    migrate, owner_url, app_url, open_memory, folder, tmp_path
):
    with open_memory() as memory:
        memory.remember(TEXT, subject="a")
    assert run("backup", "--out", tmp_path / "backup", "--store", folder).code == 0
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ATTESTMEM_DATABASE_URL", owner_url)
        assert run("restore", tmp_path / "backup", "--store", folder, "--json").json()
        assert migrate().code == 0
        patch.setenv("ATTESTMEM_DATABASE_URL", app_url)
        assert run("backup", "--out", tmp_path / "second", "--store", folder, "--json").json()
    memory = open_memory(database_url=app_url)
    assert memory.recall(TEXT).answerable
    assert memory.erase(subject="a").records_erased == 1
    assert memory.verify().ok


def test_a_role_with_no_grant_is_told_how_to_get_one(app_url, open_memory, folder):
    with pytest.raises(ServiceUnavailable, match="attestmem migrate --grant-to"):
        open_memory(database_url=app_url)


@pytest.mark.parametrize(
    ("power", "said"),
    [
        ("ALTER ROLE {role} SUPERUSER", "superuser"),
        ("ALTER ROLE {role} CREATEROLE", "create roles"),
        ("GRANT pg_write_all_data TO {role}", "may change events"),
        ("GRANT pg_write_server_files TO {role}", "files"),
    ],
)
def test_a_role_that_could_alter_the_log_is_refused_and_nothing_is_made(
    migrate, owner_url, role, power, said
):
    with connected(owner_url) as owner:
        owner.execute(power.format(role=psycopg.sql.Identifier(role).as_string()))
        refused = migrate()
        assert (refused.code, said in refused.err) == (2, True)
        assert owner.execute("SELECT to_regclass('events')").fetchone() == (None,)


def test_an_unknown_role_is_named(migrate):
    assert "no role 'nobody'" in migrate("nobody").err
