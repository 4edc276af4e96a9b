"""The connections behind `Memory.connect` and `AsyncMemory.connect`."""

import copy
import json
import os
import re
import ssl
import time
from contextlib import suppress
from typing import Annotated, Any, Self, get_args
from urllib.parse import quote

import anyio
import httpx
from pydantic import BaseModel, Field, ValidationError

from attestmem import telemetry
from attestmem.api.operation import Operation, Pace
from attestmem.client import protocol
from attestmem.client.exchange import Exchange, problem_in
from attestmem.inputs.arguments import describe
from attestmem.ledger.addresses import is_loopback
from attestmem.ledger.errors import InvalidInput, ServiceUnavailable, StoreError
from attestmem.ledger.frozen import Frozen
from attestmem.projections.calls.caller import Caller, Confines

Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]

_TOKEN = re.compile(r"[!-~]+")
_CONNECT_SECONDS = 5.0
_MOST_AT_ONCE = 32
_UNAUTHENTICATED = protocol.PROBLEM_TYPE + "unauthenticated"


class Options(Frozen, extra="forbid", arbitrary_types_allowed=True):
    timeout: Seconds | None = 30
    """For each try of a read or a single write."""
    long_timeout: Seconds | None = 3_600
    """For each try of any other call, such as an erasure."""
    retries: int = Field(default=3, ge=0)
    verify: bool | str | os.PathLike[str] | ssl.SSLContext = True
    """A file of certificate authorities to trust, or a context, which may hold a client certificate."""
    transport: httpx.BaseTransport | httpx.AsyncBaseTransport | None = None


def _base_url(url: object) -> httpx.URL:
    with suppress(httpx.InvalidURL, ValueError):
        parsed = httpx.URL(url if isinstance(url, str) else "")
        plain = not (parsed.userinfo or parsed.query or parsed.fragment)
        if parsed.scheme in ("http", "https") and parsed.host and plain and (parsed.port or 0) < 2**16:
            return parsed.copy_with(path=parsed.path.rstrip("/").removesuffix("/v1") or "/")
    raise InvalidInput("url must have the form https://HOST:PORT")


def _trust(url: httpx.URL, verify: bool | str | os.PathLike[str] | ssl.SSLContext) -> bool | ssl.SSLContext:
    if url.scheme == "http":
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Never used, and quicker than loading authorities.
    if isinstance(verify, str | os.PathLike):
        try:
            return ssl.create_default_context(cafile=verify)
        except OSError as error:
            raise InvalidInput(f"verify must name a file of certificates: {error}") from None
    return ssl.create_default_context() if verify is True else verify


class _Connection:
    def __init__(self, url: str, token: str, options: dict[str, Any]) -> None:
        base = _base_url(url)
        # A token that was read from a file ends in a line break.
        if not isinstance(token, str) or not _TOKEN.fullmatch(token := token.strip()):
            raise InvalidInput("token must be a bearer token, as `attestmem token create` prints")
        try:
            self._options = chosen = Options(**options)
        except ValidationError as error:
            raise InvalidInput(describe(error)) from None
        self.confines: Confines | None = None
        self._base = str(base).rstrip("/")
        self._headers = {"authorization": f"Bearer {token}", "content-type": "application/json"}
        self._httpx: dict[str, Any] = {
            "transport": chosen.transport,
            "verify": _trust(base, chosen.verify),
            # A proxy from the environment may carry only what it cannot read, and only to another machine.
            "trust_env": base.scheme == "https" and not is_loopback(base.host),
            "limits": httpx.Limits(max_connections=None, max_keepalive_connections=64),
        }

    def _bound(self, principal: str) -> Self:
        bound = copy.copy(self)
        bound._headers = {**self._headers, protocol.ACTING_AS: quote(principal, safe="")}
        return bound

    def acting_for(self, caller: Caller) -> Self:
        """A gateway's caller has a token of its own, which then stands in for the gateway's."""
        stated = {protocol.USER: caller.user, protocol.PURPOSE: caller.purpose}
        bound = copy.copy(self)
        bound._headers = self._headers | {name: quote(text, safe="") for name, text in stated.items() if text}
        if caller.confines is not None:
            bound.confines = confines = caller.confines.within(self.confines)
            lists = {"subjects": sorted(confines.subjects), "shared": sorted(confines.shared)}
            bound._headers[protocol.CONFINED_TO] = quote(json.dumps(lists, ensure_ascii=False), safe="")
        if caller.bearer is not None and self._options.transport is None:
            bound._headers["authorization"] = f"Bearer {caller.bearer}"
        elif caller.bearer is not None:
            # A transport may put its own credential in that header, as the socket in a store's folder does.
            bound._headers[protocol.RELAYED] = caller.bearer
        return bound

    def _request(self, operation: Operation, exchange: Exchange) -> httpx.Request:
        options = self._options
        seconds = options.long_timeout if operation.pace == "long" else options.timeout
        timeout = httpx.Timeout(seconds, connect=min(seconds or _CONNECT_SECONDS, _CONNECT_SECONDS))
        return httpx.Request(
            "POST",
            self._base + exchange.path + ("" if self.confines is None else f"?{protocol.CONFINED_MARK}"),
            headers=self._headers | telemetry.trace_headers(),
            content=exchange.body,
            extensions={"timeout": timeout.as_dict()},
        )


