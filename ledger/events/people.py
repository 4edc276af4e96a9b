"""Events about the register of people."""

from attestmem.ledger.events.base import Event


class PersonRegistered(Event):
    """Part `identity`, under the subject's key, holds names and identifiers.

    They add to the subject's earlier ones, unless `replaces` is set.
    """

    after_restore = "repeated"
    subject: str
    by: str
    replaces: bool = False

    def anchored_at_once(self) -> bool:
        return self.replaces


class _Link(Event):
    # A link decides what holds, restrictions and erasures reach, so a restore repeats it.
    governs = True
    after_restore = "repeated"
    subject: str
    other: str
    by: str


class SubjectsLinked(_Link):
    """The two subjects are one person."""


class SubjectsUnlinked(_Link):
    pass


class MentionReviewed(Event):
    """An officer read another subject's record under a request, and says whether it names `subject`."""

    after_restore = "repeated"
    request: str
    subject: str
    record: str
    confirmed: bool
    by: str

    def decides(self) -> tuple[str, ...]:
        return (self.record,)


class PeopleRead(Event):
    """The names or identifiers of these subjects were shown to `by`."""

    expires = True
    by: str
    operation: str
    subjects: tuple[str, ...]
