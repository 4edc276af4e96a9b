"""What the server and its clients agree on: paths, headers, and how an error travels."""

from typing import Any

from attestmem.ledger import errors
from attestmem.ledger.errors import AttestmemError, IntegrityError

ACTING_AS = "attestmem-acting-as"
"""A header that holds a principal's name, percent-encoded. Only an owner's token may send it."""
USER, PURPOSE = "attestmem-user", "attestmem-purpose"
"""Headers with the end user and the purpose that a caller states, percent-encoded. They grant nothing."""
CONFINED_TO = "attestmem-confined-to"
"""A header with a JSON object, percent-encoded: the lists `subjects` and `shared` of `confined_to`."""
CONFINED_MARK = "confined"
"""The query that goes with it, so that a server which misses the header refuses the call."""
RELAYED = "attestmem-relayed-token"
"""A header with the token of the caller for whom a gateway makes the call. Only an owner may send it."""
WHOAMI = "/v1/whoami"
PROBLEM_JSON = "application/problem+json"
PROBLEM_TYPE = "urn:attestmem:problem:"
NOT_STARTED = frozenset({PROBLEM_TYPE + "rate-limited", PROBLEM_TYPE + "overloaded"})
"""The types of problem which promise that the call did not begin, so that any call may be sent again."""

_STATUSES: dict[type[AttestmemError], int] = {
    errors.InvalidInput: 422,
    errors.CalibrationError: 422,
    errors.Denied: 403,
    errors.NotFound: 404,
    errors.Erased: 410,
    errors.ServiceUnavailable: 503,
    errors.IntegrityError: 409,
    errors.StoreError: 503,
    AttestmemError: 409,
}


def path_of(operation: str) -> str:
    return "/v1/" + operation.replace(".", "/")


def status_of(error: AttestmemError) -> int:
    return next(_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES)


def name_of(error: AttestmemError) -> str:
    """The nearest class that a client can raise in turn."""
    return next(kind.__name__ for kind in type(error).__mro__ if kind.__module__ == errors.__name__)


def error_from(problem: dict[str, Any]) -> AttestmemError:
    kind = getattr(errors, str(problem.get("error")), None)
    if not (isinstance(kind, type) and issubclass(kind, AttestmemError)):
        kind = AttestmemError
    detail = str(problem.get("detail"))
    return kind(detail, problem.get("position")) if issubclass(kind, IntegrityError) else kind(detail)
