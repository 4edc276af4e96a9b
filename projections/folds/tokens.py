"""The bearer tokens of the service, which the store knows only by their digests."""

import hashlib
import secrets
from datetime import datetime

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Boolean, Column, Connection, Table, Text, bindparam, select

from attestmem.ledger.clock import from_micros
from attestmem.ledger.errors import InvalidInput, NotFound
from attestmem.ledger.events.base import Via
from attestmem.ledger.events.tokens import TokenIssued, TokenRevoked
from attestmem.ledger.log import Entry
from attestmem.ledger.sealing import new_id
from attestmem.ledger.storage.database import AnyRow
from attestmem.ledger.storage.schema import Number
from attestmem.projections.arguments import MAX_NAME
from attestmem.projections.fold import Projection
from attestmem.projections.folds import names
from attestmem.projections.pages import Page, rows_after
from attestmem.projections.session import Reading, Writing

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
_UNREVOKED = select(tokens).where(~tokens.c.revoked)
_BY_DIGEST = select(tokens).where(tokens.c.digest == bindparam("digest"))


class Token(BaseModel):
    """What is known of a token, which is not enough to use it."""

    model_config = ConfigDict(frozen=True)

    id: str
    principal: str
    label: str | None
    created_at: datetime
    expires_at: datetime


class IssuedToken(Token):
    """`token` is the secret. It is shown this once."""

    token: str = Field(repr=False)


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


def issue(writing: Writing, by: str, principal: str, expires_at: int, label: str | None) -> IssuedToken:
    if expires_at <= writing.now:
        raise InvalidInput("expires_at must be in the future")
    secret, holder = PREFIX + secrets.token_urlsafe(32), names.principal(writing, principal)
    event = TokenIssued(by=by, token=new_id(), principal=holder, digest=digest(secret), expires_at=expires_at)
    note = None if label is None else names.register(writing, "principal", principal).note(label)
    entry = writing.append(event, note=note)
    return IssuedToken(
        id=event.token,
        principal=principal,
        label=label,
        created_at=from_micros(entry.time),
        expires_at=from_micros(expires_at),
        token=secret,
    )


def revoke(writing: Writing, by: str, token: str) -> None:
    """`token` is an id, or the secret itself, which may be all that the finder of a leak has."""
    match = tokens.c.digest == digest(token) if token.startswith(PREFIX) else tokens.c.id == token
    row = writing.connection.execute(select(tokens).where(match)).first() if token.isprintable() else None
    if row is None:
        raise NotFound("there is no such token")
    if not row.revoked:
        writing.append(TokenRevoked(by=by, token=row.id))


def _describe(reading: Reading, row: AnyRow) -> Token:
    return Token(
        id=row.id,
        principal=names.principal_name(reading, row.principal),
        label=reading.ledger.text(reading.connection, row.position),
        created_at=from_micros(row.created_at),
        expires_at=from_micros(row.expires_at),
    )


def live(reading: Reading, principal: str | None, cursor: str | None, limit: int) -> Page[Token]:
    wanted = _UNREVOKED.where(tokens.c.expires_at > reading.now)
    if principal is not None:
        handle = names.handle(reading, "principal", principal)
        wanted = wanted.where(tokens.c.principal == handle)
    rows, following = rows_after(reading, wanted, tokens.c.position, cursor, limit)
    return Page[Token](items=tuple(_describe(reading, row) for row in rows), next_cursor=following)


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
