"""Legal holds, and the steps of an erasure."""

from typing import Literal

from attestmem.ledger.events.base import Event

HoldGround = Literal["legal_claims", "legal_obligation", "public_health", "research", "expression"]
"""The exceptions of GDPR Article 17(3)."""
ErasureGround = Literal["request", "retention", "writer"]
"""With `writer`, a writer takes back its own records. What derives from them stays."""


class HoldPlaced(Event):
    """Part `note`, the reason, under the subject's key."""

    governs = True
    after_restore = "repeated"
    hold: str
    subject: str
    ground: HoldGround
    by: str
    scope: str | None = None
    records: tuple[str, ...] = ()
    """With neither these nor a scope, it is on all of the person's records."""
    review_on: int | None = None
    """The day, as its ordinal."""

    def decides(self) -> tuple[str, ...]:
        return self.records


class HoldReleased(Event):
    governs = True
    after_restore = "repeated"
    hold: str
    by: str


class ErasureRequested(Event):
    governs = True
    after_restore = "repeated"
    erasure: str
    subject: str | None
    ground: ErasureGround
    held: bool
    by: str
    also: tuple[str, ...] = ()
    """The names that go with `subject`: the person's other subjects, and the principals that they are."""
    about: str | None = None
    """For one that waits: the subject asked about, in `scope` if set. It is decided again by these."""
    scope: str | None = None
    continues: str | None = None
    """The erasure of which this one is the part that still waits."""


class RecordsWithdrawn(Event):
    """Some of an erasure's records. They are logged in the same commit as the request or its resumption."""

    governs = True
    after_restore = "repeated"
    erasure: str
    records: tuple[str, ...]

    def decides(self) -> tuple[str, ...]:
        return self.records


class ErasureResumed(Event):
    governs = True
    after_restore = "repeated"
    erasure: str
    names_stay: bool = False
    """Records that were written while it waited still need the person's names."""
    names: tuple[str, ...] | None = None
    """The names that it takes after all, in place of those of its request."""


class RecordsReinstated(Event):
    """They waited for an erasure that no longer reaches them."""

    governs = True
    after_restore = "repeated"
    records: tuple[str, ...]

    def decides(self) -> tuple[str, ...]:
        return self.records


class RecordsSpared(Event):
    """Other people's records that the erasure left for an officer, as they are inside their minimum."""

    after_restore = "repeated"
    erasure: str
    records: tuple[str, ...]


class KeysDestroyed(Event):
    """Some of an erasure's keys, logged before they are overwritten.

    Part `probes` holds what the scan looks for, under a key that is itself retired after the scan.
    """

    governs = True
    after_restore = "consulted"
    erasure: str
    slots: tuple[int, ...]
    probe_slot: int
    keys_seen: int
    vectors_seen: int
    """How many the scan found while they existed, which shows that it can find them."""


class PartitionsRebuilt(Event):
    governs = True
    after_restore = "lost"
    erasure: str
    partitions: tuple[int, ...]
    records: int
    versions: int


class ErasureVerified(Event):
    after_restore = "lost"
    erasure: str
    files_scanned: int
    bytes_scanned: int


class ErasureCertified(Event):
    after_restore = "lost"
    erasure: str
    records: int
    certificate: str
    """The signed note."""
