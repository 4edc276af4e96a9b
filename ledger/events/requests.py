"""Events about privacy requests and retention sweeps. A part `note` is under the subject's key.

No step of a request is journaled: what it takes away is an erasure, a restriction or an exclusion, which are.
"""

from typing import Literal

from attestmem.ledger.events.base import Event

RequestKind = Literal["access", "portability", "rectification", "restriction", "erasure", "objection"]
RefusalGround = Literal["identity_not_shown", "unfounded", "excessive", "legal_exception", "withdrawn"]


class _Request(Event):
    request: str
    by: str


class RequestReceived(_Request):
    """A request about part of the person's data has `scope`, `records`, or a part `purpose`."""

    kind: RequestKind
    subject: str
    received_at: int
    """The midnight in UTC that starts the day of receipt."""
    due_at: int
    """The midnight in UTC that ends the last day. From then on an unanswered request is overdue."""
    scope: str | None = None
    records: tuple[str, ...] = ()


class RequestExtended(_Request):
    months: int
    """All extensions so far, together."""
    due_at: int


class RequestExported(_Request):
    """A package was made. The versions in it are logged as reads. Part `reasons` says why some are not."""

    records: int
    withheld: int


class RequestActedOn(_Request):
    """The answer, which stops the deadline. Only an erasure can be completed in a later commit.

    Part `reasons` says why records that a rectification named were left as they are.
    """

    records: int
    notify: tuple[str, ...] = ()
    """The principals who had received the records."""
    restriction: str | None = None
    held: bool = False
    unreviewed: int | None = None
    """How many other records seemed to name the person, and were neither confirmed nor dismissed."""
    causes: tuple[str, ...] = ()
    """The erasures that it started, or the records that were corrected for it, as notices name them."""


class SubjectExcluded(Event):
    """An objection, or a restriction of part of a person's data, until `RestrictionLifted` ends it.

    It takes the person out of the scope, the records, and the grants whose purpose is the part `purpose`.
    With none of the three, it takes them out of every grant.
    """

    governs = journaled = True
    restriction: str
    subject: str
    by: str
    objection: bool
    scope: str | None = None
    records: tuple[str, ...] = ()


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
