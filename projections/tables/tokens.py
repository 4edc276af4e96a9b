"""The bearer tokens of the service, which the store knows only by their digests.

A delegated token is known by its id alone, and only until it expires. It is in force while it and every token
that it comes from are.
"""

import hashlib
from typing import Any

from sqlalchemy import Boolean, Column, Connection, Table, Text, bindparam, select

from attestmem.inputs.arguments import MAX_NAME
from attestmem.ledger.clock import SECOND
from attestmem.ledger.events.base import Via
from attestmem.ledger.events.delegations import TokenDelegated
from attestmem.ledger.events.log import KeysRetired, LogRestored
from attestmem.ledger.events.tokens import TokenIssued, TokenRevoked
from attestmem.ledger.log import Entry
from attestmem.ledger.storage.database import AnyRow
from attestmem.ledger.storage.prepared import Prepared
from attestmem.ledger.storage.schema import Number
from attestmem.projections.fold import Projection
from attestmem.projections.session import Reading
from attestmem.projections.tables import delegation, names

PROJECTION = Projection("tokens", layout=3)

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
delegations = Table(
    "delegations",
    PROJECTION.metadata,
    Column("id", Text, primary_key=True),
    Column("principal", Text, nullable=False),
    Column("created_at", Number, nullable=False),
    Column("expires_at", Number, nullable=False, index=True),
    Column("revoked", Boolean, nullable=False),
)
_BY_ID, _DELEGATED = (Prepared(select(each).filter_by(id=bindparam("id"))) for each in (tokens, delegations))
_DELEGATE = Prepared(delegations.insert())
_DROP_EXPIRED = Prepared(delegations.delete().where(delegations.c.expires_at <= bindparam("now")))


@PROJECTION.on(TokenIssued)
def _issued(connection: Connection, entry: Entry[TokenIssued]) -> None:
    terms = entry.event.model_dump(include={"digest", "principal", "expires_at"})
    row = {"position": entry.position, "id": entry.event.token, "created_at": entry.time, **terms}
    connection.execute(tokens.insert(), row)


@PROJECTION.on(TokenRevoked)
def _revoked(connection: Connection, entry: Entry[TokenRevoked]) -> None:
    for table in (tokens, delegations):
        connection.execute(table.update().filter_by(id=entry.event.token).values(revoked=True))


@PROJECTION.on(TokenDelegated)
def _delegated(connection: Connection, entry: Entry[TokenDelegated]) -> None:
    event = entry.event
    _DROP_EXPIRED.run(connection, now=entry.time)
    times = {"created_at": entry.time, "expires_at": event.expires_at}
    _DELEGATE.run(connection, id=event.token, principal=event.by, revoked=False, **times)


@PROJECTION.on(KeysRetired)
def _retired(connection: Connection, entry: Entry[KeysRetired]) -> None:
    _DROP_EXPIRED.run(connection, now=entry.time)
    if entry.event.before is not None:  # Their events have expired, so a replay would not have them.
        connection.execute(delegations.delete().where(delegations.c.created_at < entry.event.before))


@PROJECTION.on(LogRestored)
def _restored(connection: Connection, entry: Entry[LogRestored]) -> None:
    """A restore ends them all, so none that was revoked after the backup comes back."""
    connection.execute(delegations.delete())


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def delegated(reading: Reading, id: str) -> AnyRow | None:
    row: AnyRow | None = _DELEGATED.first(reading.connection, id=id)
    return row


def _lineage(reading: Reading, secret: str) -> list[AnyRow | None]:
    """A delegated token's row, then those of the tokens that it comes from. None for one that is gone."""
    if (terms := delegation.opened(reading.vault, secret)) is None:
        return [None]
    first = [_BY_ID.first(reading.connection, id=terms.token)] if terms.token and not terms.issuer else []
    return [*(delegated(reading, id) for id in reversed(terms.ids)), *first]


def by_secret(reading: Reading, secret: str) -> AnyRow | None:
    """The token's row, even if it is no longer in force. For one that ended with another, that one's row."""
    if secret.startswith(delegation.PREFIX):
        rows = _lineage(reading, secret)
        return next((row for row in rows if row and row.revoked), rows[0] if all(rows) else None)
    return reading.connection.execute(_BY_DIGEST, {"digest": digest(secret)}).first()


def _claims(bearer: str) -> dict[str, Any] | None:
    """What an identity provider's token says. None for any other, such as a local socket's credential."""
    import jwt

    try:
        return jwt.decode(bearer, options={"verify_signature": False})
    except (jwt.PyJWTError, ValueError, RecursionError):
        return None


def end_of(reading: Reading, bearer: str) -> int | None:
    """When a token that a server has accepted expires, or 0 if it has been revoked since."""
    if bearer.startswith(PREFIX):
        row = by_secret(reading, bearer)
        return 0 if row is None or row.revoked else int(row.expires_at)
    claims = _claims(bearer) or {}
    return int(float(claims["exp"])) * SECOND if "exp" in claims else None


def via_of(reading: Reading, bearer: str) -> Via:
    """How the log names a bearer token. That says nothing of whether it is valid."""
    if bearer.startswith(delegation.PREFIX):
        terms = delegation.opened(reading.vault, bearer)
        return Via(delegated=terms.ids, **terms.model_dump(include=set(Via.model_fields))) if terms else Via()
    if bearer.startswith(PREFIX):

        def own() -> Via:
            row = by_secret(reading, bearer)
            return Via(token=row.id if row else None)

        return reading.cached(("token id", digest(bearer)), own)
    if (claims := _claims(bearer)) is None:
        return Via()
    given = claims.get("jti")
    if not (isinstance(given, str) and given.isprintable() and 0 < len(given) <= MAX_NAME):
        # Without the signature, which can be spelt in more than one way.
        given = "sha256:" + digest(bearer.rpartition(".")[0])
    return Via(token=given, issuer=str(claims.get("iss")))


def ids_in(via: Via | None) -> list[str]:
    """The call's own token, after each that it was delegated from. What it did counts for all of them."""
    return [*filter(None, [via.token]), *(via.delegated or ())] if via else []


def holder(reading: Reading, secret: str) -> str | None:
    """The principal whose token this is, while it is in force."""
    if secret.startswith(delegation.PREFIX):
        # Not cached: there is one for each conversation, and they would push everything else out.
        row = by_secret(reading, secret)
        in_force = row is not None and not row.revoked and reading.now < row.expires_at
        return names.reveal(reading, row.principal) if row and in_force else None
    address = ("token", digest(secret))
    known: tuple[str | None, int] | None = reading.shared.get(address)
    if known is None:
        row = by_secret(reading, secret)
        if row is None or row.revoked:
            return None  # Not cached, or wrong tokens could push everything else out.
        reading.shared[address] = known = (names.reveal(reading, row.principal), row.expires_at)
    return known[0] if reading.now < known[1] else None
