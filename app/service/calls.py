"""One call over HTTP: who asks, whether there is room, and the operation's result."""

import asyncio
import hashlib
import logging
import traceback
from collections.abc import Callable
from functools import partial
from urllib.parse import unquote

from pydantic_core import to_json
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from attestmem import telemetry
from attestmem.api.operation import Facet, Operation
from attestmem.client import protocol
from attestmem.config.service import ServiceSettings
from attestmem.ledger.errors import AttestmemError, InvalidInput, ServiceUnavailable
from attestmem.memory import Memory
from attestmem.recall.results import Unavailable
from attestmem.service import problems
from attestmem.service.admission import Lane, RateLimit
from attestmem.service.arguments import read_arguments

logger = logging.getLogger("attestmem.service.calls")

_MOST_REMEMBERED = 10_000
_JSON = "application/json"


class _TokensDown(ServiceUnavailable):
    """A token could not be checked, so the call never reached the store, which would have logged it."""


class Calls:
    """`identify` gives a bearer token's principal. It may block, so it runs in a lane."""

    def __init__(
        self, memory: Memory, settings: ServiceSettings, identify: Callable[[str], str | None]
    ) -> None:
        self._runtime, self._settings, self._identify = memory._runtime, settings, identify
        self._rate = RateLimit(settings.rate_per_second, settings.rate_burst)
        waiting, seconds = settings.max_waiting, settings.wait_seconds
        self._lanes = {
            "read": Lane("read", settings.read_workers, waiting, seconds),
            "write": Lane("write", settings.write_workers, waiting, seconds),
            "long": Lane("long", settings.long_workers, waiting // 4, seconds),
            "token": Lane("token", 2, max(waiting, 256), seconds),
        }
        self._seen: dict[bytes, str] = {}
        """The principals of tokens that were good last time. This admits a request; it authorises nothing."""

    async def operate(self, operation: Operation, request: Request) -> Response:
        pace, settings = protocol.pace_of(operation.name), self._settings
        limit = settings.max_batch_bytes if pace == "long" else settings.max_body_bytes
        try:
            bearer = await self._admit(request)
            declared = request.headers.get("content-length", "")
            if declared.isdecimal() and int(declared) > limit:
                raise problems.too_large(limit)
            with (lane := self._lanes[pace]).place():
                body = await self._body(request, limit)
                return await lane.run(partial(self._run, operation, request, bearer, body, limit))
        except (Exception, asyncio.CancelledError) as error:
            if isinstance(error, _TokensDown) and operation.name == "recall":
                self._runtime.store.outages.note()
            return _refusal(error).response(of_recall=operation.name == "recall")

    async def whoami(self, request: Request) -> Response:
        try:
            bearer = await self._admit(request)
            with (lane := self._lanes["token"]).place():
                front = await lane.run(partial(self._front, request, bearer))
            return Response(to_json({"principal": front._principal}), 200, problems.HEADERS, _JSON)
        except Exception as error:
            return _refusal(error).response()

    async def _admit(self, request: Request) -> str:
        """A stranger's request costs one lookup, and its body is never read."""
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not (bearer := bearer.strip()):
            raise problems.unauthenticated()
        principal = self._seen.get(digest := _digest(bearer))
        if principal is None:
            with (lane := self._lanes["token"]).place():
                principal = await lane.run(partial(self._principal, bearer))
            if len(self._seen) >= _MOST_REMEMBERED:
                self._seen.clear()
            self._seen[digest] = principal
        self._rate.take(principal)
        return bearer

    async def _body(self, request: Request, limit: int) -> bytes:
        body = bytearray()
        try:
            async with asyncio.timeout(self._settings.body_seconds):
                async for chunk in request.stream():
                    body += chunk
                    if len(body) > limit:
                        raise problems.too_large(limit)
        except TimeoutError:
            raise problems.too_slow(self._settings.body_seconds) from None
        except ClientDisconnect:
            raise InvalidInput("the request's body was cut short") from None
        return bytes(body)

    def _principal(self, bearer: str) -> str:
        try:
            principal = self._identify(bearer)
        except ServiceUnavailable as error:
            # The cause may name the database's host, and the caller may be anyone.
            logger.warning("A token could not be checked: %s", error)
            raise _TokensDown("tokens cannot be checked now; the server's log says why") from None
        if principal is None:
            self._seen.pop(_digest(bearer), None)
            raise problems.unauthenticated()
        return principal

    def _front(self, request: Request, bearer: str) -> Memory:
        front = Memory(self._runtime, self._principal(bearer))
        for name in request.headers.getlist(protocol.ACTING_AS):
            if not name.isascii():
                raise InvalidInput("the header Attestmem-Acting-As must be percent-encoded")
            front = front.acting_as(unquote(name, errors="surrogateescape"))
        return front

    def _run(self, operation: Operation, request: Request, bearer: str, body: bytes, limit: int) -> Response:
        # The token is checked here, after all waiting, so that a revocation holds for a queued call too.
        facet: Facet = self._front(request, bearer)
        for step in operation.name.split(".")[:-1]:
            facet = getattr(facet, step)
        if request.scope["query_string"]:
            raise InvalidInput("arguments go in the JSON body, never in the URL")
        with telemetry.continued(request.headers):
            result = operation.run(facet, read_arguments(operation, body, limit))
        status, headers = 200, problems.HEADERS
        if isinstance(result, Unavailable):
            status, headers = 503, {**headers, "retry-after": "1"} if result.retryable else headers
        return Response(operation.result.dump_json(result), status, headers, _JSON)

    def close(self) -> None:
        """Wait for the calls that have begun."""
        for lane in self._lanes.values():
            lane.close()


def _digest(bearer: str) -> bytes:
    return hashlib.sha256(bearer.encode()).digest()


def _refusal(error: BaseException) -> problems.Refusal:
    if isinstance(error, problems.Refusal):
        return error
    if isinstance(error, AttestmemError):
        return problems.of_error(error)
    if isinstance(error, asyncio.CancelledError):  # Only the end of a shutdown's grace cancels a call.
        return problems.of_error(ServiceUnavailable("the server stopped, and the call may yet take effect"))
    # Where it happened, but not its message, which may quote a record.
    frames = "".join(traceback.format_tb(error.__traceback__))
    logger.error("A call failed with %s:\n%s", type(error).__name__, frames)
    return problems.internal()
