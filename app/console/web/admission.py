"""From a session to the `Memory` of its principal. The token and the roles are checked for every page."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from datetime import datetime
from typing import NamedTuple

from filelock import FileLock

from attestmem.access.sight import sight_of
from attestmem.api.operation import ANYONE, Group, Operation
from attestmem.console.web.provider import Provider
from attestmem.console.web.sessions import Session
from attestmem.ledger.clock import from_micros
from attestmem.ledger.errors import AttestmemError, ServiceUnavailable
from attestmem.ledger.events.access import Role
from attestmem.memory import Memory

logger = logging.getLogger(__name__)

ANY_ROLE: tuple[Role, ...] = ("auditor", "privacy_officer")
"""An owner passes wherever a role is needed."""


class SignedOut(Exception):
    """There is no session, or its token is no longer in force."""


class Standing(NamedTuple):
    """`now` is by the store's clock."""

    principal: str
    roles: frozenset[str]
    store: str
    now: datetime

    def has(self, *roles: str) -> bool:
        return not self.roles.isdisjoint(("owner", *roles))


def _standing(self: Group, roles: tuple[Role, ...]) -> Standing:
    with self._store.reading() as reading:
        sight = sight_of(reading, self._principal)
    sight.require(*roles)
    return Standing(self._principal, sight.roles, self._runtime.folder.name, from_micros(sight.now))


# As an operation, so that a page which is refused is logged like a call which is.
_OPEN = Operation("console", _standing, ANYONE, local=True)


def standing_of(memory: Memory, roles: tuple[Role, ...]) -> Standing:
    """Raises `Denied` unless the principal is an owner or has one of the roles."""
    standing: Standing = _OPEN.run(memory, _OPEN.check((roles,), {}))
    return standing


class Admission:
    def __init__(
        self, sign_in: Callable[[str], AbstractContextManager[Memory | None]], provider: Provider | None
    ) -> None:
        self._sign_in, self.provider = sign_in, provider

    @contextmanager
    def bearing(self, bearer: str) -> Iterator[Memory | None]:
        with ExitStack() as held:
            try:
                memory = held.enter_context(self._sign_in(bearer))
            except AttestmemError as error:
                # The cause may name the database's host, and the visitor may be anyone.
                logger.warning("A token could not be checked: %s", error)
                raise ServiceUnavailable("tokens cannot be checked now; the server's log says why") from None
            yield memory

    @contextmanager
    def memory_of(self, session: Session) -> Iterator[Memory]:
        for renewing in (True, False):
            if (credentials := session.credentials()) is None:
                break
            with self.bearing(credentials.bearer) as memory:
                if memory is not None:
                    yield memory
                    return
            if renewing and self.provider:
                # A provider may accept a refresh token only once, and two pages can ask at the same time.
                with FileLock(session.folder / "renewal.lock"):
                    if session.credentials() == credentials and (new := self.provider.renewed(credentials)):
                        session.hold(new)
        session.end()
        raise SignedOut
