"""A witness over HTTP. A request needs no token: only the log's key can change what the witness knows."""

import asyncio
import logging
import socket
from collections.abc import Callable
from functools import partial
from http import HTTPStatus

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from attestmem.audit.witness import protocol
from attestmem.audit.witness.notary import Notary, Rejection
from attestmem.ledger.errors import AttestmemError, ServiceUnavailable

logger = logging.getLogger(__name__)

_BODY_SECONDS = 10


async def _body(request: Request) -> str:
    body = b""
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            async for chunk in request.stream():
                if len(body := body + chunk) > protocol.MAX_BODY:
                    too_large = f"the body is past the limit of {protocol.MAX_BODY:,} bytes"
                    raise Rejection(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, too_large)
        return body.decode()
    except (TimeoutError, ClientDisconnect, UnicodeError):
        raise Rejection(HTTPStatus.BAD_REQUEST, "the body is cut short, or is not UTF-8") from None


async def _answer(handle: Callable[[str], str], request: Request) -> Response:
    try:
        return PlainTextResponse(await run_in_threadpool(handle, await _body(request)))
    except Rejection as rejection:
        kind = protocol.SIZE_TYPE if rejection.status == HTTPStatus.CONFLICT else "text/plain; charset=utf-8"
        return Response(str(rejection), rejection.status, {"content-type": kind})
    except (AttestmemError, OSError) as error:
        logger.error("The witness cannot sign: %s", error)
        return PlainTextResponse("the witness cannot sign now\n", HTTPStatus.SERVICE_UNAVAILABLE)


def listening(host: str, port: int) -> tuple[socket.socket, str]:
    """A socket that already takes connections, and its URL."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, TypeError) as error:
        raise ServiceUnavailable(f"cannot listen on {host} port {port}: {error}") from None
    return listener, f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"


def server_of(notary: Notary) -> uvicorn.Server:
    handlers = {protocol.ADD_CHECKPOINT: notary.add_checkpoint, protocol.ADD_HANDOVER: notary.add_handover}
    routes = [Route(path, partial(_answer, handle), methods=["POST"]) for path, handle in handlers.items()]
    config = uvicorn.Config(
        Starlette(routes=routes), lifespan="off", ws="none", log_config=None, timeout_graceful_shutdown=5
    )
    return uvicorn.Server(config)
