"""Giving and taking away grants and roles."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import partial
from typing import Annotated, Literal

from pydantic import AfterValidator, Discriminator, Tag
from sqlalchemy import or_, select

from attestmem.access.sight import Sight
from attestmem.inputs.arguments import Name
from attestmem.ledger.clock import from_micros, to_fact
from attestmem.ledger.errors import ErasureHeld, InvalidInput, NotFound
from attestmem.ledger.events.access import (
    AccessGranted,
    AccessRevoked,
    Action,
    Role,
    RoleAssigned,
    RoleRemoved,
)
from attestmem.ledger.events.log import OWNER
from attestmem.ledger.frozen import Frozen
from attestmem.ledger.log import END
from attestmem.ledger.sealing import new_id
from attestmem.ledger.storage.database import AnyRow
from attestmem.projections.session import Reading, Writing
from attestmem.projections.tables import names
from attestmem.projections.tables.access import grants, in_force, roles
from attestmem.projections.tables.people import person
from attestmem.projections.tables.record_tables import records
from attestmem.records.pages import Page, everything, rows_after
from attestmem.records.people import matches


class All(Frozen, extra="forbid"):
    """Every subject, or every scope. No name can stand for it; in JSON it is {"all": true}."""

    all: Literal[True]

    def __repr__(self) -> str:
        return "ALL"

    __str__ = __repr__


ALL = All(all=True)

NameOrAll = Annotated[
    Annotated[Name, Tag("[name]")] | Annotated[All, AfterValidator(lambda _: ALL), Tag("[all]")],
    Discriminator(lambda value: "[all]" if isinstance(value, All | dict) else "[name]"),
]


class Grant(Frozen):
    """A principal's right to read or write the records of a subject and a scope."""

    id: str
    principal: str
    subject: NameOrAll
    scope: NameOrAll
    actions: tuple[Action, ...]
    granted_at: datetime
    expires_at: datetime | None
    purpose: str | None
    emergency: bool
    warning: str | None = None
    """From `grant`: why it probably does not open what was meant."""


def not_the_owner(principal: str) -> str:
    if principal == OWNER:
        raise ValueError(f'must not be "{OWNER}", which is reserved for whoever opens the store')
    return principal


Principal = Annotated[Name, AfterValidator(not_the_owner)]


def grant(
    writing: Writing,
    sight: Sight,
    principal: str,
    subject: str | All,
    scope: str | All,
    actions: Sequence[Action],
    expires_at: datetime | None,
    purpose: str | None,
    *,
    emergency: bool = False,
) -> Grant:
    holder = names.register(writing, "principal", principal)
    about = None if isinstance(subject, All) else names.register(writing, "subject", subject)
    event = AccessGranted(
        by=sight.principal,
        grant=new_id(),
        principal=holder.handle,
        subject=about.handle if about else None,
        scope=None if isinstance(scope, All) else names.register(writing, "scope", scope).handle,
        actions=tuple(sorted(set(actions))),
        expires_at=None if expires_at is None else to_fact(expires_at),
        emergency=emergency,
    )
    entry = writing.append(event, note=(about or holder).note(purpose))
    return _describe(
        writing, writing.connection.execute(select(grants).filter_by(began=entry.position)).one()
    )


def warning_for(reading: Reading, given: Grant) -> str | None:
    if given.expires_at and to_fact(given.expires_at) <= reading.now:
        return "This grant has ended already, so it opens nothing."
    # Subjects are mostly keys without spaces, and granting on those must stay cheap.
    if isinstance(given.subject, All) or " " not in given.subject:
        return None
    handle = names.handle(reading, "subject", given.subject)
    if reading.connection.scalar(select(records.c.id).filter_by(subject=handle).limit(1)) is None and any(
        match.why == "name" for _, match in matches.alike(reading, handle)
    ):
        return (
            "No record has this subject, and it is the name of a person who is stored under another. A grant "
            "reaches only the subject that it names, so look theirs up in the register of people."
        )
    return None


