"""Events about confined calls. No lasting state is replayed from them, so they expire like reads."""

from attestmem.ledger.events.base import Event


class TokenDelegated(Event):
    """`by` is also whom the token acts as. Its `via` names the token that made it, and the end user."""

    expires = True
    by: str
    token: str
    expires_at: int
    subjects: tuple[str, ...]
    """The handles of those that were known, and likewise of the `shared` ones."""
    shared: tuple[str, ...]


class ConfinementRead(Event):
    """The caller was told the names of the subjects that it is confined to."""

    expires = True
    by: str
