"""`memory.tokens`: the bearer tokens of the service."""

from typing import Annotated

from pydantic import Field

from attestmem.api.confinement import Own, Shared
from attestmem.api.operation import ANYONE, OVERSEERS, OWNERS, Group, all_pages, operation
from attestmem.inputs.arguments import Name, Time
from attestmem.ledger import signing
from attestmem.ledger.clock import DAY, SECOND, from_micros, to_fact
from attestmem.ledger.errors import Denied, InvalidInput
from attestmem.ledger.events.log import OWNER
from attestmem.ledger.events.tokens import TokenRevoked
from attestmem.projections.calls import delegating
from attestmem.projections.calls.caller import Confines, calling
from attestmem.projections.calls.delegating import MAX_LENGTH
from attestmem.projections.tables import delegation
from attestmem.projections.tables.tokens import delegated
from attestmem.records import tokens
from attestmem.records.pages import Limit, Page
from attestmem.records.tokens import IssuedToken, Token

DEFAULT_DAYS = 90
MAX_DAYS = 3_650
MAX_MINUTES = 24 * 60


class Tokens(Group):
    @operation("tokens.create", OWNERS, pace="write")
    def create(
        self,
        principal: Name,
        *,
        days: Annotated[int, Field(strict=True, ge=1, le=MAX_DAYS)] | None = None,
        expires_at: Time | None = None,
        label: Name | None = None,
    ) -> IssuedToken:
        """A token that acts as the principal, by default for 90 days. "owner" gives an owner's token.

        Gives the secret, this once.
        """
        if days is not None and expires_at is not None:
            raise InvalidInput("give either days or expires_at")
        with self._store.writing() as writing:
            by = self._by(writing)
            # A role can be taken away; the reserved identity cannot.
            if principal == OWNER and by != OWNER:
                raise Denied("only the owner can create an owner's token")
            until = to_fact(expires_at) if expires_at else writing.now + (days or DEFAULT_DAYS) * DAY
            if until > writing.now + MAX_DAYS * DAY:
                raise InvalidInput(f"expires_at must be within {MAX_DAYS:,} days")
            issued = tokens.issue(writing, by, principal, until, label)
        # A server of many tenants reads a store's tokens again when its anchor moves.
        signing.advance_anchor(self._store.ledger)
        return issued

    @operation("tokens.delegate", ANYONE, pace="write", repeatable=True)
    def delegate(
        self,
        *,
        subjects: Own,
        minutes: Annotated[int, Field(strict=True, ge=1, le=MAX_MINUTES)],
        user: Name | None = None,
        shared: Shared = (),
    ) -> IssuedToken:
        """A token for one conversation: the caller's own principal, confined as by `confined_to`.

        It ends after `minutes`, or sooner with the token that made it. Its calls are logged for `user`.
        """
        caller, wanted = self._caller.stating(user, None), Confines.of(subjects, shared)
        with calling(caller), self._store.writing() as writing:
            until, folder = writing.now + minutes * 60 * SECOND, self._runtime.folder.name
            secret, entry = delegating.delegate(writing, self._by(writing), caller, wanted, until, folder)
        return IssuedToken(
            id=entry.event.token,
            principal=self._principal,
            label=None,
            created_at=from_micros(entry.time),
            expires_at=from_micros(entry.event.expires_at),
            token=secret,
        )

    @operation("tokens.revoke", OWNERS, pace="write", repeatable=True)
    def revoke(self, id: Annotated[str, Field(strict=True, min_length=1, max_length=MAX_LENGTH)]) -> None:
        """End a token and all that was delegated from it, at once and on every process.

        It is named by its id or by itself. Raises `NotFound` for an unknown one, as a delegated token is
        once it has expired.
        """
        with self._store.writing() as writing:
            by, terms = self._by(writing), delegation.opened(writing.vault, id)
            row = delegated(writing, terms.ids[-1] if terms else id) if id.isprintable() else None
            if row is None:
                tokens.revoke(writing, by, id)
            elif not row.revoked:
                writing.append(TokenRevoked(by=by, token=row.id))

    @operation("tokens.list", OVERSEERS, repeatable=True, log_read=True)
    def list_page(
        self,
        principal: Name | None = None,
        *,
        ended: bool = False,
        cursor: Name | None = None,
        limit: Limit = 200,
    ) -> Page[Token]:
        """One page of the tokens in force, oldest first, without their secrets or the delegated ones.

        With `ended`, those that have expired or were revoked are listed too.
        """
        with self._store.reading() as reading:
            return tokens.listed(reading, principal, cursor, limit, ended=ended)

    list = all_pages(list_page)

    @operation("tokens.identify", OWNERS, pace="read", repeatable=True, log_read=True)
    def identify(self, token: Annotated[str, Field(strict=True)]) -> str | None:
        """The principal that the server would take a bearer token for, or None. It is for gateways.

        A delegated token gives None too, since acting as its principal would drop its confinement.
        """
        from attestmem.identity.bearer import Authenticator

        return None if token.startswith(delegation.PREFIX) else Authenticator(self._runtime).principal(token)
