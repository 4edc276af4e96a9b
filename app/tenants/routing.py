"""Which tenant issued a token. The digests come from each tenant's own ledger, so no store is opened.

This only chooses whom to ask: the tenant's store says whether the token is in force. Issuing a token moves
the store's anchor, and so a ledger is read again only when its anchor has moved.
"""

import logging
import math
import threading
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import select

from attestmem.config.store import CONFIG_FILE
from attestmem.ledger.errors import AttestmemError, StoreError
from attestmem.ledger.files.anchor import Anchor
from attestmem.ledger.storage.database import Database, postgres_engine, sqlite_engine
from attestmem.projections.tables.delegation import mark_in, store_mark
from attestmem.projections.tables.tokens import digest, tokens
from attestmem.runtime.assembly import LEDGER_FILE
from attestmem.tenants.folder import TenantFolder, is_suspended, tenant_config

logger = logging.getLogger(__name__)

PATIENCE = 5.0
"""How long after a ledger's reading began anyone still waits for it, and how long a failed one rests."""
_ISSUED = select(tokens.c.digest, tokens.c.revoked, tokens.c.expires_at)


class Route(NamedTuple):
    tenant: str
    ends: float
    """When the token expires, in seconds since 1970. It is 0 for a revoked one."""


class _Issued:
    """The tokens of one tenant. They are read in a thread, since its database may hang."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._anchor = folder, Anchor(folder / "anchor")
        self.routes: dict[str, Route] = {}
        self._read_at: object = None
        self._began, self._failed = -math.inf, False
        self._done = threading.Event()
        self._done.set()

    def _version(self) -> object:
        with suppress(AttestmemError, OSError):
            return self._anchor.checkpoint(), (self._folder / CONFIG_FILE).stat().st_mtime_ns
        return "unreadable"

    def begin_reading(self) -> None:
        due = self._failed and time.monotonic() > self._began + PATIENCE
        if not self._done.is_set() or not (due or self._version() != self._read_at):
            return
        # Whoever suspended it may be replacing its files.
        if not (self.routes and is_suspended(self._folder)):
            self._began = time.monotonic()
            self._done.clear()
            threading.Thread(target=self._read, name="attestmem-tokens", daemon=True).start()

    def wait(self) -> None:
        self._done.wait(self._began + PATIENCE - time.monotonic())

    def _read(self) -> None:
        name, file = self._folder.name, self._folder / LEDGER_FILE
        try:
            self._read_at = self._version()
            config = tenant_config(self._folder)
            self._anchor = Anchor(config.anchor_dir)
            if (url := config.database_url) is None and not file.exists():
                raise StoreError(f"{LEDGER_FILE} is missing")
            engine = postgres_engine(url.get_secret_value()) if url else sqlite_engine(file)
            with closing(Database(engine)) as database, database.reading() as connection:
                rows = connection.execute(_ISSUED).all()
            routes = {key: Route(name, 0 if revoked else expires / 1e6) for key, revoked, expires in rows}
            # Delegated tokens are too many to list, so each begins with a mark of its store.
            store = self._anchor.store()
            self.routes = routes | ({store_mark(store, name): Route(name, math.inf)} if store else {})
            self._failed = False
        except (AttestmemError, OSError) as error:
            if not self._failed and not is_suspended(self._folder):
                logger.warning("Could not read the tokens of the tenant %s: %s", name, error)
            self._failed = True
        finally:
            self._done.set()


class Router:
    def __init__(self, folder: TenantFolder) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._issued: dict[str, _Issued] = {}
        self._shared: set[str] = set()

    def begin_refresh(self) -> list[str]:
        """Notice new and removed tenants, and start to read new tokens. Gives the tenants' names."""
        with self._lock:
            names, path = self._folder.names(), self._folder.path
            self._issued = {name: self._issued.get(name) or _Issued(path / name) for name in names}
            for issued in self._issued.values():
                issued.begin_reading()
        return names

    def route(self, secret: str) -> Route | None:
        key = mark_in(secret) or digest(secret)
        # Twice, since a reading that was under way may have begun before the token was issued.
        for _ in range(2):
            if self._matches(key):
                break
            self.begin_refresh()
            for issued in self._issued.values():
                issued.wait()
        found = self._matches(key)
        if len(found) > 1 and (names := " and ".join(each.tenant for each in found)) not in self._shared:
            self._shared.add(names)
            logger.warning(
                "The tenants %s are copies of one store, so their common tokens are refused.", names
            )
        return found[0] if len(found) == 1 else None

    def _matches(self, key: str) -> list[Route]:
        return [route for issued in self._issued.values() if (route := issued.routes.get(key))]
