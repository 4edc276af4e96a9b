"""`attestmem mcp`."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from attestmem.cli.declare import Shared, check, command
from attestmem.cli.options import ProfileOption, flag, option
from attestmem.cli.output import stderr
from attestmem.cli.service.tenants import ServedTenantsOption, hosted
from attestmem.cli.service.tokens import SharedOption
from attestmem.ledger.addresses import is_loopback
from attestmem.ledger.errors import Denied, InvalidInput, ServiceUnavailable

if TYPE_CHECKING:
    from attestmem.adapters.mcp_http import SignIn
    from attestmem.memory import Memory

logger = logging.getLogger(__name__)

DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 8471
_MOST_CONNECTIONS = 4096
_WHO = (
    "say whose grants the agent has: --as PRINCIPAL or ATTESTMEM_PRINCIPAL, or else ATTESTMEM_URL of a "
    'running server with that principal\'s ATTESTMEM_TOKEN. For everything, give "--as owner"'
)


def _may_be_the_owner(memory: "Memory") -> bool:
    try:
        memory.acting_as("anyone")
    except Denied:
        return False
    return True


def _provider(store: Path) -> dict[str, Any]:
    """From the folder's settings and the environment, since another process may hold the store."""
    from attestmem.config.service import load_settings
    from attestmem.config.store import load_config
    from attestmem.memory import folder_at

    folder = folder_at(store)
    settings = load_settings(folder, load_config(folder).service)
    # Whether to ask for a refresh token is the client's affair.
    scopes = [each for each in settings.oidc_scope.split() if each != "offline_access"]
    return {"issuer": settings.oidc_issuer, "scopes": scopes} if settings.oidc_issuer else {}


def _serve_stdio(memory: "Memory", options: dict[str, Any]) -> None:
    from attestmem.adapters.mcp import MemoryServer

    server, ended = MemoryServer(memory, **options), Future[None]()

    def run() -> None:
        try:
            server.run("stdio")
        except BaseException as error:
            ended.set_exception(ServiceUnavailable(f"the MCP connection failed: {type(error).__name__}"))
        else:
            ended.set_result(None)

    # A read of standard input cannot be cancelled, so a signal must find the main thread elsewhere.
    threading.Thread(target=run, name="attestmem-mcp", daemon=True).start()
    ended.result()


def _each_caller(sign_in: "SignIn", confine: Callable[["Memory"], "Memory"]) -> "SignIn":
    @contextmanager
    def signed_in(token: str) -> Iterator["Memory | None"]:
        with sign_in(token) as memory:
            yield memory and confine(memory)

    return signed_in


def _serve_http(sign_in: "SignIn", host: str, port: int, options: dict[str, Any]) -> None:
    import uvicorn

    from attestmem.adapters.mcp_http import application
    from attestmem.service.connections import Connection
    from attestmem.service.listener import Listener, listen

    app, shown = application(sign_in, host=host, **options), f"[{host}]" if ":" in host else host
    with Listener(listen(host, port), _MOST_CONNECTIONS) as listener:
        connection: Any = partial(Connection, listener)
        if not is_loopback(host):
            logger.warning("Serving beyond this machine without TLS: put a proxy with TLS in front.")
        stderr.print(f"Serving MCP on http://{shown}:{listener.getsockname()[1]}/mcp", soft_wrap=True)
        config = uvicorn.Config(
            app,
            http=connection,
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=10,
        )
        uvicorn.Server(config).run([listener])


@command("mcp", takes=["--store"])
def mcp(
    shared: Shared,
    principal: Annotated[
        str | None,
        option("Whose grants the agent has.", "PRINCIPAL", names=["--as"], envvar="ATTESTMEM_PRINCIPAL"),
    ] = None,
    subject: Annotated[
        list[str] | None, option("Confine the agent to this subject: all else looks absent. Repeatable.")
    ] = None,
    shared_subject: SharedOption = None,
    http: Annotated[
        bool, flag("--http", "Serve streamable HTTP, where each request's token says who calls.")
    ] = False,
    host: Annotated[str | None, option(f"With --http. Default: {DEFAULT_HOST}")] = None,
    port: Annotated[
        int | None, option(f"With --http. Default: {DEFAULT_PORT}. With 0, any free port.", min=0, max=65_535)
    ] = None,
    public_url: Annotated[
        str | None, option("With --http: the endpoint, as a proxy offers it.", "URL")
    ] = None,
    allow_origin: Annotated[
        list[str] | None, option("With --http: a web page that may call. Repeatable.", "URL")
    ] = None,
    read_only: Annotated[bool, flag("--read-only", "Offer no tool that changes a record.")] = False,
    profile: ProfileOption = None,
    tenants: ServedTenantsOption = None,
) -> None:
    """Give an agent memory over the Model Context Protocol, on standard input and output or over HTTP."""
    from attestmem.ledger.events.log import OWNER
    from attestmem.service.identification import sign_in_to
    from attestmem.service.server import Service

    if http and principal is not None:
        raise InvalidInput("with --http each token says who calls, so leave out --as and ATTESTMEM_PRINCIPAL")
    if not http and (host is not None or port is not None or public_url or allow_origin):
        raise InvalidInput("--host, --port, --public-url and --allow-origin need --http")
    if not http and tenants and tenants != os.environ.get("ATTESTMEM_TENANTS"):
        raise InvalidInput("--tenants needs --http, where each token says whose store it is for")
    if not http and principal is None and not os.environ.get("ATTESTMEM_URL"):
        raise InvalidInput(_WHO)
    if host is not None and not host.strip():
        raise InvalidInput("--host must not be empty")
    check("recall", "-", profile=profile)
    if subject or shared_subject:
        check("confined_to", subject or (), shared=shared_subject or ())

    def confine(memory: "Memory") -> "Memory":
        return memory.confined_to(subject, shared=shared_subject or ()) if subject else memory

    options: dict[str, Any] = {"read_only": read_only, "profile": profile}
    with suppress(KeyboardInterrupt), ExitStack() as running:
        # So that the store is closed and telemetry is sent, as after an interrupt.
        running.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, lambda *_: sys.exit(0)))
        host, port = host or DEFAULT_HOST, DEFAULT_PORT if port is None else port
        served = {**options, "public_url": public_url, "origins": allow_origin or ()}
        if http and tenants:
            stores = running.enter_context(hosted(tenants, shared.store))
            running.enter_context(Service(stores, listen=False))
            served |= {"tenant_of": stores.tenant_of, **_provider(stores.folder)}
            return _serve_http(_each_caller(stores.sign_in, confine), host, port, served)
        memory = running.enter_context(shared.open())
        if not http and principal is None and _may_be_the_owner(memory):
            raise InvalidInput(_WHO)
        agent = memory if principal is None or principal == OWNER else memory.acting_as(principal)
        if memory._local:
            # An agent may hold the store for days, and a revocation or an erasure must not wait for it.
            running.enter_context(Service(memory, listen=False))
        if http:
            _serve_http(
                _each_caller(sign_in_to(memory), confine), host, port, served | _provider(shared.folder)
            )
        else:
            _serve_stdio(confine(agent), options)
