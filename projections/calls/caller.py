"""What is known of a call beside its principal. It grants nothing, and is logged with each of its events."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace

from attestmem.ledger.events.base import Via
from attestmem.projections.tables import delegation


@dataclass(frozen=True, slots=True, repr=False)
class Confines:
    """The names of the subjects that a call is confined to. The `shared` ones may only be read."""

    subjects: frozenset[str] = frozenset()
    shared: frozenset[str] = frozenset()

    @classmethod
    def of(cls, subjects: Iterable[str], shared: Iterable[str]) -> "Confines":
        """A name that is given as both is shared, which is the narrower."""
        return cls(frozenset(subjects).difference(shared := frozenset(shared)), shared)

    @property
    def names(self) -> list[str]:
        return sorted(self.subjects | self.shared)

    def within(self, outer: "Confines | None") -> "Confines":
        if outer is None:
            return self
        subjects = self.subjects & outer.subjects
        return Confines(subjects, frozenset(self.names).intersection(outer.names) - subjects)


@dataclass(frozen=True, slots=True)
class Caller:
    """`bearer` is a token that a server has accepted. The end user and the purpose are as stated."""

    bearer: str | None = field(default=None, repr=False)
    user: str | None = field(default=None, repr=False)
    purpose: str | None = field(default=None, repr=False)
    confines: Confines | None = None

    @property
    def is_delegated(self) -> bool:
        return self.bearer is not None and self.bearer.startswith(delegation.PREFIX)

    @property
    def is_confined(self) -> bool:
        return self.confines is not None or self.is_delegated

    def confined(self, confines: Confines) -> "Caller":
        return replace(self, confines=confines.within(self.confines))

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
