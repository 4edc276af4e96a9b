"""Events about the log itself, its keys and its names."""

from typing import Literal

from attestmem.ledger.events.base import Event

OWNER = "owner"
"""The owner's name, which is also its handle."""

NameKind = Literal["subject", "principal", "scope", "user", "purpose"]
RetirementReason = Literal[
    "causes_attributed",
    "erasure_checked",
    "queries_expired",
    "audit_facts_expired",
    "names_expired",
    "request_closed",
    "notice_closed",
    "signing_key_rotated",
    "restored",
    "lost",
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
    journaled = True
    handover: str
    """A note in which the previous key names this one."""


class LogRestored(_Signing):
    """A backup was put back. History after it is lost, so the log goes on under a new origin."""

    journaled = True
    abandoned_checkpoint: str | None
    """The anchor's last checkpoint; None if the restore was told to do without an anchor."""
    replayed: int
    """How many of the journal's events follow, repeated in the same commit."""
    holds_lost: int = 0
    """Holds that could not be repeated, since the backup never had their subjects."""
    slots_used: int = 0
    """The vault's size from here on, past every slot that the lost history is known to have used."""
    former_keys: tuple[str, ...] = ()
    """Verifier keys of the lost history that no handover in this log leads to."""


class MasterKeyRotated(Event):
    by: str = OWNER


class BackupStarted(Event):
    """The backup, if it was completed, holds this event."""

    by: str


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
