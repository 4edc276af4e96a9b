"""Errors as RFC 9457 problem details. None repeats anything that the caller sent."""

import re
from http import HTTPStatus

from pydantic import BaseModel, Field
from pydantic_core import to_json
from starlette.responses import Response

from attestmem.client import protocol
from attestmem.ledger.errors import AttestmemError, Denied, InvalidInput, NotFound, ServiceUnavailable
from attestmem.ledger.sealing import new_id
from attestmem.recall.results import Unavailable

HEADERS = {"cache-control": "no-store", "x-content-type-options": "nosniff"}


class Problem(BaseModel):
    """`error` is the class that the Python client raises. `position` comes with an `IntegrityError`."""

    type: str
    title: str
    status: int
    detail: str
    error: str
    position: int | None = Field(default=None, exclude_if=lambda position: position is None)


class Refusal(Exception):
    def __init__(self, status: int, kind: str, error: AttestmemError, **headers: str) -> None:
        self.status, self.kind, self.error = status, kind, error
        self.headers = {name.replace("_", "-"): value for name, value in headers.items()}

    def response(self, *, of_recall: bool = False) -> Response:
        problem = Problem(
            type=protocol.PROBLEM_TYPE + self.kind,
            title=HTTPStatus(self.status).phrase,
            status=self.status,
            detail=str(self.error).encode(errors="replace").decode(),
            error=protocol.name_of(self.error),
            position=getattr(self.error, "position", None),
        )
        body, headers = problem.model_dump(), {**HEADERS, **self.headers}
        if self.status == 503:
            headers.setdefault("retry-after", "1")
            if of_recall:
                # Also a result, so that a caller who reads only `outcome` never takes it for an absence.
                body |= Unavailable(receipt=new_id(), confidence=0.0).model_dump()
        return Response(to_json(body), self.status, headers, protocol.PROBLEM_JSON)


def of_error(error: AttestmemError) -> Refusal:
    kind = re.sub("(?<=.)(?=[A-Z])", "-", protocol.name_of(error)).lower()
    return Refusal(protocol.status_of(error), kind, error)


def malformed() -> Refusal:
    error = InvalidInput("this is not valid HTTP, or its headers are too large")
    return Refusal(400, "malformed", error, connection="close")


def unauthenticated() -> Refusal:
    error = Denied("this needs the header `Authorization: Bearer TOKEN`, with a token that is in force")
    return Refusal(401, "unauthenticated", error, www_authenticate='Bearer realm="attestmem"')


def not_relayed() -> Refusal:
    """It is no 401, which would say that the gateway's own token is wrong."""
    return Refusal(403, "unauthenticated", Denied("the relayed token is not in force"))


def no_such_path() -> Refusal:
    return Refusal(404, "no-such-path", NotFound("the server has no such path; /openapi.json lists them"))


def wrong_method(allowed: str) -> Refusal:
    return Refusal(405, "wrong-method", InvalidInput(f"this path takes {allowed}"), allow=allowed)


def too_slow(seconds: float) -> Refusal:
    error = ServiceUnavailable(f"the request's body did not arrive within {seconds:g} seconds")
    return Refusal(408, "too-slow", error, connection="close")


def too_large(limit: int) -> Refusal:
    return Refusal(413, "too-large", InvalidInput(f"the request is larger than the limit of {limit:,} bytes"))


def rate_limited(seconds: int) -> Refusal:
    error = ServiceUnavailable("this principal is over its rate limit; the call did not begin")
    return Refusal(429, "rate-limited", error, retry_after=str(seconds))


def overloaded() -> Refusal:
    return Refusal(503, "overloaded", ServiceUnavailable("the server is busy; the call did not begin"))


def internal() -> Refusal:
    return Refusal(500, "internal", ServiceUnavailable("the server failed; its log says where"))