class Client(_Connection):
    def __init__(self, url: str, *, token: str, **options: Any) -> None:
        super().__init__(url, token, options)
        self._by_process = {os.getpid(): httpx.Client(**self._httpx)}
        self._is_owner = False

    @property
    def _http(self) -> httpx.Client:
        """After a fork, two processes on one connection would read each other's replies."""
        if (process := os.getpid()) not in self._by_process:
            self._by_process.setdefault(process, httpx.Client(**self._httpx))
        return self._by_process[process]

    def call(self, operation: Operation, arguments: BaseModel) -> Any:
        exchange = Exchange(operation, arguments, self._options.retries)
        while (pause := exchange.next_pause(self._send(self._request(operation, exchange)))) is not None:
            time.sleep(pause)
        return exchange.result()

    def _send(self, request: httpx.Request) -> httpx.Response | httpx.RequestError:
        if self._http.is_closed:
            raise StoreError("the store is closed")
        try:
            return self._http.send(request)
        except httpx.RequestError as error:
            return error

    def _ask_who(self) -> httpx.Response | httpx.RequestError:
        timeout = {"timeout": httpx.Timeout(_CONNECT_SECONDS).as_dict()}
        url = self._base + protocol.WHOAMI
        return self._send(httpx.Request("GET", url, headers=self._headers, extensions=timeout))

    def whoami(self) -> str | None:
        """The token's principal, or None if the token is not in force."""
        if isinstance(reply := self._ask_who(), httpx.Response):
            if reply.status_code == 401 or (problem_in(reply) or {}).get("type") == _UNAUTHENTICATED:
                return None
            with suppress(ValueError, LookupError, TypeError):
                said = reply.json()
                # An earlier release passes over the header, and would act as the gateway itself.
                if protocol.RELAYED not in self._headers or said["relayed"]:
                    return str(said["principal"])
        raise ServiceUnavailable("the server did not say whose token it is")

    def acting_as(self, principal: str) -> "Client":
        """The server checks each call. It is asked once here too, so that `Denied` comes early."""
        bound = self._bound(principal)
        if not self._is_owner and isinstance(reply := bound._ask_who(), httpx.Response):
            self._is_owner = reply.status_code == 200
            if reply.status_code in (401, 403) and (problem := problem_in(reply)):
                raise protocol.error_from(problem)
        return bound

    def close(self) -> None:
        self._http.close()


class AsyncClient(_Connection):
    """A call borrows an httpx client to itself: a shared pool scans all its connections at each step."""

    def __init__(self, url: str, *, token: str, **options: Any) -> None:
        super().__init__(url, token, options)
        self._all = [httpx.AsyncClient(**self._httpx)]
        self._idle = self._all.copy()
        # A thousand gathered calls wait here, not in a server that would refuse most of them.
        self._turns = {pace: anyio.Semaphore(_MOST_AT_ONCE) for pace in get_args(Pace)}

    async def call(self, operation: Operation, arguments: BaseModel) -> Any:
        exchange = Exchange(operation, arguments, self._options.retries)
        while True:
            async with self._turns[operation.pace]:
                outcome = await self._send(self._request(operation, exchange))
            if (pause := exchange.next_pause(outcome)) is None:
                return exchange.result()
            await anyio.sleep(pause)

    async def _send(self, request: httpx.Request) -> httpx.Response | httpx.RequestError:
        if self._all[0].is_closed:
            raise StoreError("the store is closed")
        if self._idle:
            http = self._idle.pop()
        else:
            self._all.append(http := httpx.AsyncClient(**self._httpx))
        try:
            return await http.send(request)
        except httpx.RequestError as error:
            return error
        finally:
            self._idle.append(http)

    def acting_as(self, principal: str) -> "AsyncClient":
        return self._bound(principal)

    async def close(self) -> None:
        for http in self._all:
            await http.aclose()
