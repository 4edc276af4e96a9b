"""How a server gets from a bearer token to a store, and to the principal that the token acts as there."""

import hmac
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol, cast

from attestmem.client.connection import Client
from attestmem.config.service import ServiceSettings
from attestmem.identity.bearer import Authenticator, is_well_formed
from attestmem.ledger.errors import AttestmemError
from attestmem.ledger.events.log import OWNER
from attestmem.memory import Memory
from attestmem.projections.calls.caller import Caller

SignIn = Callable[[str], AbstractContextManager[Memory | None]]
"""Gives the `Memory` of a bearer token's principal for one block, or None if the token is not in force.

It may block, and raises an `AttestmemError` if the token cannot be checked.
"""


class Backend(Protocol):
    """The stores behind a listener."""

    def tenant_of(self, bearer: str) -> str | None:
        """Which store to ask about a token. It opens none, and authorises nothing."""

    def sign_in(self, bearer: str) -> AbstractContextManager[Memory | None]: ...

    def note_outage(self, tenant: str) -> None:
        """A recall failed before it reached the store, which would have logged it."""


class OneStore:
    """`identify` gives a token's principal."""

    def __init__(self, memory: Memory, identify: Callable[[str], str | None]) -> None:
        self._memory, self._identify = memory, identify

    def tenant_of(self, bearer: str) -> str:
        return ""

    @contextmanager
    def sign_in(self, bearer: str) -> Iterator[Memory | None]:
        principal = self._identify(bearer)
        yield None if principal is None else self._memory._with_token(principal, bearer)

    def note_outage(self, tenant: str) -> None:
        self._memory._store.outages.note()


def identifier(memory: Memory, settings: ServiceSettings | None = None) -> Callable[[str], str | None]:
    """From a bearer token to its principal. A server in front of another one asks that one."""
    if memory._local is not None:
        return Authenticator(memory._runtime, settings).principal
    remote = cast(Client, memory._remote)
    return lambda bearer: remote.acting_for(Caller(bearer)).whoami() if is_well_formed(bearer) else None


def owner_with(credential: str) -> Callable[[str], str | None]:
    return lambda bearer: OWNER if hmac.compare_digest(bearer.encode(), credential.encode()) else None


def sign_in_to(memory: Memory, settings: ServiceSettings | None = None) -> SignIn:
    """`memory` is the owner's, embedded or connected. For many stores there is `Tenants.sign_in`."""
    return OneStore(memory, identifier(memory, settings)).sign_in


def discreet(sign_in: SignIn) -> SignIn:
    """An error that leaves the block may name a file of the store, but not where the server keeps it."""

    @contextmanager
    def signed_in(bearer: str) -> Iterator[Memory | None]:
        with sign_in(bearer) as front:
            try:
                yield front
            except AttestmemError as error:
                if runtime := front and front._local:
                    message = str(error)
                    for name in ("keys_dir", "anchor_dir", "index_dir"):
                        message = message.replace(str(getattr(runtime.config, name)), f"<{name}>")
                    error.args = (message.replace(str(runtime.folder), "<store>"),)
                raise

    return signed_in
