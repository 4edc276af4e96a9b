"""What is known of a call beside its principal. It grants nothing, and is logged with each of its events."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace

from attestmem.ledger.events.base import Via


@dataclass(frozen=True, slots=True)
class Caller:
    """`bearer` is a token that a server has accepted. The end user and the purpose are as stated."""

    bearer: str | None = field(default=None, repr=False)
    user: str | None = field(default=None, repr=False)
    purpose: str | None = field(default=None, repr=False)

    def stating(self, user: str | None, purpose: str | None) -> "Caller":
        """What is not stated anew stays as it was."""
        return replace(self, user=user or self.user, purpose=purpose or self.purpose)


EMBEDDED = Caller()
"""A call in the store's own process, of which nothing is stated."""


@dataclass(slots=True)
class CallInProgress:
    caller: Caller
    via: Via | None = None
    """How its events name the caller, once the first of them is committed."""


CURRENT: ContextVar[CallInProgress | None] = ContextVar("attestmem_call", default=None)


@contextmanager
def calling(caller: Caller) -> Iterator[None]:
    """Every event that this thread logs within the block names the caller."""
    before = CURRENT.set(None if caller == EMBEDDED else CallInProgress(caller))
    try:
        yield
    finally:
        CURRENT.reset(before)
