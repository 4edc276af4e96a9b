"""Events about privacy requests and retention sweeps. A part `note` is under the subject's key.

None is journaled: what a request takes away is an erasure or a restriction, and those are.
"""

from typing import Literal

from attestmem.ledger.events.base import Event

RequestKind = Literal["access", "portability", "rectification", "restriction", "erasure"]
RefusalGround = Literal["identity_not_shown", "unfounded", "excessive", "legal_exception", "withdrawn"]


class _Request(Event):
    request: str
    by: str


class RequestReceived(_Request):
    kind: RequestKind
    subject: str
    received_at: int
    """The midnight in UTC that starts the day of receipt."""
    due_at: int
    """The midnight in UTC that ends the last day. From then on an unanswered request is overdue."""


class RequestExtended(_Request):
    months: int
    """All extensions so far, together."""
    due_at: int


class RequestExported(_Request):
    """A package was made. The versions in it are logged as reads."""

    records: int
    withheld: int


class RequestActedOn(_Request):
    """The answer, which stops the deadline. Only an erasure can be completed in a later commit."""

    records: int
    notify: tuple[str, ...] = ()
    """The principals who had received the records."""
    restriction: str | None = None
    held: bool = False
    unreviewed: int | None = None
    """How many other records seemed to name the person, and were neither confirmed nor dismissed."""


class RequestDeferred(_Request):
    """Some of the records that a hold keeps from this request's erasure."""

    records: tuple[str, ...]


class RequestCompleted(_Request):
    erasure: str | None = None


class RequestRefused(_Request):
    ground: RefusalGround


class SweepCompleted(Event):
    """`policy` is a version. The counts are of what went, but for `held`: expired records on hold."""

    by: str
    policy: int
    erasure: str | None
    records: int
    held: int
    queries: int
    tombstones: int
    audit_days: int
    names: int
