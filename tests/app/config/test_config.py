"""Reading a store's settings, its lock, and stores from a later release."""

import json
import os
import re
import sqlite3
import traceback
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import make_url

from attestmem import InvalidInput, StoreError
from attestmem.config.service import ServiceSettings
from attestmem.config.store import Config, load_config
from attestmem.ledger.errors import NewerFormat, StoreLocked
from support.commands import run
from support.servers.databases import connected, database_settings

ROOT = Path(__file__).parents[3]
SAMPLE = (
    'format = 1\nprofile = "strict"  # für die Klinik\nkeys_dir = "schlüssel"\n\n[tasks]\nchat = "fast"\n'
)


@pytest.fixture
def load(tmp_path):
    def from_text(text, **overrides):
        (tmp_path / "config.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_config(tmp_path, overrides)

    return from_text


def settings_pages():
    service = (
        (ROOT / "docs/engineers/service.md").read_text().partition("\n## Settings\n")[2].partition("\n## ")[0]
    )
    return (ROOT / "docs/operators/configuration.md").read_text() + service


def test_the_manual_lists_every_setting_and_no_other():
    page = settings_pages()
    listed = set(re.findall(r"^\| `(\w+)` \|", page, re.MULTILINE))
    assert {name for name in listed if name.islower()} == {
        *Config.model_fields,
        *ServiceSettings.model_fields,
    }
    sources = [
        path
        for layer in ("app", "audit", "ledger", "models", "projections", "recall", "records", "retention")
        for path in (ROOT / layer).rglob("*.py")
    ]
    read = {name for path in sources for name in re.findall(r'"(ATTESTMEM_\w*[A-Z])"', path.read_text())}
    assert "ATTESTMEM_STORE" in read
    assert read - {f"ATTESTMEM_{name.upper()}" for name in Config.model_fields} <= listed


def test_the_manuals_defaults_are_the_products_and_its_example_loads(load):
    page = settings_pages()
    shown = dict(re.findall(r"^\| `([a-z_]+)` \| `([^`|]*)` \|", page, re.MULTILINE))
    for name, field in {**Config.model_fields, **ServiceSettings.model_fields}.items():
        pinned = name in ("embedder", "reranker", "reader")
        if not (field.default_factory or pinned) and field.default not in (None, ""):
            assert shown[name].lower() == str(field.default).lower(), name
    config = load(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    assert ServiceSettings(**config.service).port == 8443


def test_arguments_beat_variables_which_beat_the_file(load, monkeypatch):
    text = "threads = 1\nmin_trust = 0.1\nopen_partitions = 1\n"
    monkeypatch.setenv("ATTESTMEM_MIN_TRUST", "0.2")
    monkeypatch.setenv("ATTESTMEM_OPEN_PARTITIONS", "2")
    monkeypatch.setenv("ATTESTMEM_THREADS", "")
    config = load(text, open_partitions=3)
    assert (config.threads, config.min_trust, config.open_partitions) == (1, 0.2, 3)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_an_editor_saved_it(load, tmp_path, encoding, line_end):
    config = load(SAMPLE.replace("\n", line_end).encode(encoding))
    assert (config.profile, config.tasks, config.keys_dir) == (
        "strict",
        {"chat": "fast"},
        tmp_path / "schlüssel",
    )


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("profile = strict", "config.toml is not valid TOML.*line 1"),
        ('profle = "strict"', "'profle' is not a setting. Did you mean profile"),
        ('_env_file = "x"', "'_env_file' is not a setting"),
        ('profile = "lax"', "profile must be"),
        ("min_trust = 50", "min_trust must be less than or equal to 1"),
        ("lock_wait_seconds = nan", "lock_wait_seconds must be a finite number"),
        ('format = "1"', "whole number"),
        ('keys_dir = "a\\u0000b"', "keys_dir must not hold a NUL"),
        ('keys_dir = "~no-such-user/keys"', "keys_dir names the home of an unknown user"),
        ('index_dir = "."', "must not hold the store"),
        ('keys_dir = "index/keys"', "must not hold keys_dir"),
        ('qdrant_url = "qdrant:6333"', "qdrant_url must have the form"),
        ('qdrant_url = "https://user:Sw0rdfish@qdrant"', "qdrant_url must have the form"),
        ('database_url = "mysql://user:Sw0rdfish@host/db"', "database_url must have the form"),
        ('database_url = ["Sw0rdfish"]', "database_url must be"),
        ('database_password_file = "config.toml"', "needs database_url"),
        ('qdrant_api_key_file = "absent"', "absent cannot be read"),
        ('qdrant_api_key = "Sw0rdfish"\nqdrant_api_key_file = "key"', "either"),
        ('[tasks]\nprofile = "strict"\nkeep_queries = true', "tasks.keep_queries must be"),
    ],
)
def test_a_wrong_setting_is_named_and_a_secret_is_not(load, text, said):
    with pytest.raises(InvalidInput, match=said) as raised:
        load(text)
    assert "Sw0rdfish" not in "".join(traceback.format_exception(raised.value))


