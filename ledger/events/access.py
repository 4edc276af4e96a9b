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
    after_restore = "lost"
    grant: str
    principal: str
    subject: str | None
    """None stands for all subjects, and likewise for scopes."""
    scope: str | None
    actions: tuple[Action, ...]
    expires_at: int | None
    emergency: bool = False


class AccessRevoked(_Access):
    after_restore = "repeated"
    grant: str


class RoleAssigned(_Access):
    after_restore = "lost"
    principal: str
    role: Role


class RoleRemoved(_Access):
    after_restore = "repeated"
    principal: str
    role: Role


class SubjectRestricted(_Access):
    """Only the owner can read the subject's records until this is lifted."""

    after_restore = "repeated"
    restriction: str
    subject: str


class RestrictionLifted(_Access):
    after_restore = "repeated"
    restriction: str
