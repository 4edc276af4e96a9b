"""Making and erasing tenants, on each kind of storage."""

import os
import uuid
from pathlib import Path

import pytest

from attestmem import Denied, Memory
from attestmem.config.store import load_config
from attestmem.ledger.files import durable
from attestmem.retention.erasure.certificate import Certificate
from support import bytescan
from support.commands import run
from support.servers.databases import changed, connected, postgres_url
from support.servers.qdrant import LocalQdrant
from support.servers.tenants import created, hosting
from support.standin import StandInModels

REFUND, ALLERGY = "Refunded the April invoice", "Allergic to penicillin"


def erased(root, name="north"):
    return run("tenant", "erase", name, "--tenants", root, "--yes", "--json")


def test_an_erased_tenant_leaves_only_its_certificate_while_the_server_runs(root, tokens, tmp_path):
    with Memory.open(root / "north", models=StandInModels()) as memory:
        memory.correct(memory.remember(ALLERGY, subject="Odalys").id, REFUND, expected_version=1)
        memory.remember(ALLERGY, subject="Tiberius")
        memory.erase(subject="Tiberius")
        assert memory.recall(REFUND).answerable
        traces = bytescan.traces(memory, root / "north", "Odalys", [REFUND]).all()
        (tmp_path / "north.vkey").write_text(memory.verify().verifier_key)
    # Second names for the same blocks, which show whether they were overwritten or only unlinked.
    kept = [root / "north/keys" / name for name in ("slots/00000000", "root.key", "master.key")]
    for file in kept:
        os.link(file, tmp_path / file.name)
    assert bytescan.found(root, traces)
    with (
        hosting(root) as server,
        server.connect(tokens["north"]) as north,
        server.connect(tokens["south"]) as south,
    ):
        hold = north.retention.hold(subject="Odalys", reason="A claim")
        refused = erased(root)
        assert (refused.code, "legal holds" in refused.err, north.recall(REFUND).answerable) == (
            1,
            True,
            True,
        )
        north.retention.release(hold.id)
        assert run("tenant", "erase", "north", "--tenants", root).code == 2
        certificate = Certificate(**erased(root).json())
        with pytest.raises(Denied):
            north.verify()
        assert south.verify().ok
        with server.connect(created(root, "north")) as successor, pytest.raises(Denied):
            assert not list(successor.records())
            north.verify()
    assert (certificate.records_erased, certificate.versions_erased) == (1, 2)
    assert not bytescan.found(root, traces)
    assert not any(b"".join((tmp_path / file.name).read_bytes() for file in kept))
    (file,) = (root / "_certificates").iterdir()
    assert file.read_text() == certificate.note
    assert run("verify", file, "--key", tmp_path / "north.vkey").code == 0


class Killed(BaseException):
    pass


@pytest.mark.parametrize(
    "after", ["north", "keys", "root.key.erasing", "00000000", "_certificates", "master.key"]
)
def test_an_erasure_that_is_cut_short_signs_nothing_early_and_is_finished_by_another(
    root, after, monkeypatch
):
    created(root, "north")
    run("remember", REFUND, "--subject", "a", "--store", root / "north")
    sync = durable.sync

    def dying(path):
        sync(path)
        if Path(path).name == after and (root / "_erasing" / "north").exists():
            raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(durable, "sync", dying)
        erased(root)
    assert bool(list(root.glob("_certificates/*"))) == (after in ("_certificates", "master.key"))
    assert run("tenant", "list", "--tenants", root).out == "north (erasing)\n"
    assert run("tenant", "create", "north", "--tenants", root).code == 2
    certificate = Certificate(**erased(root).json())
    certificate.verify(certificate.verifier_key)
    assert certificate.records_erased == 1
    assert [path.parent.name for path in root.rglob("*") if path.is_file() and path.stat().st_size] == [
        "_certificates"
    ]


