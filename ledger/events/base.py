"""What all events share."""

from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict

EVENT_TYPES: dict[str, type["Event"]] = {}

PPM = 1_000_000
"""Scores are stored as whole parts per million."""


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


class Event(Facts):
    """The class name is the event's type in the log, so it never changes."""

    expires: ClassVar[bool] = False
    """Sealed under the audit key of its day, not the store's key, since no live state is replayed from it."""
    governs: ClassVar[bool] = False
    """Changes who may see what, or a setting: whatever was cached before it is dropped."""
    journaled: ClassVar[bool] = False
    """Takes something away, so the anchor keeps it and a restore repeats it."""
    padded_to: ClassVar[int] = 64

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        if not cls.__name__.startswith("_"):
            EVENT_TYPES[cls.__name__] = cls
