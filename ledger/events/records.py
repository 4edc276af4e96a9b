"""Events about records. Tags are HMACs under the subject's key, so they mean nothing once it is erased."""

from typing import Literal

from attestmem.ledger.events.base import Event

Stance = Literal["support", "challenge", "reverify"]


class MemoryWritten(Event):
    """Parts `content` and `vectors`, under the record's key."""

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

    record: str
    subject: str
    scope: str
    by: str
    version: int
    passages: int
    turn: int | None = None
    """Set if the time of occurrence was corrected."""
    mentions: tuple[str, ...] = ()
    """Those that this version adds. One that it drops still counts, since the earlier versions keep it."""
    request: str | None = None
    """The privacy request under which an officer made it."""


class MemoryReembedded(Event):
    """Part `vectors`, for the version that the event at `written` holds."""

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
    pass


class MemoryChallenged(_Opinion):
    pass


class MemoryReverified(_Opinion):
    pass


OPINIONS: dict[Stance, type[_Opinion]] = {
    "support": MemorySupported,
    "challenge": MemoryChallenged,
    "reverify": MemoryReverified,
}
