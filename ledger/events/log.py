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
    after_restore = "lost"


class SigningKeyRotated(_Signing):
    after_restore = "consulted"
    handover: str
    """A note in which the previous key names this one."""


class LogRestored(_Signing):
    """A backup was put back. History after it is lost, so the log goes on under a new origin."""

    after_restore = "consulted"
    abandoned_checkpoint: str | None
    """The anchor's last checkpoint; None if the restore was told to do without an anchor."""
    replayed: int
    """How many of the journal's events follow, repeated in the same commit."""
    holds_lost: int = 0
    """Holds in force on a name that could not be read, or on records that the backup lacks."""
    restrictions_lost: int = 0
    """Likewise, restrictions and objections."""
    aliases: dict[str, str] = {}  # noqa: RUF012
    """For a handle of the lost history, the one under which this log has the same name."""
    slots_used: int = 0
    """The vault's size from here on, past every slot that the lost history is known to have used."""
    former_keys: tuple[str, ...] = ()
    """Verifier keys of the lost history that no handover in this log leads to."""
    awaits_data: bool = False
    """Retention destroys nothing from here until `RestoreConfirmed`."""


class RestoreConfirmed(Event):
    """An officer says that the data which a restore lost is back, so retention may destroy again."""

    governs = True
    after_restore = "lost"  # Each restore begins a wait of its own.
    by: str


class MasterKeyRotated(Event):
    after_restore = "lost"
    by: str = OWNER


class BackupStarted(Event):
    """The backup, if it was completed, holds this event."""

    after_restore = "lost"
    by: str


class NameRegistered(Event):
    """Part `name`, under the name's own key."""

    after_restore = "repeated"
    kind: NameKind
    handle: str
    slot: int

    def anchored_at_once(self) -> bool:
        return False  # It reaches the journal no later than the first event that needs it.


class KeysRetired(Event):
    """Keys that no erasure of records covers. Logged before they are overwritten."""

    after_restore = "consulted"
    reason: RetirementReason
    slots: tuple[int, ...]
    before: int | None = None
    """With `audit_facts_expired`: a midnight in UTC, before which expiring events have lost their facts."""

    def anchored_at_once(self) -> bool:
        return False  # Whoever overwrites the keys brings the anchor up to date first.


SIGNING_EVENTS = (LogCreated, SigningKeyRotated, LogRestored)
