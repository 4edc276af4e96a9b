"""A fresh ledger on either database."""

import os
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest
from sqlalchemy import make_url

from attestmem.ledger.storage.database import postgres_engine

DATABASES = ("sqlite", "postgres")


def postgres_url():
    url = os.environ.get("ATTESTMEM_TEST_POSTGRES")
    if not url:
        pytest.skip("set ATTESTMEM_TEST_POSTGRES to the URL of a PostgreSQL database")
    return url


def changed(url, **parts):
    return make_url(url).set(**parts).render_as_string(hide_password=False)


@contextmanager
def connected(url):
    """A psycopg connection of the test's own, on which each statement commits."""
    import psycopg

    parsed = make_url(url)
    parts = parsed.translate_connect_args(username="user", database="dbname")
    with psycopg.connect(**parts, **parsed.query, autocommit=True) as connection:
        yield connection


class OwnServer:
    def __init__(self, folder, primary=None):
        self.folder = folder
        self.url = self.control("follow", primary.url) if primary else self.control("start")

    def control(self, action, *more):
        script = Path(__file__).parents[3] / ".ci" / "postgres"
        return subprocess.check_output([script, action, self.folder, *more], text=True).strip()

    def configure(self, **settings):
        with connected(self.url) as connection:
            for name, value in settings.items():
                connection.execute(f"ALTER SYSTEM SET {name} = '{value}'")
        self.control("pause")
        self.control("resume")

    def new_database(self, name):
        with connected(self.url) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return changed(self.url, database=name)


@contextmanager
def own_server(primary=None):
    """A PostgreSQL that no other test uses, so that it may be stopped, or its files read."""
    postgres_url()
    with tempfile.TemporaryDirectory() as parent:
        Path(parent).chmod(0o711)  # Under root, the server runs as another user.
        server = OwnServer(Path(parent) / "postgres", primary)
        try:
            yield server
        finally:
            server.control("stop")


@contextmanager
def database_settings(kind):
    if kind == "sqlite":
        yield {}
        return
    url = postgres_url()
    schema, engine = f"test_{uuid.uuid4().hex}", postgres_engine(url)
    with engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE SCHEMA {schema}")
    try:
        own = make_url(url).update_query_dict({"options": f"-csearch_path={schema}"})
        yield {"database_url": own.render_as_string(hide_password=False)}
    finally:
        with engine.connect() as connection:
            connection.exec_driver_sql(f"DROP SCHEMA {schema} CASCADE")
        engine.dispose()
