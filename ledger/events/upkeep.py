"""Events about the state of the store's own files and of its clock."""

from typing import Literal

from attestmem.ledger.events.base import Event

StorePart = Literal["keys", "directory", "anchor", "tombstones", "tables"]


class TombstonesRecorded(Event):
    """What the anchor's file of tombstones holds from this event on. Lengths are in entries."""

    governs = True
    after_restore = "consulted"
    file: str
    length: int
    skipped: tuple[int, ...] = ()
    """The start and the end of each stretch that a failed commit left in the file."""
    digest: str


class StoreUpgraded(Event):
    """Logged before the files of an earlier format are changed, and again, as `finished`, afterwards."""

    after_restore = "lost"
    format: int
    finished: bool


class StoreRepaired(Event):
    after_restore = "lost"
    by: str
    mended: tuple[StorePart, ...]
    given_up: tuple[StorePart, ...]
    """The parts of which something was lost for good."""


class TimeConfirmed(Event):
    """An owner says that the clock, which read `time`, is right."""

    after_restore = "lost"
    by: str
    time: int
