"""What a caller asks of one recall, and which records it is asked of."""

from collections.abc import Set
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from typing import Annotated

from pydantic import BeforeValidator, Discriminator, Field, Tag

from attestmem.inputs.arguments import Links, Name, Time
from attestmem.recall.calibration.parameters import Profile
from attestmem.records.receipts import Request


def _end_of_day(value: object) -> object:
    if isinstance(value, str):
        try:
            value = date.fromisoformat(value.strip())
        except ValueError:
            return value
    bare = isinstance(value, date) and not isinstance(value, datetime)
    return datetime.combine(value, time.max, UTC) if bare else value  # type: ignore[arg-type]


UpperBound = Annotated[Time, BeforeValidator(_end_of_day)]
"""A time, where a bare date stands for the end of its day."""
Subjects = Annotated[
    # `describe` leaves tags in brackets out of a message.
    Annotated[Name, Tag("[one]")] | Annotated[Links, Field(min_length=1), Tag("[several]")],
    Discriminator(lambda value: "[several]" if isinstance(value, list | tuple | Set) else "[one]"),
]
"""One name, or several."""


@dataclass(frozen=True, slots=True)
class Bounds:
    """Only records of this scope, and from this stretch of time, count. Both ends are included."""

    scope: str | None = None
    since: datetime | None = None
    until: datetime | None = None


@dataclass(frozen=True, slots=True)
class Question:
    """The arguments of `recall`, with the store's settings for it. No `subjects` stands for all."""

    query: str
    subjects: tuple[str, ...] = ()
    asker: str | None = None
    bounds: Bounds = Bounds()
    limit: int = 5
    as_of: datetime | None = None
    leads: bool = False
    reference: str | None = None
    profile: Profile = "careful"
    min_trust: float = 0.5
    keep: bool = False


class FailedQuestion(Request):
    """What is kept of a recall that found nothing, so that it can be judged again for the auditor."""

    further_subjects: tuple[str, ...] = ()
    asker: str | None = None
    bounds: Bounds = Bounds()

    @property
    def subjects(self) -> tuple[str, ...]:
        return () if self.subject is None else (self.subject, *self.further_subjects)
