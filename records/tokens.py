"""Issuing, revoking and listing the bearer tokens of the service."""

import secrets
from datetime import datetime

from pydantic import Field
from sqlalchemy import select

from attestmem.ledger.clock import from_micros
from attestmem.ledger.errors import InvalidInput, NotFound
from attestmem.ledger.events.tokens import TokenIssued, TokenRevoked
from attestmem.ledger.frozen import Frozen
from attestmem.ledger.sealing import new_id
from attestmem.ledger.storage.database import AnyRow
from attestmem.projections.session import Reading, Writing
from attestmem.projections.tables import names
from attestmem.projections.tables.tokens import PREFIX, digest, tokens
from attestmem.records.pages import Page, rows_after

_UNREVOKED = select(tokens).where(~tokens.c.revoked)


class Token(Frozen):
    """What is known of a token, which is not enough to use it."""

    id: str
    principal: str
    label: str | None
    created_at: datetime
    expires_at: datetime
    revoked: bool = False


class IssuedToken(Token):
    """`token` is the secret. It is shown this once."""

    token: str = Field(repr=False)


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
        revoked=row.revoked,
    )


def listed(
    reading: Reading, principal: str | None, cursor: str | None, limit: int, *, ended: bool
) -> Page[Token]:
    wanted = select(tokens) if ended else _UNREVOKED.where(tokens.c.expires_at > reading.now)
    if principal is not None:
        handle = names.handle(reading, "principal", principal)
        wanted = wanted.where(tokens.c.principal == handle)
    rows, following = rows_after(reading, wanted, tokens.c.position, cursor, limit)
    return Page[Token](items=tuple(_describe(reading, row) for row in rows), next_cursor=following)
