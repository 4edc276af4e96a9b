"""The socket in a store's folder, through which commands reach the server that holds the store.

It is no port, so after a crash no other user's program can take its place. Its credential is stored nowhere:
it is derived from the store's keys and from a number that the server draws at each start.
"""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from attestmem.ledger.files.vault import Vault
from attestmem.runtime.lock import LOCKS, SOCKET

_LONGEST_ADDRESS = 100


@contextmanager
def address(folder: Path) -> Iterator[str]:
    """A name for the socket that fits the kernel's limit. On Linux there is one however long the path."""
    path = str(folder / LOCKS / SOCKET)
    if len(os.fsencode(path)) <= _LONGEST_ADDRESS:
        yield path
        return
    descriptor = os.open(folder / LOCKS, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{descriptor}/{SOCKET}"
    finally:
        os.close(descriptor)


def is_served(folder: Path) -> bool:
    try:
        with address(folder) as name, socket.socket(socket.AF_UNIX) as probe:
            probe.settimeout(5)
            probe.connect(name)
    except OSError:
        return False
    return True


@contextmanager
def listening(folder: Path) -> Iterator[socket.socket]:
    """Only for the process that holds the store's lock, which may replace what a crash left behind."""
    path = folder / LOCKS / SOCKET
    path.unlink(missing_ok=True)
    try:
        with socket.socket(socket.AF_UNIX) as listener:
            with address(folder) as name:
                listener.bind(name)
            path.chmod(0o600)
            listener.listen()
            yield listener
    finally:
        path.unlink(missing_ok=True)


def credential_of(vault: Vault, nonce: str) -> str:
    return vault.tag("local service", nonce).hex()


def credential(folder: Path, nonce: str) -> str:
    from attestmem.config.store import load_config
    from attestmem.runtime.assembly import master_key

    config = load_config(folder)
    return credential_of(Vault(config.keys_dir, master_key(config)), nonce)
