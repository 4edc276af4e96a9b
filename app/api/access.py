"""The calls of `Memory` that say who may do what, and how facts are weighed."""

from collections.abc import Sequence
from datetime import timedelta
from functools import partial
from typing import Annotated

from pydantic import Field

from attestmem.access.sight import acting
from attestmem.api.operation import Facet, operation
from attestmem.inputs.arguments import MAX_LINKS, Name, Note, Time
from attestmem.ledger.clock import from_micros
from attestmem.ledger.events.access import Action, Role
from attestmem.recall import rules as fact_rules
from attestmem.recall.rules import FactRule, FactRules
from attestmem.records import grants
from attestmem.records.grants import ALL, Grant, NameOrAll, Principal, RoleHolder
from attestmem.records.pages import Limit, Page, everything

MAX_EMERGENCY_MINUTES = 24 * 60


class GoverningCalls(Facet):
    @operation("grant")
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
        the grant, whose `id` revokes it. For owners.
        """
        with self._store.writing() as writing:
            sight = acting(writing, self._principal, "owner")
            return grants.grant(writing, sight, principal, subject, scope, actions, expires_at, purpose)

    @operation("grant_emergency")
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
        For owners.
        """
        with self._store.writing() as writing:
            sight = acting(writing, self._principal, "owner")
            grants.require_unerased(writing, subject, scope)
            until = from_micros(writing.now) + timedelta(minutes=minutes)
            return grants.grant(
                writing, sight, principal, subject, scope, ["read"], until, reason, emergency=True
            )

    @operation("revoke", repeatable=True)
    def revoke(self, id: Name) -> None:
        """End a grant, at once and for every thread and process.

        Revoking twice is no error. Raises `NotFound` for an unknown id. For owners.
        """
        with self._store.writing() as writing:
            grants.revoke(writing, acting(writing, self._principal, "owner"), id)

    @operation("grants", repeatable=True, view=True)
    def grants_page(
        self,
        principal: Name | None = None,
        *,
        subject: Name | None = None,
        cursor: Name | None = None,
        limit: Limit = 200,
    ) -> Page[Grant]:
        """One page of the grants in force, oldest first.

        With `subject`, only those that reach the person: on one of their subjects, or on all. For privacy
        officers.
        """
        self._require("privacy_officer")
        with self._store.reading() as reading:
            return grants.live_grants(reading, principal, subject, cursor, limit)

    def grants(self, principal: str | None = None, *, subject: str | None = None) -> list[Grant]:
        """All the grants that `grants_page` gives. For privacy officers."""
        return everything(partial(self.grants_page, principal, subject=subject))

    @operation("assign_role", repeatable=True)
    def assign_role(self, principal: Principal, role: Role) -> None:
        """Make a principal an owner, an auditor or a privacy officer.

        For owners. An auditor or an officer reads no record without a grant.
        """
        with self._store.writing() as writing:
            grants.set_role(writing, acting(writing, self._principal, "owner"), principal, role, held=True)

    @operation("remove_role", repeatable=True)
    def remove_role(self, principal: Principal, role: Role) -> None:
        """Take a role away. Raises `InvalidInput` for an unknown principal. For owners."""
        with self._store.writing() as writing:
            grants.set_role(writing, acting(writing, self._principal, "owner"), principal, role, held=False)

    @operation("roles", repeatable=True, view=True)
    def roles(self) -> dict[str, list[Role]]:
        """The roles in force, by principal. For auditors and privacy officers."""
        self._require("auditor", "privacy_officer")
        with self._store.reading() as reading:
            return grants.live_roles(reading)

    @operation("roles_page", repeatable=True, view=True)
    def roles_page(self, *, cursor: Name | None = None, limit: Limit = 200) -> Page[RoleHolder]:
        """One page of the roles in force, oldest first. For auditors and privacy officers."""
        self._require("auditor", "privacy_officer")
        with self._store.reading() as reading:
            return grants.role_holders(reading, cursor, limit)

    @operation("set_rules")
    def set_rules(self, rules: Annotated[Sequence[FactRule], Field(max_length=MAX_LINKS)]) -> FactRules:
        """Replace the precedence and freshness rules, and give the new version. For owners."""
        with self._store.writing() as writing:
            return fact_rules.set_rules(writing, acting(writing, self._principal, "owner").principal, rules)

    @operation("rules", repeatable=True, view=True)
    def rules(self) -> FactRules:
        """The precedence and freshness rules in force. For auditors and privacy officers."""
        self._require("auditor", "privacy_officer")
        with self._store.reading() as reading:
            return fact_rules.rules_in_force(reading)
