"""The tenants of one server: who a token is, and the upkeep of stores whether they are open or not."""

import logging
import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Self

from attestmem.config.service import load_settings
from attestmem.identity.bearer import Authenticator, is_well_formed, provider
from attestmem.ledger.clock import Clock, system_clock
from attestmem.ledger.durations import seconds
from attestmem.ledger.errors import AttestmemError, InvalidInput, ServiceUnavailable, StoreError
from attestmem.ledger.files.vault import Vault
from attestmem.memory import Memory
from attestmem.models.inference import Models
from attestmem.projections.tables import tokens
from attestmem.retention.expiry import policy_versions
from attestmem.runtime.assembly import LEDGER_FILE
from attestmem.runtime.lifetime import models_for
from attestmem.tenants.commands import Commands
from attestmem.tenants.folder import SERVER, TenantFolder, tenant_config
from attestmem.tenants.routing import Route, Router
from attestmem.tenants.tenant import Tenant

logger = logging.getLogger(__name__)

TICK = 0.25
_SCAN_SECONDS = 2.0
_RETRY_SECONDS = 60.0
_TURN_SECONDS = 5.0
"""Tenants get their upkeep one after another, but none waits longer than this for the one before."""


class Tenants:
    """Opens each store in a folder when it is needed, for as long as the `with` block lasts.

    All share one set of `models`. `overrides` are settings of [service].
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        clock: Clock = system_clock,
        models: Models | None = None,
        **overrides: Any,
    ) -> None:
        self._listing = listing = TenantFolder(path)
        self.folder, self.config, self._clock = listing.path, listing.config, clock
        self._settings = settings = load_settings(self.folder, self.config.service, **overrides)
        if settings.oidc_keys and not settings.oidc_tenant_claim:
            raise InvalidInput(
                "with tenants, oidc_tenant_claim must name the claim that says whose a token is"
            )
        self.models = models or models_for(self.config)
        self._provider, self._router = provider(settings), Router(listing)
        self.commands = Commands(listing.own(SERVER), self._tenant)
        self._tenants: dict[str, Tenant] = {}
        self._upkeep_due: dict[str, float] = {}
        self._jobs: dict[str, threading.Thread] = {}
        self._stopping = threading.Event()
        self._keeper = threading.Thread(target=self._keep, name="attestmem-tenants", daemon=True)

    def __enter__(self) -> Self:
        self._keeper.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._keeper.join()
        for job in self._jobs.values():
            job.join()
        with ExitStack() as closing:
            for tenant in self._tenants.values():
                closing.callback(tenant.close_if_unused)

    def tenant_of(self, bearer: str) -> str | None:
        """The tenant that a token names, if there is one. No store is opened."""
        route = self._route(bearer)
        return route and route.tenant

    @contextmanager
    def sign_in(self, bearer: str) -> Iterator[Memory | None]:
        """The `Memory` of the token's principal in the token's tenant, or None if it is not in force."""
        with ExitStack() as held:
            front = None
            if route := self._route(bearer):
                try:
                    memory = held.enter_context(self._tenant(route.tenant).used())
                    principal = Authenticator(memory._runtime, self._settings).principal(bearer)
                    front = None if principal is None else memory._with_token(principal, bearer)
                except AttestmemError:
                    # Only a token in force may learn that its tenant is there.
                    if self._clock().timestamp() < route.ends and route.tenant in self._listing.names():
                        raise
            yield front

    def note_outage(self, tenant: str) -> None:
        self._tenant(tenant).note_outage()

    def _route(self, bearer: str) -> Route | None:
        if not is_well_formed(bearer):
            return None
        if bearer.startswith(tokens.PREFIX):
            return self._router.route(bearer)
        name = self._provider and self._provider.tenant(bearer)
        known = name is not None and (name in self._tenants or name in self._listing.names())
        return Route(name, math.inf) if name and known else None

    def _tenant(self, name: str) -> Tenant:
        return self._tenants.get(name) or self._tenants.setdefault(
            name, Tenant(self.folder / name, self._open)
        )

    @contextmanager
    def _open(self, folder: Path) -> Iterator[Memory]:
        if self._stopping.is_set():
            raise ServiceUnavailable("the server is stopping")
        # Without this, a store that is half copied in would be taken for a new one.
        config = tenant_config(folder)
        if not (Vault.exists(config.keys_dir) and (config.database_url or (folder / LEDGER_FILE).exists())):
            raise StoreError("its keys or its ledger are missing")
        options: dict[str, Any] = {"models": self.models, "service": dict(self._settings)}
        with (
            Memory.open(folder, create=False, clock=self._clock, **options) as memory,
            self.commands.linked(memory),
        ):
            yield memory

    def _keep(self) -> None:
        """It only starts jobs, each in a thread of its own, so that no tenant can hold up another's."""
        names: list[str] = []
        scanned, turn = -math.inf, ("", -math.inf)
        while not self._stopping.wait(TICK):
            now = time.monotonic()
            self._jobs = {name: job for name, job in self._jobs.items() if job.is_alive()}
            if now > scanned + _SCAN_SECONDS:
                try:
                    names, scanned = self._router.begin_refresh(), now
                except OSError as error:
                    logger.warning("Could not list the tenants: %s", error)
                    scanned = now + _RETRY_SECONDS
            for tenant in self._to_close(now):
                self._start(tenant, tenant.close_if_unused)
            if turn[0] not in self._jobs or now > turn[1] + _TURN_SECONDS:
                waiting = [
                    (self._upkeep_due.get(name, 0.0), name) for name in names if name not in self._jobs
                ]
                if waiting and (first := min(waiting))[0] <= now:
                    turn, tenant = (first[1], now), self._tenant(first[1])
                    self._start(tenant, partial(self._upkeep, tenant))

    def _to_close(self, now: float) -> list[Tenant]:
        opened = [tenant for tenant in list(self._tenants.values()) if tenant.memory is not None]
        unused = sorted((tenant for tenant in opened if not tenant.users), key=lambda each: each.last_call)
        surplus = len(opened) - self._settings.max_open_tenants
        return [
            tenant
            for place, tenant in enumerate(unused)
            if place < surplus
            or now > tenant.last_call + self._settings.tenant_idle_seconds
            or tenant.is_withdrawn()
        ]

    def _start(self, tenant: Tenant, work: Callable[[], None]) -> None:
        def run() -> None:
            try:
                work()
            except Exception as error:
                # Only our own messages are known to quote no text.
                cause = error if isinstance(error, AttestmemError) else type(error).__name__
                logger.warning("The upkeep of the tenant %s failed: %s", name, cause)

        if (name := tenant.folder.name) not in self._jobs:
            self._jobs[name] = threading.Thread(target=run, name="attestmem-tenant", daemon=True)
            self._jobs[name].start()

    def _upkeep(self, tenant: Tenant) -> None:
        """Sweep, and do all that an open store does in the background."""
        name, longest = tenant.folder.name, self._settings.tenant_upkeep_seconds
        self._upkeep_due[name] = time.monotonic() + min(longest, _RETRY_SECONDS)
        if tenant.is_withdrawn():
            return
        with tenant.used(by_a_caller=False) as memory:
            try:
                memory.retention.sweep()
            finally:
                memory._runtime.catch_up()
            with memory._store.reading() as reading:
                every = seconds(policy_versions.in_force(reading).policy.sweep_every)
        self._upkeep_due[name] = time.monotonic() + min(longest, every)
