"""Events about people overseeing the agents: overrides, citation checks, quarantine and the register."""

from typing import Literal

from attestmem.ledger.events.base import Event

OverrideGround = Literal["wrong", "outdated", "incomplete", "not_applicable", "other"]


class AnswerOverridden(Event):
    """A person set aside what the recall at position `read` had found."""

    expires = True
    read: int
    by: str
    ground: OverrideGround


class CitationsChecked(Event):
    """The ids that an answer cited were compared with the evidence of the recall at position `read`."""

    expires = True
    read: int
    by: str
    supported: bool


class _Quarantine(Event):
    governs = True
    after_restore = "repeated"
    by: str
    record: str
    subject: str
    versions: tuple[int, ...]

    def decides(self) -> tuple[str, ...]:
        return (self.record,)


class VersionsQuarantined(_Quarantine):
    """Part `note` holds the reason, under the record's key."""

    carried: bool = False
    """No officer named them, but they copied what a named version stated."""


class QuarantineLifted(_Quarantine):
    pass


class RegisterSet(Event):
    """Part `document`, under the store's key: the register of processing, with handles for scopes."""

    governs = True
    after_restore = "repeated"
    by: str
    version: int
    digest: str
    """SHA-256 of the document, by which a report's copy is checked."""
