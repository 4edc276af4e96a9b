"""`AsyncMemory`: the calls of `Memory.connect`, awaited."""

from collections.abc import Sequence
from typing import Any, Self

from attestmem.api.audit import Audit
from attestmem.api.maintenance import Maintenance
from attestmem.api.operation import OPERATIONS
from attestmem.api.people import People
from attestmem.api.privacy import Privacy
from attestmem.api.retention import Retention
from attestmem.api.tokens import Tokens
from attestmem.client.twins import AsyncGroup
from attestmem.ledger.errors import Denied
from attestmem.ledger.events.log import OWNER
from attestmem.memory import MemoryCalls
from attestmem.projections.calls.caller import Caller, Confines


class AsyncAudit(AsyncGroup, Audit): ...


class AsyncRetention(AsyncGroup, Retention): ...


class AsyncPeople(AsyncGroup, People): ...


class AsyncPrivacy(AsyncGroup, Privacy): ...


class AsyncMaintenance(AsyncGroup, Maintenance): ...


class AsyncTokens(AsyncGroup, Tokens): ...


class AsyncMemory(AsyncGroup, MemoryCalls):
    """Get one from `AsyncMemory.connect`. It is safe to share between the tasks of one event loop."""

    _closes = False

    @classmethod
    def connect(cls, url: str, *, token: str, **options: Any) -> Self:
        """Use the store behind `attestmem serve`, as the token's principal. Nothing is sent yet."""
        from attestmem.client.connection import AsyncClient

        memory = cls(AsyncClient(url, token=token, **options), OWNER)
        memory._closes = True
        return memory

    def acting_as(
        self, principal: str, *, user: str | None = None, purpose: str | None = None
    ) -> "AsyncMemory":
        """The same methods under a principal's grants. Without an owner's token, each of them is `Denied`."""
        principal = dict(OPERATIONS["acting_as"].check((principal,), {}))["principal"]
        if self._principal != OWNER or self._client.confines is not None:
            raise Denied("only the owner can act as another principal")
        bound = AsyncMemory(self._client.acting_as(principal), principal)
        return bound.acting_for(user=user, purpose=purpose)

    def acting_for(self, *, user: str | None = None, purpose: str | None = None) -> "AsyncMemory":
        """The same methods, which log the end user and the purpose that this principal states."""
        stated = OPERATIONS["acting_for"].check((), {"user": user, "purpose": purpose})
        return AsyncMemory(self._client.acting_for(Caller(**dict(stated))), self._principal)

    def confined_to(self, subjects: str | Sequence[str], *, shared: Sequence[str] = ()) -> "AsyncMemory":
        """The same methods, under the caller's grants for these subjects alone, and with no role."""
        confines = Confines.of(**dict(OPERATIONS["confined_to"].check((subjects,), {"shared": shared})))
        return AsyncMemory(self._client.acting_for(Caller(confines=confines)), self._principal)

    @property
    def audit(self) -> AsyncAudit:
        return AsyncAudit(self._client, self._principal)

    @property
    def retention(self) -> AsyncRetention:
        return AsyncRetention(self._client, self._principal)

    @property
    def people(self) -> AsyncPeople:
        return AsyncPeople(self._client, self._principal)

    @property
    def privacy(self) -> AsyncPrivacy:
        return AsyncPrivacy(self._client, self._principal)

    @property
    def maintenance(self) -> AsyncMaintenance:
        return AsyncMaintenance(self._client, self._principal)

    @property
    def tokens(self) -> AsyncTokens:
        return AsyncTokens(self._client, self._principal)

    async def close(self) -> None:
        """Close the connections. It does nothing after `acting_as`."""
        if self._closes:
            await self._client.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
