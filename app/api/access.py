"""The calls of `Memory` that say who may do what, and how facts are weighed."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Annotated

from pydantic import Field

from attestmem.api.operation import OFFICERS, OVERSEERS, OWNERS, Group, all_pages, operation
from attestmem.inputs.arguments import MAX_LINKS, Name, Note, Time
from attestmem.ledger.clock import from_micros
from attestmem.ledger.events.access import Action, Role
from attestmem.recall import rules as fact_rules
from attestmem.recall.rules import FactRule, FactRules
from attestmem.records import grants
from attestmem.records.grants import ALL, Grant, NameOrAll, Principal, RoleHolder
from attestmem.records.pages import Limit, Page

MAX_EMERGENCY_MINUTES = 24 * 60


class GoverningCalls(Group):
    @operation("grant", OWNERS, pace="write")
    def grant(
        self,
        principal: Principal,
        *,
        subject: NameOrAll,
        scope: NameOrAll = ALL,
        actions: Annotated[tuple[Action, ...], Field(min_length=1, max_length=8)] = ("read",),
        expires_at: Time | None = None,
        purpose: Note | None = None,
    ) -> Grant:
        """Let a principal read or write a subject's records in a scope.

        `ALL` stands for every subject or scope. `purpose` reaches the subject's list of disclosures. Gives
        the grant, whose `id` revokes it.
        """
        with self._store.writing() as writing:
            sight = self._acting(writing)
            given = grants.grant(writing, sight, principal, subject, scope, actions, expires_at, purpose)
        with self._store.reading() as reading:
            return given.model_copy(update={"warning": grants.warning_for(reading, given)})

    @operation("grant_emergency", OWNERS, pace="write")
    def grant_emergency(
        self,
        principal: Principal,
        *,
        subject: Name,
        reason: Note,
        scope: NameOrAll = ALL,
        minutes: Annotated[int, Field(strict=True, ge=1, le=MAX_EMERGENCY_MINUTES)] = 60,
    ) -> Grant:
        """A short grant to read one subject. It and every read under it stand out in reports.

        It ends after `minutes`, and `reason` is its purpose. It opens what a restriction or an objection has
        closed. Raises `ErasureHeld` if it would open nothing, since all the records wait for their erasure.
        """
        with self._store.writing() as writing:
            sight = self._acting(writing)
            grants.require_unerased(writing, subject, scope)
            until = from_micros(writing.now) + timedelta(minutes=minutes)
            return grants.grant(
                writing, sight, principal, subject, scope, ["read"], until, reason, emergency=True
            )

    @operation("revoke", OWNERS, pace="write", repeatable=True)
    def revoke(self, id: Name) -> None:
        """End a grant, at once and for every thread and process.

        Revoking twice is no error. Raises `NotFound` for an unknown id.
        """
        with self._store.writing() as writing:
            grants.revoke(writing, self._acting(writing), id)

    @operation("grants", OFFICERS, repeatable=True, log_read=True)
    def grants_page(
        self,
        principal: Name | None = None,
        *,
        subject: Name | None = None,
        cursor: Name | None = None,
        limit: Limit = 200,
    ) -> Page[Grant]:
        """One page of the grants in force, oldest first.

        With `subject`, only those that reach the person: on one of their subjects, or on all.
        """
        with self._store.reading() as reading:
            return grants.live_grants(reading, principal, subject, cursor, limit)

    grants = all_pages(grants_page)

    @operation("assign_role", OWNERS, pace="write", repeatable=True)
    def assign_role(self, principal: Principal, role: Role) -> None:
        """Make a principal an owner, an auditor or a privacy officer.

        An auditor or an officer reads no record without a grant.
        """
        with self._store.writing() as writing:
            grants.set_role(writing, self._acting(writing), principal, role, held=True)

    @operation("remove_role", OWNERS, pace="write", repeatable=True)
    def remove_role(self, principal: Principal, role: Role) -> None:
        """Take a role away. Raises `InvalidInput` for an unknown principal."""
        with self._store.writing() as writing:
            grants.set_role(writing, self._acting(writing), principal, role, held=False)

    @operation("roles", OVERSEERS, repeatable=True, log_read=True)
    def roles(self) -> dict[str, list[Role]]:
        """The roles in force, by principal."""
        with self._store.reading() as reading:
            return grants.live_roles(reading)

    @operation("roles_page", OVERSEERS, repeatable=True, log_read=True)
    def roles_page(self, *, cursor: Name | None = None, limit: Limit = 200) -> Page[RoleHolder]:
        """One page of the roles in force, oldest first."""
        with self._store.reading() as reading:
            return grants.role_holders(reading, cursor, limit)

    @operation("set_rules", OWNERS)
    def set_rules(self, rules: Annotated[Sequence[FactRule], Field(max_length=MAX_LINKS)]) -> FactRules:
        """Replace the precedence and freshness rules, and give the new version."""
        with self._store.writing() as writing:
            return fact_rules.set_rules(writing, self._by(writing), rules)

    @operation("rules", OVERSEERS, repeatable=True, log_read=True)
    def rules(self) -> FactRules:
        """The precedence and freshness rules in force."""
        with self._store.reading() as reading:
            return fact_rules.rules_in_force(reading)
