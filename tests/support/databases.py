"""A fresh ledger on either database."""

import os
import uuid
from contextlib import contextmanager

import pytest
from sqlalchemy import make_url

from attestmem.ledger.database import postgres_engine

DATABASES = ("sqlite", "postgres")


@contextmanager
def database_settings(kind):
    if kind == "sqlite":
        yield {}
        return
    url = os.environ.get("ATTESTMEM_TEST_POSTGRES")
    if not url:
        pytest.skip("set ATTESTMEM_TEST_POSTGRES to the URL of a PostgreSQL database")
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
