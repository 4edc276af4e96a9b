"""Events about the log itself, its keys and its names."""

from typing import Literal

from attestmem.ledger.events.base import Event

OWNER = "owner"
"""The owner's name, which is also its handle."""

NameKind = Literal["subject", "principal", "scope"]
RetirementReason = Literal[
    "causes_attributed", "erasure_checked", "queries_expired", "audit_facts_expired", "request_closed"
]


class _Signing(Event):
    """From this event on, checkpoints carry `origin` and are signed by the key in `slot`."""

    governs = True
    origin: str
    verifier_key: str
    slot: int


class LogCreated(_Signing):
    pass


class SigningKeyRotated(_Signing):
    handover: str
    """A note in which the previous key names this one."""


class LogRestored(_Signing):
    """A backup was put back. History after it is lost, so the log goes on under a new origin."""

    abandoned_checkpoint: str | None
    """The anchor's last checkpoint; None if the restore was told to do without an anchor."""
    replayed: int


class MasterKeyRotated(Event):
    pass


class NameRegistered(Event):
    """Part `name`, under the name's own key."""

    kind: NameKind
    handle: str
    slot: int


class KeysRetired(Event):
    """Keys that no erasure of records covers. Logged before they are overwritten."""

    reason: RetirementReason
    slots: tuple[int, ...]
    before: int | None = None
    """With `audit_facts_expired`: a midnight in UTC, before which expiring events have lost their facts."""


SIGNING_EVENTS = (LogCreated, SigningKeyRotated, LogRestored)
