"""How a command reaches its store: at ATTESTMEM_URL, through the server that holds it, or by opening it."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path

from attestmem.cli.options import DEFAULT_STORE
from attestmem.client import local_socket
from attestmem.ledger.errors import InvalidInput, MasterKeyError, StoreLocked
from attestmem.memory import Memory, folder_at
from attestmem.runtime.lock import holder


def _remote_url(store: Path | None) -> str | None:
    """ATTESTMEM_URL comes before ATTESTMEM_STORE, and after `--store`."""
    flagged = any(word.partition("=")[0] == "--store" for word in sys.argv)
    named = store is not None and (flagged or store != Path(os.environ.get("ATTESTMEM_STORE", "")))
    return None if named else os.environ.get("ATTESTMEM_URL") or None


def _through_socket(folder: Path, resources: ExitStack) -> Memory:
    import httpx

    credential = cache(partial(local_socket.credential, folder))

    class Transport(httpx.HTTPTransport):
        def handle_request(self, request: httpx.Request) -> httpx.Response:
            # Looked up each time, so that a command which runs for days outlives a restart of the server.
            request.headers["authorization"] = f"Bearer {credential(str(holder(folder).get('nonce')))}"
            response = super().handle_request(request)
            if response.status_code == 401:
                response.close()
                raise MasterKeyError("a server holds the store, and its master key is not the one given here")
            return response

    transport = Transport(uds=resources.enter_context(local_socket.address(folder)), verify=False)
    return Memory.connect(
        "http://localhost", token="local", transport=transport, timeout=None, long_timeout=None
    )


def _in_folder(folder: Path, resources: ExitStack, *, create: bool, embedded: bool) -> Memory:
    if not local_socket.is_served(folder):
        try:
            return Memory.open(folder, create=create)
        except StoreLocked:
            if not local_socket.is_served(folder):  # The holder may be a server that was only starting.
                raise
    if embedded:
        raise StoreLocked(
            f"the store is held by a server (process {holder(folder).get('pid')}), "
            "and this command needs it to itself. Stop the server first"
        )
    return _through_socket(folder, resources)


@contextmanager
def reached(store: Path | None, *, create: bool, embedded: bool) -> Iterator[Memory]:
    with ExitStack() as resources:
        if url := _remote_url(store):
            if embedded:
                raise InvalidInput("ATTESTMEM_URL is set, but this command needs a folder: give --store")
            if not (token := os.environ.get("ATTESTMEM_TOKEN")):
                raise InvalidInput("ATTESTMEM_URL is set, so ATTESTMEM_TOKEN must hold a token")
            memory = Memory.connect(url, token=token)
        else:
            folder = folder_at(store or DEFAULT_STORE)
            memory = _in_folder(folder, resources, create=create, embedded=embedded)
        yield resources.enter_context(memory)
