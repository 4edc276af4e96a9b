"""Events about records. Tags are HMACs under the subject's key, so they mean nothing once it is erased."""

from typing import Literal

from attestmem.ledger.events.base import Event, Facts

Stance = Literal["support", "challenge", "reverify"]


class MemoryWritten(Event):
    """Parts `content` and `vectors`, under the record's key."""

    after_restore = "lost"
    record: str
    subject: str
    scope: str
    by: str
    slot: int
    passages: int
    source_tag: str
    turn: int
    """When it occurred, in milliseconds, plus an offset made from the subject's key. It is no date."""
    ref_tag: str | None = None
    retry_tag: str | None = None
    key_tag: str | None = None
    thread_tag: str | None = None
    mentions: tuple[str, ...] = ()
    derived_from: tuple[str, ...] = ()
    replaces: tuple[str, ...] = ()


class MemoryCorrected(Event):
    """Parts `content` and `vectors`, under the record's key."""

    after_restore = "repeated"
    record: str
    subject: str
    scope: str
    by: str
    version: int
    passages: int
    turn: int | None = None
    """Set if the time of occurrence was corrected."""
    mentions: tuple[str, ...] = ()
    """Those that this version states. One that it drops still counts, since the earlier versions keep it."""
    fields: tuple[str, ...] | None = None
    """Those that it states. There are none in a version that the store restated after a quarantine."""
    request: str | None = None
    """The privacy request under which an officer made it."""

    def anchored_at_once(self) -> bool:
        return bool(self.request or self.mentions) or self.turn is not None


class RecordNote(Facts):
    record: str
    ref_tag: str | None
    retry_tag: str | None
    mentions: tuple[str, ...]
    sources: tuple[str, ...]
    erasure: str | None
    quarantined: bool
    """Whether an officer put its first version in quarantine."""


class RecordsNoted(Event):
    """Records that a decision has named. Part `marks`, under the subject's key, has their tombstones."""

    governs = True  # A restriction that names a record is looked up anew when that record comes back.
    after_restore = "repeated"
    subject: str
    notes: tuple[RecordNote, ...]


class MemoryReembedded(Event):
    """Part `vectors`, for the version that the event at `written` holds."""

    after_restore = "lost"
    record: str
    written: int
    embedder: str


class _Opinion(Event):
    """Part `note`, under the record's key, if a reason was given."""

    record: str
    version: int
    by: str
    source_tag: str


class MemorySupported(_Opinion):
    after_restore = "lost"


class MemoryChallenged(_Opinion):
    after_restore = "repeated"

    def anchored_at_once(self) -> bool:
        return False


class MemoryReverified(_Opinion):
    after_restore = "lost"


OPINIONS: dict[Stance, type[_Opinion]] = {
    "support": MemorySupported,
    "challenge": MemoryChallenged,
    "reverify": MemoryReverified,
}