def test_a_wrong_setting_makes_no_store(folder, monkeypatch):
    monkeypatch.setenv("ATTESTMEM_TASKS", "chat=fast")
    refused = run("remember", "text", "--subject", "a", "--store", folder)
    assert (refused.code, "JSON" in refused.err, folder.exists()) == (2, True, False)


def test_a_path_that_the_locale_cannot_spell_is_refused(load):
    with pytest.raises(InvalidInput, match="keys_dir cannot be spelt"):
        load("", keys_dir=Path("\ud800"))


def test_a_misspelt_variable_is_pointed_out(load, monkeypatch, caplog):
    monkeypatch.setenv("ATTESTMEM_DATABSE_URL", "postgresql://user:Sw0rdfish@host/db")
    monkeypatch.setenv("ATTESTMEM_SERVICE_PORT", "tcp://10.0.0.1:8470")
    load("")
    assert caplog.messages == ["ATTESTMEM_DATABSE_URL is ignored. Did you mean ATTESTMEM_DATABASE_URL?"]


def test_a_password_from_a_file_may_hold_any_character(load, tmp_path):
    (tmp_path / "password").write_text(" p@ss/w:rd%41?#+ \n")
    config = load('database_url = "postgresql://app@db/store"\ndatabase_password_file = "password"')
    assert make_url(config.database_url.get_secret_value()).password == " p@ss/w:rd%41?#+ "
    assert "ss/w" not in repr(config)


def test_a_held_store_names_its_holder_and_the_ways_to_share_it(open_memory):
    with (
        open_memory(),
        pytest.raises(StoreLocked, match=rf"process {os.getpid()} .*attestmem serve.*PostgreSQL"),
    ):
        open_memory(lock_wait_seconds=0)
    assert open_memory(lock_wait_seconds=0).verify().ok


def test_the_index_leaves_other_folders_alone_and_takes_its_own_along(open_memory, folder, tmp_path):
    (tmp_path / "data" / "photos" / "2024-05").mkdir(parents=True)
    for settings, place, left in (
        ({}, folder / "index", tmp_path / "data"),
        ({"index_dir": tmp_path / "data"}, tmp_path / "data", folder / "index"),
        ({}, folder / "index", tmp_path / "data"),
    ):
        with open_memory(**settings) as memory:
            memory.remember("Refunded the April invoice", subject="a")
            memory.rebuild()
        assert list(place.glob("0/*"))
        assert not list(left.glob("0/*"))
    assert (tmp_path / "data" / "photos" / "2024-05").exists()


def files_of(folder):
    return {
        path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and "locks" not in path.parts
    }


def newer_config(folder):
    (folder / "config.toml").write_text("format = 99\nsetting_of_the_future = true\n")


def newer_tables(folder):
    with closing(sqlite3.connect(folder / "ledger.db", isolation_level=None)) as database:
        database.execute("UPDATE alembic_version SET version_num = '0099'")


def newer_envelope(folder):
    with closing(sqlite3.connect(folder / "ledger.db", isolation_level=None)) as database:
        leaf = json.dumps({"format": 99, "shape": "unknown"}).encode()
        database.execute(
            "INSERT INTO events SELECT max(position) + 1, 0, 'New', ?, x'00' FROM events", [leaf]
        )


@pytest.mark.parametrize(
    ("advance", "named"),
    [(newer_config, "format 99"), (newer_tables, "format 0099"), (newer_envelope, "format 99")],
)
def test_a_store_from_a_later_release_is_refused_by_name_and_left_untouched(
    open_memory, folder, advance, named
):
    with open_memory() as memory:
        memory.remember("Refunded the April invoice", subject="a")
    advance(folder)
    before = files_of(folder)
    with pytest.raises(NewerFormat, match=f"{named}.*upgrade attestmem"):
        open_memory()
    for command in ("rebuild", "migrate"):
        refused = run(command, "--store", folder)
        assert (refused.code, named in refused.err) == (1, True)
    assert files_of(folder) == before


def test_newer_tables_on_postgresql_are_refused_before_any_key_is_made(open_memory, folder):
    with database_settings("postgres") as settings, connected(settings["database_url"]) as database:
        database.execute("CREATE TABLE alembic_version AS SELECT '0099' AS version_num")
        with pytest.raises(StoreError, match="format 0099"):
            open_memory(**settings)
        assert database.execute("SELECT to_regclass('events')").fetchone() == (None,)
    assert files_of(folder) == {}
