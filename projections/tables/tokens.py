"""The bearer tokens of the service, which the store knows only by their digests."""

import hashlib

from sqlalchemy import Boolean, Column, Connection, Table, Text, bindparam, select

from attestmem.inputs.arguments import MAX_NAME
from attestmem.ledger.events.base import Via
from attestmem.ledger.events.tokens import TokenIssued, TokenRevoked
from attestmem.ledger.log import Entry
from attestmem.ledger.storage.database import AnyRow
from attestmem.ledger.storage.schema import Number
from attestmem.projections.fold import Projection
from attestmem.projections.session import Reading
from attestmem.projections.tables import names

PROJECTION = Projection("tokens", layout=2)

PREFIX = "amt_"
"""Lets a secret scanner, and the server, tell these from other tokens."""

tokens = Table(
    "tokens",
    PROJECTION.metadata,
    Column("position", Number, primary_key=True, autoincrement=False),
    Column("id", Text, nullable=False, unique=True),
    Column("digest", Text, nullable=False, unique=True),
    Column("principal", Text, nullable=False),
    Column("created_at", Number, nullable=False),
    Column("expires_at", Number, nullable=False),
    Column("revoked", Boolean, nullable=False, default=False),
)
_BY_DIGEST = select(tokens).where(tokens.c.digest == bindparam("digest"))


@PROJECTION.on(TokenIssued)
def _issued(connection: Connection, entry: Entry[TokenIssued]) -> None:
    terms = entry.event.model_dump(include={"digest", "principal", "expires_at"})
    row = {"position": entry.position, "id": entry.event.token, "created_at": entry.time, **terms}
    connection.execute(tokens.insert(), row)


@PROJECTION.on(TokenRevoked)
def _revoked(connection: Connection, entry: Entry[TokenRevoked]) -> None:
    connection.execute(tokens.update().filter_by(id=entry.event.token).values(revoked=True))


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def by_secret(reading: Reading, secret: str) -> AnyRow | None:
    """The token's row, even if it is no longer in force."""
    return reading.connection.execute(_BY_DIGEST, {"digest": digest(secret)}).first()


def via_of(reading: Reading, bearer: str) -> Via:
    """How the log names a bearer token. That says nothing of whether it is valid."""
    if bearer.startswith(PREFIX):

        def own() -> Via:
            row = by_secret(reading, bearer)
            return Via(token=row.id if row else None)

        return reading.cached(("token id", digest(bearer)), own)
    import jwt

    try:
        claims = jwt.decode(bearer, options={"verify_signature": False})
    except (jwt.PyJWTError, ValueError, RecursionError):
        return Via()  # The credential of a server's local socket.
    given = claims.get("jti")
    if not (isinstance(given, str) and given.isprintable() and 0 < len(given) <= MAX_NAME):
        # Without the signature, which can be spelt in more than one way.
        given = "sha256:" + digest(bearer.rpartition(".")[0])
    return Via(token=given, issuer=str(claims.get("iss")))


def holder(reading: Reading, secret: str) -> str | None:
    """The principal whose token this is, while it is in force."""
    address = ("token", digest(secret))
    known: tuple[str | None, int] | None = reading.shared.get(address)
    if known is None:
        row = by_secret(reading, secret)
        if row is None or row.revoked:
            return None  # Not cached, or wrong tokens could push everything else out.
        reading.shared[address] = known = (names.reveal(reading, row.principal), row.expires_at)
    return known[0] if reading.now < known[1] else None