def overlapping(given: Grant, others: Iterable[Grant]) -> list[Grant]:
    """Those that let the same principal go on doing some of what this one allows."""

    def meet(one: str | All, other: str | All) -> bool:
        return ALL in (one, other) or one == other

    return [
        each
        for each in others
        if each.id != given.id
        and each.principal == given.principal
        and set(each.actions) & set(given.actions)
        and meet(each.subject, given.subject)
        and meet(each.scope, given.scope)
    ]


def require_unerased(reading: Reading, subject: str, scope: str | All) -> None:
    """In an emergency, a grant that silently opens nothing would pass for a person with no records."""
    theirs = select(records.c.erasure).filter_by(subject=names.handle(reading, "subject", subject))
    if not isinstance(scope, All):
        theirs = theirs.filter_by(scope=names.handle(reading, "scope", scope))
    erasures = set(reading.connection.scalars(theirs.distinct()))
    if erasures and None not in erasures:
        raise ErasureHeld(
            "no grant was made, since it would open nothing: all these records wait for their erasure. While "
            "a legal hold keeps them, the owner can read them"
        )


def _describe(reading: Reading, row: AnyRow) -> Grant:
    return Grant(
        id=row.id,
        principal=names.principal_name(reading, row.principal),
        subject=ALL if row.subject is None else names.reveal(reading, row.subject) or row.subject,
        scope=ALL if row.scope is None else names.reveal(reading, row.scope) or row.scope,
        actions=tuple(action for action in ("read", "write") if getattr(row, action)),
        granted_at=from_micros(row.began_at),
        expires_at=None if row.expires_at is None else from_micros(row.expires_at),
        purpose=reading.ledger.text(reading.connection, row.began),
        emergency=row.emergency,
    )


def revoke(writing: Writing, sight: Sight, grant_id: str) -> None:
    """Revoking twice is no error, so a retry is safe."""
    wanted = select(grants.c.ended).where(grants.c.id == grant_id)
    ended = writing.connection.scalar(wanted) if grant_id.isalnum() else None
    if ended is None:
        raise NotFound("there is no such grant")
    if ended == END:
        writing.append(AccessRevoked(by=sight.principal, grant=grant_id))


def live_grants(
    reading: Reading, principal: str | None, subject: str | None, cursor: str | None, limit: int
) -> Page[Grant]:
    unexpired = or_(grants.c.expires_at.is_(None), grants.c.expires_at > reading.now)
    wanted = select(grants).where(in_force(grants), unexpired)
    if principal is not None:
        wanted = wanted.where(grants.c.principal == names.handle(reading, "principal", principal))
    if subject is not None:
        subjects = person(reading, names.handle(reading, "subject", subject))
        wanted = wanted.where(or_(grants.c.subject.in_(subjects), grants.c.subject.is_(None)))
    rows, following = rows_after(reading, wanted, grants.c.began, cursor, limit)
    return Page[Grant](items=tuple(_describe(reading, row) for row in rows), next_cursor=following)


class RoleHolder(Frozen):
    """A principal and one of its roles."""

    principal: str
    role: Role


def role_holders(reading: Reading, cursor: str | None, limit: int) -> Page[RoleHolder]:
    rows, following = rows_after(reading, select(roles).where(in_force(roles)), roles.c.began, cursor, limit)
    held = (RoleHolder(principal=names.principal_name(reading, row.principal), role=row.role) for row in rows)
    return Page[RoleHolder](items=tuple(held), next_cursor=following)


def live_roles(reading: Reading) -> dict[str, list[Role]]:
    held: dict[str, list[Role]] = {}
    for each in everything(partial(role_holders, reading)):
        held.setdefault(each.principal, []).append(each.role)
    return held


def set_role(writing: Writing, sight: Sight, principal: str, role: Role, *, held: bool) -> None:
    if not held and names.find(writing, "principal", principal) is None:
        raise InvalidInput("this store knows no such principal")
    handle = names.principal(writing, principal)
    has = writing.connection.scalar(select(roles.c.began).filter_by(principal=handle, role=role, ended=END))
    if held != (has is not None):
        kind = RoleAssigned if held else RoleRemoved
        writing.append(kind(by=sight.principal, principal=handle, role=role))
