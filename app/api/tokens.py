"""`memory.tokens`: the bearer tokens of the service."""

from typing import Annotated

from pydantic import Field

from attestmem.api.operation import OVERSEERS, OWNERS, Group, all_pages, operation
from attestmem.inputs.arguments import Name, Time
from attestmem.ledger import signing
from attestmem.ledger.clock import DAY, to_fact
from attestmem.ledger.errors import Denied, InvalidInput
from attestmem.ledger.events.log import OWNER
from attestmem.records import tokens
from attestmem.records.pages import Limit, Page
from attestmem.records.tokens import IssuedToken, Token

DEFAULT_DAYS = 90
MAX_DAYS = 3_650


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

    @operation("tokens.revoke", OWNERS, pace="write", repeatable=True)
    def revoke(self, id: Name) -> None:
        """End a token, named by its id or by itself, at once and on every process.

        Raises `NotFound` for an unknown one.
        """
        with self._store.writing() as writing:
            tokens.revoke(writing, self._by(writing), id)

    @operation("tokens.list", OVERSEERS, repeatable=True, log_read=True)
    def list_page(
        self, principal: Name | None = None, *, cursor: Name | None = None, limit: Limit = 200
    ) -> Page[Token]:
        """One page of the tokens in force, oldest first, without their secrets."""
        with self._store.reading() as reading:
            return tokens.live(reading, principal, cursor, limit)

    list = all_pages(list_page)

    @operation("tokens.identify", OWNERS, pace="read", repeatable=True, log_read=True)
    def identify(self, token: Annotated[str, Field(strict=True)]) -> str | None:
        """The principal that the server would take a bearer token for, or None. It is for gateways."""
        from attestmem.identity.bearer import Authenticator

        return Authenticator(self._runtime).principal(token)