@pytest.fixture
def roles():
    """The URLs of an owner and of an application's role, as deploy/postgres-roles.sql makes them."""
    name = f"tenants_{uuid.uuid4().hex}"
    with connected(postgres_url()) as admin:
        admin.execute(f"CREATE ROLE {name} LOGIN PASSWORD 'x'")
        admin.execute(f"CREATE ROLE {name}_owner LOGIN PASSWORD 'x' IN ROLE {name}")
        admin.execute(f"CREATE DATABASE {name} OWNER {name}_owner")
        yield (
            name,
            *(
                changed(postgres_url(), username=role, password="x", database=name)
                for role in (f"{name}_owner", name)
            ),
        )
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
        admin.execute(f"DROP ROLE {name}_owner, {name}")


def test_on_postgres_and_qdrant_each_has_its_own_schema_and_collections(root, roles, monkeypatch):
    role, owner, application = roles

    def held():
        with connected(owner) as connection:
            found = connection.execute(
                "SELECT schemaname FROM pg_tables WHERE tablename = 'events'"
            ).fetchall()
        return len(found), len(qdrant.names())

    root.mkdir()
    with LocalQdrant() as qdrant:
        (root / "config.toml").write_text(f'qdrant_url = "{qdrant.url}"\n[tasks]\n"small talk" = "fast"\n')
        monkeypatch.setenv("ATTESTMEM_DATABASE_URL", owner)
        assert run("tenant", "create", "north", "--tenants", root, "--grant-to", "nobody").code == 2
        assert (held(), (root / "north").exists()) == ((0, 0), False)
        tokens = {
            text: created(root, name, "--grant-to", role)
            for name, text in (("north", REFUND), ("south", ALLERGY))
        }
        assert load_config(root / "north").tasks == {"small talk": "fast"}
        assert load_config(root / "north").qdrant_collections == 3
        monkeypatch.setenv("ATTESTMEM_DATABASE_URL", application)
        with hosting(root) as server:
            for text, token in tokens.items():
                with server.connect(token) as memory:
                    memory.remember(text, subject="1001")
                    assert [memory.recall(each).answerable for each in tokens] == [
                        each == text for each in tokens
                    ]
            assert held() == (2, 2)
            monkeypatch.setenv("ATTESTMEM_DATABASE_URL", owner)
            assert erased(root).json()["records_erased"] == 1
            assert held() == (1, 1)
            with server.connect(tokens[ALLERGY]) as south:
                assert south.recall(ALLERGY).answerable


def test_a_store_in_a_schema_that_is_not_ours_loses_its_tables_and_no_others(root, roles):
    (root / "north").mkdir(parents=True)
    (root / "north" / "config.toml").write_text(f'database_url = "{roles[1]}"')
    run("remember", REFUND, "--subject", "a", "--store", root / "north")
    with connected(roles[1]) as connection:
        connection.execute("CREATE TABLE invoices (id int)")
        assert erased(root).json()["records_erased"] == 1
        tables = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").fetchall()
    assert tables == [("invoices",)]


@pytest.mark.parametrize("name", ["", "..", "../north", "a/b", "_server", ".hidden", "x" * 64, "nörd", "a\n"])
def test_a_name_that_is_no_plain_folder_is_refused(root, name):
    for command in (("create", name), ("erase", name, "--yes")):
        assert run("tenant", *command, "--tenants", root).code == 2
    assert not root.exists()


def test_what_would_be_shared_or_overwritten_is_refused(root, tokens, monkeypatch):
    assert "already" in run("tenant", "create", "north", "--tenants", root).err
    assert "is a store" in run("tenant", "list", "--tenants", root / "north").err
    assert "no such tenant" in erased(root, "west").err
    assert "either" in run("serve", "--tenants", root, "--store", root / "north").err
    with monkeypatch.context() as patch:
        patch.setenv("ATTESTMEM_DATABASE_URL", "postgresql://nobody@127.0.0.1:1/none")
        assert "no database_schema of its own" in erased(root).err
    monkeypatch.setenv("ATTESTMEM_KEYS_DIR", str(root / "keys"))
    assert "would share keys_dir" in run("tenant", "create", "west", "--tenants", root).err
