"""Commands on a tenant that a server has open. Its folder gets a link to the server's one socket."""

import hashlib
import secrets
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from attestmem.client import local_socket
from attestmem.memory import Memory
from attestmem.runtime.lock import LOCKS, SOCKET
from attestmem.tenants.tenant import Tenant


def _digest(credential: str) -> bytes:
    return hashlib.sha256(credential.encode()).digest()


class Commands:
    """The backend behind that socket. A credential comes from one tenant's keys, and opens it alone."""

    def __init__(self, folder: Path, tenant: Callable[[str], Tenant]) -> None:
        self.folder, self._tenant = folder, tenant
        (folder / LOCKS).mkdir(mode=0o700, exist_ok=True)
        self._nonce = secrets.token_hex(16)
        self._tenants: dict[bytes, str] = {}

    @contextmanager
    def linked(self, memory: Memory) -> Iterator[None]:
        """While the store is open. On PostgreSQL there is no need, as commands open it themselves."""
        runtime = memory._runtime
        with ExitStack() as undo:
            if runtime.lock is not None:
                nonce = f"{self._nonce} {runtime.folder.name}"  # A copy of a store has the same keys.
                key = _digest(local_socket.credential_of(runtime.store.ledger.vault, nonce))
                self._tenants[key] = runtime.folder.name
                undo.callback(self._tenants.pop, key, None)
                runtime.lock.announce(nonce=nonce)
                link = runtime.folder / LOCKS / SOCKET
                link.symlink_to(self.folder / LOCKS / SOCKET)
                undo.callback(link.unlink, missing_ok=True)
            yield

    def tenant_of(self, bearer: str) -> str | None:
        return self._tenants.get(_digest(bearer))

    @contextmanager
    def sign_in(self, bearer: str) -> Iterator[Memory | None]:
        if (name := self.tenant_of(bearer)) is None:
            yield None
            return
        with self._tenant(name).used() as memory:
            # The name may have passed to another store meanwhile.
            yield memory if self.tenant_of(bearer) == name else None

    def note_outage(self, tenant: str) -> None:
        self._tenant(tenant).note_outage()
