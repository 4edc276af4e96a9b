"""Events about the tokens of the service."""

from attestmem.ledger.events.base import Event


class TokenIssued(Event):
    """A part `note` holds its label, under the principal's key."""

    after_restore = "lost"
    by: str
    token: str
    principal: str
    digest: str
    """SHA-256 of the secret, which has 256 random bits, so the digest gives nothing to guess from."""
    expires_at: int


class TokenRevoked(Event):
    governs = True
    after_restore = "repeated"
    by: str
    token: str


class RevokedTokenUsed(Event):
    """`tries` is how often one process was shown the token since it last logged that."""

    expires = True
    token: str
    principal: str
    tries: int
