"""What a caller asks of one recall, and which records it is asked of."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from typing import Annotated, Any

from pydantic import BeforeValidator, Discriminator, Field, Tag

from attestmem.inputs.arguments import MAX_TEXT, Links, Name, Time
from attestmem.ledger.frozen import Frozen
from attestmem.recall.calibration.parameters import Profile
from attestmem.records.receipts import Request

MOST_TURNS = 1_000
_NOT_SAID = ("system", "developer", "tool", "function")
# Earlier turns than these are neither read nor kept.
_TURNS_READ, _LONGEST_TURN = 4, 1_000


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


class Turn(Frozen, hide_input_in_errors=True):
    """A message of the conversation, as chat APIs have it. Its other fields are ignored."""

    role: Name
    content: Annotated[str, Field(strict=True, max_length=MAX_TEXT)] | None = None


Conversation = Annotated[Sequence[Turn], Field(max_length=MOST_TURNS)]


def said_in(conversation: Sequence[Turn], query: str) -> tuple[str, ...]:
    """The last few turns of the two who talk, oldest first. A host may have added the query itself."""
    said = [(each.content or "").strip() for each in conversation if each.role not in _NOT_SAID]
    said = [each for each in (said[:-1] if said[-1:] == [query.strip()] else said) if each]
    return tuple(each[:_LONGEST_TURN].encode(errors="replace").decode() for each in said[-_TURNS_READ:])


@dataclass(frozen=True, slots=True)
class Bounds:
    """Only records of this scope, from this stretch of time and with such metadata count. Both ends do."""

    scope: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    where: dict[str, Any] | None = None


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
    conversation: tuple[str, ...] = ()


class FailedQuestion(Request):
    """What is kept of a recall that found nothing, so that it can be judged again for the auditor."""

    further_subjects: tuple[str, ...] = ()
    asker: str | None = None
    bounds: Bounds = Bounds()
    conversation: tuple[str, ...] = ()

    @property
    def subjects(self) -> tuple[str, ...]:
        return () if self.subject is None else (self.subject, *self.further_subjects)
