"""One call to a server, with its tries: what is sent, when it is safe to send again, and what comes of it.

There is no I/O here, so the blocking and the asynchronous client follow the same rules.
"""

import json
import logging
import random
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import httpx
from pydantic import BaseModel, ValidationError
from pydantic_core import PydanticSerializationError, to_json

from attestmem.api.operation import Operation
from attestmem.client import protocol
from attestmem.inputs.arguments import RETRY_KEY
from attestmem.ledger.errors import AttestmemError, Denied, InvalidInput, ServiceUnavailable
from attestmem.ledger.sealing import new_id
from attestmem.recall.results import Unavailable

logger = logging.getLogger(__name__)

_FIRST_PAUSE, _LONGEST_BACKOFF, _LONGEST_PAUSE = 0.1, 5.0, 30.0
_NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_PASSING = {408, 429, 502, 503, 504}


def _keyed(name: str, given: dict[str, Any]) -> bool:
    """Give each write that has no way to be recognised a key. False for a call that takes none."""
    if name not in ("remember", "remember_many", "correct"):
        return False
    for write in given["rows"] if name == "remember_many" else [given]:
        if write.get("idempotency_key") is None and write.get("ref") is None:
            write["idempotency_key"] = RETRY_KEY + new_id()
    return True


def _retry_after(response: httpx.Response) -> float:
    said = response.headers.get("retry-after", "0").strip()
    try:
        return (
            float(said)
            if said.isdecimal()
            else (parsedate_to_datetime(said) - datetime.now(UTC)).total_seconds()
        )
    except (ValueError, TypeError, OverflowError):
        return 0.0


def problem_in(response: httpx.Response) -> dict[str, Any] | None:
    """The problem that an attestmem server sent; None for any other reply, such as a proxy's."""
    try:
        problem = json.loads(response.content)
    except (ValueError, RecursionError):
        return None
    ours = isinstance(problem, dict) and str(problem.get("type")).startswith(protocol.PROBLEM_TYPE)
    return problem if ours else None


class Exchange:
    """Send `body` to `path` and tell `next_pause` what happens, until it gives None. Then take `result`."""

    def __init__(self, operation: Operation, arguments: BaseModel, retries: int) -> None:
        self._operation, self._retries, self._tries = operation, retries, 0
        self.path = protocol.path_of(operation.name)
        given = arguments.model_dump(include=arguments.model_fields_set, round_trip=True)
        if operation.name == "remember_many":  # The defaults would take most of a batch's limit.
            given = arguments.model_dump(exclude_unset=True)
        self._repeatable = _keyed(operation.name, given) or operation.repeatable
        try:
            self.body = to_json(given)
        except (PydanticSerializationError, UnicodeError):
            self.body = b""
        if not self.body:
            raise InvalidInput("an argument holds something that JSON cannot")
        self._value: Any = None
        self._error: AttestmemError | None = None
        self._may_have_run, self._timeouts = False, 0

    def next_pause(self, outcome: httpx.Response | httpx.RequestError) -> float | None:
        """The seconds to wait before the next try, or None if there is to be none."""
        self._tries += 1
        self._error, asked = None, 0.0
        if isinstance(outcome, httpx.Response):
            passing, asked = self._read(outcome), _retry_after(outcome)
        else:
            # A server that hangs is given one more try, as each costs the caller a whole timeout.
            self._timeouts += isinstance(outcome, httpx.TimeoutException)
            passing = self._timeouts < 2
            self._may_have_run |= not isinstance(outcome, _NOT_SENT)
            cause = (
                f"{type(outcome).__name__}: {outcome}"
                if isinstance(outcome, _NOT_SENT)
                else type(outcome).__name__
            )
            self._error = ServiceUnavailable(f"the server did not answer ({cause})")
        if passing and self._may_have_run and not self._repeatable:
            return None
        if not passing or self._tries > self._retries or asked > _LONGEST_PAUSE:
            return None
        backoff = min(_FIRST_PAUSE * 2 ** min(self._tries - 1, 16), _LONGEST_BACKOFF)
        return max(asked, 0.0) + backoff * random.uniform(0.5, 1.0)

    def _read(self, response: httpx.Response) -> bool:
        """Take in a reply. True if it tells of a fault that may pass."""
        status = response.status_code
        if status != 200 and (problem := problem_in(response)):
            self._error = protocol.error_from(problem)
            if problem["type"] == protocol.PROBLEM_TYPE + "no-such-path":
                self._error = InvalidInput(f"the server has no {self.path}: check its URL and its version")
            # The server's own account of an outage is passed on as it stands.
            return problem["type"] in protocol.NOT_STARTED or (status == 503 and self._repeatable)
        if status == 200 or (status == 503 and self._operation.name == "recall"):
            try:
                self._value = self._operation.result.validate_json(response.content)
                return False
            except ValidationError:
                pass
        kind = {401: Denied, 403: Denied, 413: InvalidInput}.get(status, ServiceUnavailable)
        self._error = kind(f"the reply (status {status}) is not one of an attestmem server")
        self._may_have_run |= kind is ServiceUnavailable and status != 429
        return status in _PASSING

    def result(self) -> Any:
        if self._error is None:
            return self._value
        if isinstance(self._error, ServiceUnavailable):
            if self._operation.name == "recall":
                logger.warning("A recall failed: %s", self._error)
                return Unavailable(receipt=new_id(), confidence=0.0)
            if self._may_have_run:
                raise ServiceUnavailable(f"{self._error}. The call may or may not have taken effect")
        raise self._error
