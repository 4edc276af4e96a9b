"""The MCP server over streamable HTTP. Each request acts as the principal of its own bearer token."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, replace
from urllib.parse import quote, urlsplit

import anyio.to_thread
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.transport_security import TransportSecuritySettings
from pydantic import AnyHttpUrl
from starlette.datastructures import MutableHeaders
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from attestmem.adapters.headers import as_stated
from attestmem.adapters.mcp import MemoryServer
from attestmem.ledger.addresses import is_loopback
from attestmem.ledger.errors import AttestmemError, Denied, InvalidInput
from attestmem.ledger.events.log import OWNER
from attestmem.memory import Memory
from attestmem.projections.tables.tokens import PREFIX
from attestmem.recall.calibration.parameters import Profile

logger = logging.getLogger(__name__)

MAX_BODY_BYTES = 2 * 2**20

_THREADS = 8
_METADATA = "/.well-known/oauth-protected-resource"
_LOOPBACK = [f"{name}{port}" for name in ("127.0.0.1", "localhost", "[::1]") for port in ("", ":*")]
_REQUEST: ContextVar[Request] = ContextVar("attestmem_request")


SignIn = Callable[[str], AbstractContextManager[Memory | None]]
"""Gives the `Memory` of a token's principal for one block, or None if the token is not in force."""


class _Callers:
    """Each tenant has threads of its own, so that a store which is stuck holds up no other."""

    def __init__(self, sign_in: SignIn, tenant_of: Callable[[str], str | None]) -> None:
        self._sign_in, self._tenant_of = sign_in, tenant_of
        self._threads: dict[str, anyio.CapacityLimiter] = defaultdict(lambda: anyio.CapacityLimiter(_THREADS))

    async def verify_token(self, token: str) -> AccessToken | None:
        def in_force() -> bool:
            with self._sign_in(token) as memory:
                return memory is not None

        tenant = await anyio.to_thread.run_sync(self._tenant_of, token)
        if tenant is None or not await anyio.to_thread.run_sync(in_force, limiter=self._threads[tenant]):
            return None
        return AccessToken(token=token, client_id=tenant, scopes=[])

    def threads(self) -> anyio.CapacityLimiter | None:
        token = get_access_token()
        return self._threads[token.client_id] if token else None

    @contextmanager
    def memory(self) -> Iterator[Memory]:
        token = get_access_token()
        with self._sign_in(token.token) if token else nullcontext() as memory:
            if memory is None:
                raise Denied("this needs a bearer token that is in force")
            yield as_stated(memory, _REQUEST.get())


def _signing_in(owner: Memory, identify: Callable[[str], str | None]) -> SignIn:
    def sign_in(token: str) -> AbstractContextManager[Memory | None]:
        if (principal := identify(token)) is None:
            return nullcontext()
        acting = owner if principal == OWNER else owner.acting_as(principal)
        if owner._local is not None:
            return nullcontext(acting._for(replace(acting._caller, bearer=token)))
        # A server behind this one would refuse a token that only `identify` knows.
        return nullcontext(owner._with_token(principal, token) if token.startswith(PREFIX) else acting)

    return sign_in


@dataclass(frozen=True)
class _Requests:
    """Lets a tool's thread see the request that it serves."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        before = _REQUEST.set(Request(scope))
        try:
            await self.app(scope, receive, send)
        finally:
            _REQUEST.reset(before)


@dataclass(frozen=True)
class _Outages:
    """A token that cannot be checked is no wrong token, so a client is told to come back."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self.app(scope, receive, send)
        except AttestmemError as error:
            logger.warning("A token could not be checked: %s", error)
            reply = JSONResponse({"error": "temporarily_unavailable"}, 503, {"retry-after": "1"})
            await reply(scope, receive, send)


