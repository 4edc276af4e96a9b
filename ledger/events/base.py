"""What all events share."""

from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict

EVENT_TYPES: dict[str, type["Event"]] = {}

PPM = 1_000_000
"""Scores are stored as whole parts per million."""


AfterRestore = Literal["repeated", "consulted", "lost"]
"""What a restore does with an event that is newer than the backup.

All that closes, holds or prolongs is `repeated`: appended again, with its sealed parts and the names that it
needs. Its fold must tolerate the ids of records that the log lacks. One that is `consulted` is not appended
as it was, but the restore has code of its own for it. Only an event whose loss opens and destroys nothing may
be `lost`.
"""


class Facts(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Via(Facts):
    """How the call that made an event came about. It is sealed with the event's facts."""

    token: str | None = None
    """The id of its bearer token. An identity provider's has an `issuer` too."""
    issuer: str | None = None
    user: str | None = None
    """The handle of the end user whom the principal stated, and likewise of the purpose."""
    purpose: str | None = None
    delegated: tuple[str, ...] | None = None
    """For a delegated token, each id from the first delegation to its own. The first came from `token`."""
    confined_to: tuple[str, ...] | None = None
    """For a confined call, the handles of those of its subjects that were known."""
    shared: tuple[str, ...] | None = None
    """Those of `confined_to` that it could only read, such as a policy."""


class Event(Facts):
    """The class name is the event's type in the log, so it never changes."""

    expires: ClassVar[bool] = False
    """Sealed under the audit key of its day, not the store's key, since no live state is replayed from it."""
    governs: ClassVar[bool] = False
    """Changes who may see what, or a setting: whatever was cached before it is dropped."""
    after_restore: ClassVar[AfterRestore | None] = None
    """The anchor's journal keeps every event that is not `lost`. A test fails while this is None."""
    padded_to: ClassVar[int] = 64

    def anchored_at_once(self) -> bool:
        """Whether its call waits for the journal to have it. Otherwise it goes with the next checkpoint."""
        return self.after_restore != "lost"

    def decides(self) -> tuple[str, ...]:
        """The ids of the records that it holds, closes or lets go of. They are noted for a restore."""
        return ()

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        if cls.expires:
            cls.after_restore = "lost"
        if not cls.__name__.startswith("_"):
            EVENT_TYPES[cls.__name__] = cls
