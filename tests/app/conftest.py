import threading
import uuid

import pytest

from attestmem import Memory
from attestmem.api.operation import OPERATIONS
from support.servers.serving import http_client, served
from support.standin import StandInModels


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """One store for a module, whose tests keep apart by subject."""
    with Memory.open(tmp_path_factory.mktemp("served") / "store", models=StandInModels()) as memory:
        yield memory


@pytest.fixture(scope="module")
def url(store):
    with served(store) as address:
        yield address


@pytest.fixture(scope="module")
def token(store):
    return store.tokens.create("owner").token


@pytest.fixture
def http(url, token):
    with http_client(url, token) as client:
        yield client


@pytest.fixture
def subject():
    return f"case-{uuid.uuid4().hex[:8]}"


@pytest.fixture
def stall(monkeypatch):
    """Makes an operation wait for `release`. `begun` counts the calls that have reached it."""

    class Stall:
        def __init__(self, name):
            self.begun, self.release, method = [], threading.Event(), OPERATIONS[name].method

            def waiting(*args, **kwargs):
                self.begun.append(name)
                assert self.release.wait(60)
                return method(*args, **kwargs)

            assert OPERATIONS[name].arguments and OPERATIONS[name].result  # Built from the real method.
            monkeypatch.setattr(OPERATIONS[name], "method", waiting)

    return Stall
