"""The MCP server over streamable HTTP. Each request acts as the principal of its own bearer token."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from urllib.parse import quote, urlsplit

import anyio.to_thread
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.transport_security import TransportSecuritySettings
from pydantic import AnyHttpUrl
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from attestmem.adapters.mcp import MemoryServer
from attestmem.config.service import is_loopback
from attestmem.ledger.errors import AttestmemError, Denied, InvalidInput
from attestmem.ledger.events.log import OWNER
from attestmem.memory import Memory
from attestmem.recall.calibration.parameters import Profile

logger = logging.getLogger("attestmem.adapters.mcp_http")

MAX_BODY_BYTES = 2 * 2**20

_METADATA = "/.well-known/oauth-protected-resource"
_LOOPBACK = [f"{name}{port}" for name in ("127.0.0.1", "localhost", "[::1]") for port in ("", ":*")]


@dataclass(frozen=True)
class _Verifier:
    identify: Callable[[str], str | None]

    async def verify_token(self, token: str) -> AccessToken | None:
        principal = await anyio.to_thread.run_sync(self.identify, token)
        return None if principal is None else AccessToken(token=token, client_id=principal, scopes=[])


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

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        resource = quote(self.public_url or f"{Request(scope).base_url}mcp", safe=":/[]%")
        address = urlsplit(resource)
        if scope["method"] == "GET" and scope["path"] in (_METADATA, _METADATA + address.path):
            servers = {"authorization_servers": [self.issuer]} if self.issuer else {}
            metadata = {
                "resource": resource,
                "resource_name": "attestmem",
                "bearer_methods_supported": ["header"],
            }
            return await JSONResponse(metadata | servers)(scope, receive, send)

        async def pointing(message: Message) -> None:
            if message["type"] == "http.response.start" and message["status"] == 401:
                url = address._replace(path=_METADATA + address.path).geturl()
                headers = MutableHeaders(scope=message)
                headers["www-authenticate"] += f', resource_metadata="{url}"'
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
    memory: Memory,
    identify: Callable[[str], str | None],
    *,
    host: str = "127.0.0.1",
    read_only: bool = False,
    profile: Profile | None = None,
    public_url: str | None = None,
    origins: Sequence[str] = (),
    issuer: str | None = None,
) -> ASGIApp:
    """`memory` is the owner's, and `identify` gives a token's principal. The endpoint is /mcp.

    `public_url` is that endpoint as clients reach it through a proxy, `origins` are the web pages that may
    call it, and `issuer` is the OIDC provider that gives out tokens.
    """

    def callers() -> Memory:
        if (token := get_access_token()) is None:
            raise Denied("this needs a bearer token")
        if memory._local:
            return memory._bearing(token.client_id, token.token)
        # The local socket takes the owner's credential alone, so the principal is named beside it.
        return memory if token.client_id == OWNER else memory.acting_as(token.client_id)

    # The SDK insists on an issuer, but tells it to no one while there is no resource URL.
    auth = AuthSettings(issuer_url=AnyHttpUrl("http://localhost"), resource_server_url=None)
    server = MemoryServer(
        callers, read_only=read_only, profile=profile, auth=auth, token_verifier=_Verifier(identify)
    )
    # With no sessions, nothing outlasts a revoked token or passes from one caller to another.
    app = server.streamable_http_app(
        stateless_http=True,
        json_response=True,
        max_request_body_size=MAX_BODY_BYTES,
        transport_security=_security(host, public_url, origins),
    )
    app.add_middleware(_Outages)
    app.add_middleware(_Discovery, public_url, issuer)
    return app
