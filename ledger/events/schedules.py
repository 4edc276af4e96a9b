"""Events about retention schedules: the dates that they count from, approvals, and what was destroyed."""

from attestmem.ledger.events.base import Event, Facts


class EventMarked(Event):
    """Part `mark`, under the subject's key, holds the event's name and date."""

    # Were a corrected date to come back with a backup, the next sweep would erase by it.
    after_restore = "repeated"
    subject: str
    by: str


class Approval(Facts):
    record: str
    version: int
    due: int
    """When the record falls due, in milliseconds, plus an offset made from the subject's key."""


class DestructionApproved(Event):
    after_restore = "repeated"
    approvals: tuple[Approval, ...]
    by: str


class ApprovalRequired(Event):
    """A change made these due at once. While they are due by this time, they end only by an approval."""

    after_restore = "repeated"
    records: tuple[str, ...]
    due_by: int


class RecordsBackfilled(Event):
    """The same for records as they are written. Those of an import's `run` wait until it is finished."""

    after_restore = "lost"
    records: tuple[str, ...]
    due_by: int | None
    run: str | None


class ImportFinished(Event):
    after_restore = "repeated"
    run: str
    by: str


class ErasedDate(Facts):
    subject: str
    scope: str
    turn: int
    """In milliseconds, plus an offset made from the subject's key."""


class DatesErased(Event):
    """The newest date that an erasure takes from each subject and scope. The other records still go by it."""

    after_restore = "repeated"
    dates: tuple[ErasedDate, ...]


class DestructionListed(Event):
    """A line of the destruction register: the records of one scope that an erasure by retention takes."""

    after_restore = "repeated"
    erasure: str
    scope: str
    policy: int
    records: int
    first_month: int
    """Such as 200903. A day might tell whose record it was."""
    last_month: int
    approvers: tuple[str, ...]


class MinimumOverridden(Event):
    """An erasure on request took records that the policy says to keep. Part `note`, under the store's key."""

    after_restore = "repeated"
    erasure: str
    records: int
    reason_given: bool
    by: str
