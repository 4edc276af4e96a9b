"""One call over HTTP: who asks, whether there is room, and the operation's result."""

import asyncio
import hashlib
import logging
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from pydantic_core import to_json
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from attestmem import telemetry
from attestmem.adapters.headers import as_stated
from attestmem.api.operation import Group, Operation
from attestmem.client import protocol
from attestmem.config.service import ServiceSettings
from attestmem.ledger.errors import AttestmemError, Denied, InvalidInput, ServiceUnavailable
from attestmem.memory import Memory
from attestmem.recall.results import Unavailable
from attestmem.service import problems
from attestmem.service.admission import Lanes, RateLimit, token_lane
from attestmem.service.arguments import read_arguments
from attestmem.service.identification import Backend, discreet, identifier

logger = logging.getLogger(__name__)

_MOST_REMEMBERED = 10_000
_NAME_SERVER_PATHS = {"maintenance.backup"}
_JSON = "application/json"


class _TokensDown(ServiceUnavailable):
    """A token could not be checked, so the call never reached the store, which would have logged it."""


class Calls:
    """The backend may block, so it is asked in a lane.

    A `trusted` caller could open the store itself. No other is told where the server keeps its files, and
    no tenant may name a place there.
    """

    def __init__(self, backend: Backend, settings: ServiceSettings, *, trusted: bool = False) -> None:
        self._backend, self._settings, self._trusted = backend, settings, trusted
        self._sign_in = backend.sign_in if trusted else discreet(backend.sign_in)
        self._rate = RateLimit(settings.rate_per_second, settings.rate_burst)
        self._strangers, self._lanes = token_lane(settings), Lanes(settings)
        self._seen: dict[bytes, tuple[str, str]] = {}
        """The tenant and principal of tokens that were good last time. This admits; it authorises nothing."""

    async def operate(self, operation: Operation, request: Request) -> Response:
        pace, settings = operation.pace, self._settings
        limit = settings.max_batch_bytes if pace == "long" else settings.max_body_bytes
        tenant = None
        try:
            bearer = _bearer(request)
            tenant = await self._tenant(bearer)
            await self._admit(tenant, bearer)
            if tenant and operation.name in _NAME_SERVER_PATHS and not self._trusted:
                raise Denied("a tenant cannot name a folder on the server; ask whoever runs it")
            declared = request.headers.get("content-length", "")
            if declared.isdecimal() and int(declared) > limit:
                raise problems.too_large(limit)
            with self._lanes.of(tenant, pace).place():
                body = await self._body(request, limit)
                work = partial(self._run, operation, request, bearer, body, limit)
                return await self._lanes.run(tenant, operation, work)
        except (Exception, asyncio.CancelledError) as error:
            if isinstance(error, _TokensDown) and operation.name == "recall" and tenant is not None:
                self._backend.note_outage(tenant)
            return _refusal(error).response(of_recall=operation.name == "recall")

    async def whoami(self, request: Request) -> Response:
        def principal() -> str:
            with self._signed_in(bearer) as front:
                return self._caller(front, request)._principal

        try:
            bearer = _bearer(request)
            tenant = await self._tenant(bearer)
            await self._admit(tenant, bearer)
            with (lane := self._lanes.of(tenant, "token")).place():
                relayed = {"relayed": True} if protocol.RELAYED in request.headers else {}
                said = {"principal": await lane.run(principal), **relayed}
                return Response(to_json(said), 200, problems.HEADERS, _JSON)
        except Exception as error:
            return _refusal(error).response()

    async def _tenant(self, bearer: str) -> str:
        def look_up() -> str | None:
            with _checking():
                return self._backend.tenant_of(bearer)

        if known := self._seen.get(_digest(bearer)):
            return known[0]
        with self._strangers.place():
            tenant = await self._strangers.run(look_up)
        if tenant is None:
            raise problems.unauthenticated()
        return tenant

    async def _admit(self, tenant: str, bearer: str) -> None:
        """A stranger's request costs one lookup, and its body is never read."""

        def principal() -> str:
            with self._signed_in(bearer) as front:
                return front._principal

        if (caller := self._seen.get(digest := _digest(bearer))) is None:
            with (lane := self._lanes.of(tenant, "token")).place():
                caller = (tenant, await lane.run(principal))
            if len(self._seen) >= _MOST_REMEMBERED:
                self._seen.clear()
            self._seen[digest] = caller
        self._rate.take(caller)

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

    @contextmanager
    def _signed_in(self, bearer: str) -> Iterator[Memory]:
        with ExitStack() as held:
            with _checking():
                front = held.enter_context(self._sign_in(bearer))
            if front is None:
                self._seen.pop(_digest(bearer), None)
                raise problems.unauthenticated()
            yield front

    def _caller(self, front: Memory, request: Request) -> Memory:
        """A relayed token is checked like any other, and then takes the place of the gateway's."""
        if (relayed := request.headers.get(protocol.RELAYED)) is not None:
            front._require_owner()
            with _checking():
                principal = identifier(front, self._settings)(relayed)
            if principal is None:
                raise problems.not_relayed()
            front = front._with_token(principal, relayed)
        return as_stated(front, request)

    def _run(self, operation: Operation, request: Request, bearer: str, body: bytes, limit: int) -> Response:
        # The token is checked here, after all waiting, so that a revocation holds for a queued call too.
        with self._signed_in(bearer) as front:
            group: Group = self._caller(front, request)
            for step in operation.name.split(".")[:-1]:
                group = getattr(group, step)
            marked = protocol.CONFINED_MARK.encode() if protocol.CONFINED_TO in request.headers else b""
            if request.scope["query_string"] not in (b"", marked):
                raise InvalidInput("arguments go in the JSON body, never in the URL")
            with telemetry.continued(request.headers):
                result = operation.run(group, read_arguments(operation, body, limit))
        status, headers = 200, problems.HEADERS
        if isinstance(result, Unavailable):
            status, headers = 503, {**headers, "retry-after": "1"} if result.retryable else headers
        return Response(operation.result.dump_json(result), status, headers, _JSON)

    def close(self) -> None:
        """Wait for the calls that have begun."""
        self._strangers.close()
        self._lanes.close()


def _bearer(request: Request) -> str:
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not (bearer := bearer.strip()):
        raise problems.unauthenticated()
    return bearer


@contextmanager
def _checking() -> Iterator[None]:
    try:
        yield
    except AttestmemError as error:
        # The cause may name the database's host or a file, and the caller may be anyone.
        logger.warning("A token could not be checked: %s", error)
        raise _TokensDown("tokens cannot be checked now; the server's log says why") from None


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
