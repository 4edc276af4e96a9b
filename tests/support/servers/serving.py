"""Running the real server in this process."""

import inspect
import socket
import time
from contextlib import contextmanager

import httpx
from anyio.from_thread import start_blocking_portal

from attestmem import Memory
from attestmem.async_memory import AsyncMemory
from attestmem.service.server import Service


@contextmanager
def served(memory, **settings):
    """Serves an open store on a free loopback port, and gives its URL. `settings` are those of [service]."""
    with Service(memory, **{"host": "127.0.0.1", "port": 0, **settings}) as service:
        assert service.ready.wait(300), "the models did not load"
        yield service.url


class Blocking:
    """Drives an `AsyncMemory` from a test that is not a coroutine, so that one test serves every front."""

    def __init__(self, target, portal):
        self._target, self._portal = target, portal

    def __getattr__(self, name):
        found = getattr(self._target, name)
        if not callable(found):
            return Blocking(found, self._portal)

        async def call(args, kwargs):
            result = found(*args, **kwargs)
            if inspect.isasyncgen(result):
                return iter([each async for each in result])
            return Blocking(result, self._portal) if isinstance(result, AsyncMemory) else await result

        return lambda *args, **kwargs: self._portal.call(call, args, kwargs)


@contextmanager
def connected(kind, url, token, **options):
    """A client of either kind: "blocking" or "async"."""
    if kind == "blocking":
        with Memory.connect(url, token=token, **options) as memory:
            yield memory
        return
    with start_blocking_portal() as portal:
        memory = Blocking(AsyncMemory.connect(url, token=token, **options), portal)
        try:
            yield memory
        finally:
            memory.close()


def http_client(url, token=None, **options):
    headers = {"authorization": f"Bearer {token}"} if token else {}
    return httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=60, verify=False, **options)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.01)
    return value
