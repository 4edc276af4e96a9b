"""Events about privacy requests and retention sweeps. A part `note` is under the subject's key.

A restore loses the steps of a request, and repeats the erasure, restriction or exclusion that they led to.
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

    after_restore = "lost"
    kind: RequestKind
    subject: str
    received_at: int
    """The midnight in UTC that starts the day of receipt."""
    due_at: int
    """The midnight in UTC that ends the last day. From then on an unanswered request is overdue."""
    scope: str | None = None
    records: tuple[str, ...] = ()


class RequestExtended(_Request):
    after_restore = "lost"
    months: int
    """All extensions so far, together."""
    due_at: int


class RequestExported(_Request):
    """A package was made. The versions in it are logged as reads. Part `reasons` says why some are not."""

    after_restore = "lost"
    records: int
    withheld: int


class RequestActedOn(_Request):
    """The answer, which stops the deadline. Only an erasure can be completed in a later commit.

    Part `reasons` says why records that a rectification named were left as they are.
    """

    after_restore = "lost"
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

    governs = True
    after_restore = "repeated"
    restriction: str
    subject: str
    by: str
    objection: bool
    scope: str | None = None
    records: tuple[str, ...] = ()

    def decides(self) -> tuple[str, ...]:
        return self.records


class ObjectionKept(Event):
    """The person is being erased, and their objection stays. `mark` and `purpose` are keyed tags."""

    governs = True
    after_restore = "repeated"
    restriction: str
    mark: str
    scope: str | None
    purpose: str | None


class ObjectorReturned(Event):
    """A new subject has the name that this mark stands for, so the objections under it bind again."""

    governs = True
    after_restore = "repeated"
    subject: str
    mark: str


class RequestDeferred(_Request):
    """Some of the records that a hold keeps from this request's erasure."""

    after_restore = "lost"
    records: tuple[str, ...]


class RequestCompleted(_Request):
    after_restore = "lost"
    erasure: str | None = None


class RequestRefused(_Request):
    after_restore = "lost"
    ground: RefusalGround


class SweepCompleted(Event):
    """`policy` is a version. The counts are of what went, but for `held`: expired records on hold."""

    after_restore = "lost"
    by: str
    policy: int
    erasure: str | None
    records: int
    held: int
    queries: int
    tombstones: int
    audit_days: int
    names: int
