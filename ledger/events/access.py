"""Events about who may do what. A part `note` holds the purpose or reason, under the subject's key."""

from typing import Literal

from attestmem.ledger.events.base import Event

Action = Literal["read", "write"]
Role = Literal["owner", "auditor", "privacy_officer", "registrar", "counsel"]
"""A registrar dates what retention counts from. Counsel reads what is under a legal hold."""


class _Access(Event):
    governs = True
    by: str


class AccessGranted(_Access):
    grant: str
    principal: str
    subject: str | None
    """None stands for all subjects, and likewise for scopes."""
    scope: str | None
    actions: tuple[Action, ...]
    expires_at: int | None
    emergency: bool = False


class AccessRevoked(_Access):
    journaled = True
    grant: str


class RoleAssigned(_Access):
    principal: str
    role: Role


class RoleRemoved(_Access):
    journaled = True
    principal: str
    role: Role


class SubjectRestricted(_Access):
    """Only the owner can read the subject's records until this is lifted."""

    journaled = True
    restriction: str
    subject: str


class RestrictionLifted(_Access):
    journaled = True
    restriction: str