@dataclass(frozen=True)
class _Discovery:
    """RFC 9728: a client without a token is told where to read how to get one.

    The SDK's own needs a fixed address and an authorization server, and the store's tokens have neither.
    """

    app: ASGIApp
    public_url: str | None
    issuer: str | None
    scopes: Sequence[str]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        resource = quote(self.public_url or f"{Request(scope).base_url}mcp", safe=":/[]%")
        address = urlsplit(resource)
        if scope["method"] == "GET" and scope["path"] in (_METADATA, _METADATA + address.path):
            metadata = {
                "resource": resource,
                "resource_name": "attestmem",
                "bearer_methods_supported": ["header"],
                "authorization_servers": [self.issuer] if self.issuer else None,
                "scopes_supported": self.scopes,
            }
            return await JSONResponse({key: said for key, said in metadata.items() if said})(
                scope, receive, send
            )

        async def pointing(message: Message) -> None:
            if message["type"] == "http.response.start" and message["status"] == 401:
                url = address._replace(path=_METADATA + address.path).geturl()
                headers = MutableHeaders(scope=message)
                headers["www-authenticate"] += f', resource_metadata="{url}"'
                if self.scopes:
                    headers["www-authenticate"] += f', scope="{" ".join(self.scopes)}"'
            await send(message)

        await self.app(scope, receive, pointing)


def _security(host: str, public_url: str | None, origins: Sequence[str]) -> TransportSecuritySettings:
    """Left to itself, the SDK checks no Origin unless it listens on loopback."""
    named = [urlsplit(url) for url in (*filter(None, [public_url]), *origins)]
    if any(
        url.scheme not in ("http", "https") or not url.netloc or url.query or url.fragment for url in named
    ):
        raise InvalidInput("--public-url and --allow-origin must be like https://memory.example.org")
    return TransportSecuritySettings(
        validate_host=is_loopback(host),
        allowed_hosts=[*_LOOPBACK, f"{host}:*", *([named[0].netloc] if public_url else [])],
        allowed_origins=[
            *(f"http://{each}" for each in _LOOPBACK),
            *(f"{url.scheme}://{url.netloc}" for url in named),
        ],
    )


def application(
    memory: Memory | SignIn,
    identify: Callable[[str], str | None] | None = None,
    *,
    tenant_of: Callable[[str], str | None] = lambda token: "",
    host: str = "127.0.0.1",
    read_only: bool = False,
    profile: Profile | None = None,
    public_url: str | None = None,
    origins: Sequence[str] = (),
    issuer: str | None = None,
    scopes: Sequence[str] = (),
) -> ASGIApp:
    """The endpoint is /mcp. `memory` signs a token in, or is the owner's with `identify` for its principal.

    `public_url` is that endpoint as clients reach it through a proxy, `origins` are the web pages that may
    call it, and `issuer` is the OIDC provider that gives out tokens, if asked for the `scopes`.
    """
    if not all(re.fullmatch(r"[!#-\[\]-~]+", each) for each in scopes):
        raise InvalidInput("oidc_scope must be OAuth scopes, with spaces between them")
    if isinstance(memory, Memory):
        if identify is None:
            raise InvalidInput("with a Memory, identify must give each token's principal")
        memory = _signing_in(memory, identify)
    callers = _Callers(memory, tenant_of)
    # The SDK insists on an issuer, but tells it to no one while there is no resource URL.
    auth = AuthSettings(issuer_url=AnyHttpUrl("http://localhost"), resource_server_url=None)
    server = MemoryServer(
        callers.memory,
        read_only=read_only,
        profile=profile,
        threads=callers.threads,
        auth=auth,
        token_verifier=callers,
    )
    security = _security(host, public_url, origins)
    # With no sessions, nothing outlasts a revoked token or passes from one caller to another.
    app = server.streamable_http_app(
        stateless_http=True,
        json_response=True,
        max_request_body_size=MAX_BODY_BYTES,
        transport_security=security,
    )
    app.add_middleware(_Requests)
    app.add_middleware(_Outages)
    app.add_middleware(_Discovery, public_url, issuer, scopes)
    # Outermost, since a preflight has no token, and a page must be able to read a 401.
    app.add_middleware(
        CORSMiddleware,
        allow_origin_regex="|".join(
            re.escape(each).replace(r":\*", r":\d+") for each in security.allowed_origins
        ),
        allow_methods=["GET", "POST", "DELETE"],
        allow_headers=["*"],
        expose_headers=["WWW-Authenticate", "Retry-After"],
    )
    return app
