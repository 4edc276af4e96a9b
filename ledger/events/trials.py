"""The event that sets an owner's trial apart from the recalls of the principal that it was made as."""

from attestmem.ledger.events.base import Event


class RecallTried(Event):
    """The recall at position `read` was a trial by `by`."""

    expires = True
    read: int
    by: str
