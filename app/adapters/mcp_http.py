"""The MCP server over streamable HTTP. Each request acts as the principal of its own bearer token."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

import anyio.to_thread
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from pydantic import AnyHttpUrl
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from attestmem.adapters.mcp import MemoryServer
from attestmem.ledger.errors import AttestmemError, Denied
from attestmem.ledger.events.log import OWNER
from attestmem.memory import Memory
from attestmem.recall.calibration.parameters import Profile

logger = logging.getLogger("attestmem.adapters.mcp_http")

MAX_BODY_BYTES = 2 * 2**20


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


def application(
    memory: Memory,
    identify: Callable[[str], str | None],
    *,
    host: str = "127.0.0.1",
    read_only: bool = False,
    profile: Profile | None = None,
) -> ASGIApp:
    """`memory` is the owner's, and `identify` gives a token's principal. The endpoint is /mcp."""

    def callers() -> Memory:
        if (token := get_access_token()) is None:
            raise Denied("this needs a bearer token")
        return memory if token.client_id == OWNER else memory.acting_as(token.client_id)

    # The SDK insists on an issuer, but tells it to no one while there is no resource URL.
    auth = AuthSettings(issuer_url=AnyHttpUrl("http://localhost"), resource_server_url=None)
    server = MemoryServer(
        callers, read_only=read_only, profile=profile, auth=auth, token_verifier=_Verifier(identify)
    )
    # With no sessions, nothing outlasts a revoked token or passes from one caller to another.
    app = server.streamable_http_app(
        stateless_http=True, json_response=True, max_request_body_size=MAX_BODY_BYTES, host=host
    )
    app.add_middleware(_Outages)
    return app
