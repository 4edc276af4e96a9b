"""The web application: a route for every operation, the probes, the console's pages, and the access log."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import cache, partial
from http import HTTPMethod
from typing import Any

from fastapi import FastAPI
from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute

from attestmem.api.operation import OPERATIONS
from attestmem.client import protocol
from attestmem.ledger.errors import AttestmemError, ServiceUnavailable
from attestmem.service import openapi, problems
from attestmem.service.calls import Calls

access_log = logging.getLogger("attestmem.access")

Handler = Callable[[Request], Awaitable[Response]]

# FastAPI's own telemetry records URLs and exceptions, which hold the caller's text.
_NO_TELEMETRY: Any = dict.fromkeys(("tracing", "metrics", "logs", "operation_spans", "auto_configure"), False)
_READY_SECONDS = 3


@cache
def _document() -> bytes:
    return to_json(openapi.document([each for each in OPERATIONS.values() if not each.local]))


async def _describe(_: Request) -> Response:
    return Response(await asyncio.to_thread(_document), media_type="application/json")


async def _alive(_: Request) -> Response:
    return JSONResponse({"status": "alive"}, headers=problems.HEADERS)


class _Readiness:
    """Probes need no token, so however many arrive, one check runs at a time."""

    def __init__(self, check: Callable[[], None]) -> None:
        self._check = check
        self._running: asyncio.Future[AttestmemError | None] | None = None

    def _fault(self) -> AttestmemError | None:
        try:
            self._check()
        except AttestmemError as error:
            return error
        return None

    async def probe(self, _: Request) -> Response:
        if self._running is None or self._running.done():
            self._running = asyncio.get_running_loop().run_in_executor(None, self._fault)
        done, _waiting = await asyncio.wait([self._running], timeout=_READY_SECONDS)
        fault = done.pop().result() if done else ServiceUnavailable("the ledger does not answer")
        if fault is not None:
            return problems.Refusal(503, "not-ready", fault).response()
        return JSONResponse({"status": "ready"}, headers=problems.HEADERS)


def _logged(path: str, handler: Handler) -> Handler:
    """The line holds our own name for the route, never the URL, and no principal: that may be a subject."""

    async def handle(request: Request) -> Response:
        began = time.perf_counter()
        response = await handler(request)
        method = request.method if request.method in HTTPMethod.__members__ else "-"
        access_log.info(
            "%s %s %d %.1f ms", method, path, response.status_code, (time.perf_counter() - began) * 1e3
        )
        return response

    return handle


def application(
    calls: Calls, check_ready: Callable[[], None], pages: Sequence[BaseRoute], *, log_access: bool
) -> FastAPI:
    def logged(path: str, handler: Handler) -> Handler:
        return _logged(path, handler) if log_access else handler

    async def unrouted(request: Request, error: Exception) -> Response:
        allowed = (error.headers or {}).get("Allow") if isinstance(error, HTTPException) else None

        async def refuse(_: Request) -> Response:
            return (problems.wrong_method(allowed) if allowed else problems.no_such_path()).response()

        return await logged("-", refuse)(request)

    app = FastAPI(openapi_url=None, redirect_slashes=False, telemetry=_NO_TELEMETRY)
    app.add_exception_handler(HTTPException, unrouted)
    # Routes are tried in order, so the calls of agents come first.
    for operation in sorted(OPERATIONS.values(), key=lambda each: each.pace == "long"):
        if not operation.local:
            path = protocol.path_of(operation.name)
            app.add_route(path, logged(path, partial(calls.operate, operation)), methods=["POST"])
    app.add_route(protocol.WHOAMI, logged(protocol.WHOAMI, calls.whoami))
    app.add_route("/healthz", _alive)
    app.add_route("/readyz", _Readiness(check_ready).probe)
    app.add_route("/openapi.json", _describe)
    app.router.routes.extend(pages)
    return app
