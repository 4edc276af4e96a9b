"""`Memory`: the front of a store, embedded or over HTTP."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from attestmem.api.access import GoverningCalls
from attestmem.api.audit import Audit
from attestmem.api.calibration import CalibratingCalls
from attestmem.api.confinement import ConfinedCalls, Own, Shared
from attestmem.api.maintenance import Maintenance
from attestmem.api.operation import ANYONE, operation
from attestmem.api.people import People
from attestmem.api.privacy import Privacy
from attestmem.api.records.erasure import ErasingCalls
from attestmem.api.records.facts import FactCalls
from attestmem.api.records.quarantine import QuarantiningCalls
from attestmem.api.records.reads import ReadingCalls
from attestmem.api.records.recall import RecallingCalls
from attestmem.api.records.writes import WritingCalls
from attestmem.api.retention import Retention
from attestmem.api.status import StatusCalls
from attestmem.api.store import StoreCalls
from attestmem.api.tokens import Tokens
from attestmem.inputs.arguments import Name
from attestmem.ledger.clock import Clock, system_clock
from attestmem.ledger.errors import Denied, InvalidInput, StoreError
from attestmem.ledger.events.log import OWNER
from attestmem.projections.calls.caller import Caller, Confines
from attestmem.records.grants import Principal
from attestmem.runtime import forks

if TYPE_CHECKING:
    from attestmem.models.inference import Models


def folder_at(path: object) -> Path:
    """The absolute path of a store, from whatever a caller gave for one."""
    if not isinstance(path, str | os.PathLike) or not os.fspath(path) or "\0" in os.fsdecode(path):
        raise InvalidInput("the store's path must name a folder")
    try:
        os.fsencode(path)
        return Path(os.fsdecode(path)).expanduser().absolute()
    except UnicodeError:
        raise InvalidInput("the store's path cannot be spelt in this locale; set PYTHONUTF8=1") from None
    except RuntimeError:
        raise InvalidInput("the store's path names the home of an unknown user") from None


class MemoryCalls(
    WritingCalls,
    ReadingCalls,
    RecallingCalls,
    FactCalls,
    GoverningCalls,
    QuarantiningCalls,
    ErasingCalls,
    StatusCalls,
    StoreCalls,
    CalibratingCalls,
    ConfinedCalls,
):
    """The calls that `Memory` and `AsyncMemory` have in common."""


class Memory(MemoryCalls):
    """Get one from `Memory.open` or `Memory.connect`. It is safe to share between threads.

    The owner may make every call. Any other principal needs the grant or the role that a call names, or gets
    `Denied`. Every call raises `InvalidInput` for a bad argument, `ServiceUnavailable` when the database or
    the server is down, and `IntegrityError` when it meets damage. All errors derive from `AttestmemError`. A
    call whose name ends in `_page` takes the `next_cursor` of the page before as `cursor`.
    """

    _closes = False

    @classmethod
    def open(
        cls,
        path: str | os.PathLike[str],
        *,
        create: bool = True,
        clock: Clock = system_clock,
        models: "Models | None" = None,
        **settings: Any,
    ) -> Self:
        """Open the store in a folder, as its owner. `settings` override its configuration.

        With `create`, a missing store is made. `clock` gives the present time, and `models` lets several
        stores share one set. Raises `StoreLocked` if another process holds the store, `MasterKeyError`
        without its key, `NewerFormat` if a later release wrote it, and `StoreError` for anything else that
        keeps it shut.
        """
        from attestmem.runtime.lifetime import Runtime

        try:
            runtime = Runtime(folder_at(path), create=create, clock=clock, models=models, settings=settings)
        except OSError as error:
            raise StoreError(f"the store cannot be opened: {error}") from None
        forks.opened.add(runtime)
        memory = cls(runtime, OWNER)
        memory._closes = True
        return memory

    @classmethod
    def connect(cls, url: str, *, token: str, **options: Any) -> Self:
        """Use the store behind `attestmem serve`, as the token's principal.

        The `options` are `timeout`, `long_timeout`, `retries`, `verify` and `transport`. Nothing is sent
        until the first call.
        """
        from attestmem.client.connection import Client

        memory = cls(None, OWNER, Client(url, token=token, **options))
        memory._closes = True
        return memory

    @operation("acting_as", ANYONE, local=True)
    def acting_as(
        self, principal: Principal, *, user: Name | None = None, purpose: Name | None = None
    ) -> "Memory":
        """The same methods under a principal's grants. The identity is bound once, and cannot be changed.

        `user` and `purpose` are those of `acting_for`. Raises `Denied` unless the caller is the owner.
        """
        self._require_owner()
        bound = Memory(self._local, principal, self._remote and self._remote.acting_as(principal))
        return bound._for(self._caller.stating(user, purpose))

    @operation("acting_for", ANYONE, local=True)
    def acting_for(self, *, user: Name | None = None, purpose: Name | None = None) -> "Memory":
        """The same methods, which log the end user and the purpose that this principal states.

        Any principal may state them, and they grant nothing. One that is left out stays as it was.
        """
        return self._for(self._caller.stating(user, purpose))

    @operation("confined_to", ANYONE, local=True)
    def confined_to(self, subjects: Own, *, shared: Shared = ()) -> "Memory":
        """The same methods, under the caller's grants for these subjects alone, and with no role.

        All else looks absent. `shared` are further subjects, such as a policy, that may only be read.
        It can only narrow: confining again leaves the subjects that both name.
        """
        return self._for(self._caller.confined(Confines.of(subjects, shared)))

    def _require_owner(self) -> None:
        if self._principal != OWNER or self._caller.is_confined:
            raise Denied("only the owner can act as another principal")

    def _for(self, caller: Caller) -> "Memory":
        return Memory(self._local, self._principal, self._remote and self._remote.acting_for(caller), caller)

    def _with_token(self, principal: str, bearer: str) -> "Memory":
        """For a server that has found whose token this is: the calls act as them, and log the token."""
        return Memory(self._local, principal, self._remote)._for(
            Caller(bearer, confines=self._caller.confines)
        )

    @property
    def audit(self) -> Audit:
        """The trail of reads, reports and proofs."""
        return self._group(Audit)

    @property
    def retention(self) -> Retention:
        """Holds, policies, sweeps, previews and certificates."""
        return self._group(Retention)

    @property
    def people(self) -> People:
        """The register of people: their names, and the subjects that they go by."""
        return self._group(People)

    @property
    def privacy(self) -> Privacy:
        """A person's requests, from intake to answer."""
        return self._group(Privacy)

    @property
    def maintenance(self) -> Maintenance:
        """Backups and the rotation of keys."""
        return self._group(Maintenance)

    @property
    def tokens(self) -> Tokens:
        """The bearer tokens of the service."""
        return self._group(Tokens)

    def close(self) -> None:
        """Attribute pending causes, sign a checkpoint and let go. It does nothing after `acting_as`."""
        if self._closes and self._local not in forks.inherited:
            (self._remote or self._runtime).close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@contextmanager
def scratch_store(models: "Models | None" = None) -> Iterator[Memory]:
    """An empty store that lasts as long as the block."""
    from attestmem.runtime.scratch import scratch_runtime

    with scratch_runtime(models) as runtime:
        yield Memory(runtime, OWNER)
