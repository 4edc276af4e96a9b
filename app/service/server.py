"""Running the service: its sockets, its threads, and an orderly end."""

import logging
import secrets
import socket
import ssl
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import uvicorn
from starlette.routing import BaseRoute

from attestmem.client import local_socket
from attestmem.config.service import ServiceSettings, load_settings
from attestmem.console.application import WebConsole
from attestmem.ledger.addresses import is_loopback
from attestmem.ledger.errors import AttestmemError, InvalidInput, ServiceUnavailable
from attestmem.memory import Memory
from attestmem.service.calls import Calls
from attestmem.service.connections import Connection
from attestmem.service.console_folder import console_folder
from attestmem.service.identification import Backend, OneStore, discreet, identifier, owner_with
from attestmem.service.listener import BACKLOG, Listener, listen
from attestmem.service.routes import application
from attestmem.service.workers import cores, workers
from attestmem.tenants.host import Tenants

logger = logging.getLogger(__name__)

_RELOAD_SECONDS = 30
_UNLIMITED = {"max_body_bytes": sys.maxsize, "max_batch_bytes": sys.maxsize, "rate_per_second": 1e9}


class Service:
    """Serves an open store, or tenants, from threads of its own, for as long as its `with` block lasts.

    Without `listen` it opens no port, and serves only the commands that are run on the stores. A worker
    serves its server's `inherited` socket, and nothing else.
    """

    def __init__(
        self,
        stores: Memory | Tenants,
        *,
        listen: bool = True,
        inherited: socket.socket | None = None,
        **overrides: Any,
    ) -> None:
        self._stores, self._listens, self._inherited = stores, listen, inherited
        self._host = host = stores if isinstance(stores, Tenants) else stores._runtime
        self.settings = load_settings(host.folder, host.config.service, **overrides)
        self._workers = (self.settings.workers or cores()) - 1 if listen and not inherited else 0
        if self._workers and isinstance(stores, Tenants):
            raise InvalidInput("tenants are served by one process, so workers must be 1")
        self.url = ""
        self.ready = threading.Event()
        """Set once the models are loaded."""
        self.ended = threading.Event()
        """Set when the service is stopping, or one of its listeners has died."""
        self._servers: list[uvicorn.Server] = []

    def __enter__(self) -> "Service":
        with ExitStack() as running:
            if self._inherited:
                self._try_to_load_models()  # So that it takes no call which a ready process could.
            if self._listens:
                self._serve_port(running)
            if isinstance(stores := self._stores, Tenants):
                self._serve_commands(running, stores.commands.folder, stores.commands)
            elif not self._inherited:
                self._serve_own_commands(running, stores)
                running.enter_context(stores.retention.schedule())
            threading.Thread(target=self._load_models, name="attestmem-models", daemon=True).start()
            self._running = running.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        """Stop listening, and finish the calls that were taken."""
        self.ended.set()
        for server in self._servers:
            server.should_exit = True
        self._running.close()

    def _serve_port(self, running: ExitStack) -> None:
        settings, stores = self.settings, self._stores
        backend = stores if isinstance(stores, Tenants) else OneStore(stores, identifier(stores, settings))
        tls = _tls(settings)
        bound = self._inherited or listen(settings.host, settings.port)
        listener = running.enter_context(Listener(bound, settings.max_connections))
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        self.url = f"{'https' if tls else 'http'}://{host}:{listener.getsockname()[1]}"
        if not tls and not is_loopback(settings.host):
            logger.warning("Serving beyond this machine without TLS: put a proxy with TLS in front.")
        pages: Sequence[BaseRoute] = ()
        if settings.console:
            if settings.console_dir is None:  # The workers get these settings, and so share it.
                sessions = running.enter_context(console_folder())
                settings = settings.model_copy(update={"console_dir": sessions})
            pages = running.enter_context(closing(WebConsole(discreet(backend.sign_in), settings))).routes
        running.enter_context(self._serving(listener, Calls(backend, settings), tls, pages))
        if self._workers and isinstance(stores, Memory):
            stores._runtime.shared = True
            running.enter_context(workers(self._workers, self._host.folder, settings, listener, self.ended))

    def _serve_own_commands(self, running: ExitStack, memory: Memory) -> None:
        runtime, nonce = memory._runtime, secrets.token_hex(16)
        if runtime.lock is None or local_socket.is_served(runtime.folder):
            return
        runtime.lock.announce(nonce=nonce)
        running.callback(runtime.lock.announce)
        credential = local_socket.credential_of(runtime.store.ledger.vault, nonce)
        self._serve_commands(running, runtime.folder, OneStore(memory, owner_with(credential)))

    def _serve_commands(self, running: ExitStack, folder: Path, backend: Backend) -> None:
        if local_socket.is_served(folder):
            return
        try:
            listener = running.enter_context(local_socket.listening(folder))
        except OSError as error:
            logger.warning("Commands on this store will need ATTESTMEM_URL, as it has no socket: %s", error)
            return
        # Whoever could open the store gets what they would get from it, with no limit on size or rate.
        settings = self.settings.model_copy(update={**_UNLIMITED, "rate_burst": None})
        running.enter_context(self._serving(listener, Calls(backend, settings, trusted=True), {}))

    @contextmanager
    def _serving(
        self, listener: socket.socket, calls: Calls, tls: dict[str, Any], pages: Sequence[BaseRoute] = ()
    ) -> Iterator[None]:
        settings = self.settings
        connection: Any = partial(Connection, listener)
        config = uvicorn.Config(
            application(calls, self._check_ready, pages, log_access=settings.access_log),
            lifespan="off",
            http=connection,
            backlog=BACKLOG,
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=settings.idle_seconds,
            timeout_graceful_shutdown=settings.shutdown_seconds,
            **tls,
        )
        try:
            config.load()
        except OSError as error:
            raise InvalidInput(f"the TLS certificate and key cannot be used: {error}") from None
        self._servers.append(server := uvicorn.Server(config))

        def run() -> None:
            try:
                server.run([listener])
            finally:
                self.ended.set()

        thread = threading.Thread(target=run, name="attestmem-http", daemon=True)
        thread.start()
        try:
            while not server.started:
                if self.ended.wait(0.005):
                    raise ServiceUnavailable("the server could not start")
            yield
        finally:
            server.should_exit = True
            thread.join()
            calls.close()

    def _load_models(self) -> None:
        """Without models the server still erases and audits, and a recall is `unavailable`."""
        while not self.ready.is_set() and not self._try_to_load_models():
            if self.ended.wait(_RELOAD_SECONDS):
                return

    def _try_to_load_models(self) -> bool:
        config = self._host.config
        try:
            for profile in {config.profile, *config.tasks.values()}:
                self._host.models.load(profile)
        except (AttestmemError, OSError) as error:
            logger.warning("Could not load the models, and will try again: %s", error)
            return False
        self.ready.set()
        return True

    def _check_ready(self) -> None:
        if not self.ready.is_set():
            raise ServiceUnavailable("the models are not loaded yet")
        if isinstance(self._stores, Tenants):
            return  # One tenant's outage must not take the server from the others.
        try:
            with self._stores._store.reading():
                pass
        except AttestmemError:
            # The cause may name the database's host, and a probe needs no token.
            raise ServiceUnavailable("the ledger cannot be used") from None


def _tls(settings: ServiceSettings) -> dict[str, Any]:
    if settings.tls_cert is None:
        return {}
    for path in (settings.tls_cert, settings.tls_key, settings.tls_client_ca):
        if path is not None and not path.is_file():
            raise InvalidInput(f"there is no file {path}, which the TLS settings name")
    return {
        "ssl_certfile": settings.tls_cert,
        "ssl_keyfile": settings.tls_key,
        "ssl_ciphers": "ECDHE+AESGCM:ECDHE+CHACHA20",
        "ssl_ca_certs": settings.tls_client_ca and str(settings.tls_client_ca),
        "ssl_cert_reqs": ssl.CERT_REQUIRED if settings.tls_client_ca else ssl.CERT_NONE,
    }
