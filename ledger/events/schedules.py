"""Events about retention schedules: the dates that they count from, approvals, and what was destroyed."""

from attestmem.ledger.events.base import Event, Facts


class EventMarked(Event):
    """Part `mark`, under the subject's key, holds the event's name and date."""

    # Were a corrected date to come back with a backup, the next sweep would erase by it.
    journaled = True
    subject: str
    by: str


class Approval(Facts):
    record: str
    version: int
    due: int
    """When the record falls due, in milliseconds, plus an offset made from the subject's key."""


class DestructionApproved(Event):
    approvals: tuple[Approval, ...]
    by: str


class DestructionListed(Event):
    """A line of the destruction register: the records of one scope that an erasure by retention takes."""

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

    erasure: str
    records: int
    reason_given: bool
    by: str
