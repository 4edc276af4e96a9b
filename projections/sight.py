"""What one principal may see and do at one moment. Every read path asks `Sight.admits`, and nothing else."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sqlalchemy import select

from attestmem.ledger.clock import SECOND
from attestmem.ledger.errors import Denied
from attestmem.ledger.events.access import Action, Role
from attestmem.ledger.events.log import OWNER
from attestmem.ledger.events.settings import RetentionPolicySet
from attestmem.ledger.log import END
from attestmem.projections import settings
from attestmem.projections.folds import names
from attestmem.projections.folds.access import grants, holds, in_force, restrictions, roles
from attestmem.projections.folds.erasures import UNDER_WAY, erasures
from attestmem.projections.folds.quarantine import Quarantined, quarantined_at
from attestmem.projections.folds.tables import RecordRow
from attestmem.projections.session import Reading, Writing


class GrantRow(NamedTuple):
    id: str
    subject: str | None
    scope: str | None
    read: bool
    write: bool
    expires_at: int | None
    emergency: bool


@dataclass(frozen=True)
class Limits:
    """What narrows everyone's sight, whatever their grants."""

    policy: RetentionPolicySet
    restricted: frozenset[str]
    on_hold: frozenset[str]
    held_erasures: frozenset[str]
    erasing: bool
    quarantined: Quarantined

    def max_age(self, scope: str) -> int | None:
        return self.policy.scope_max_age.get(scope, self.policy.max_age)

    def expired(self, row: RecordRow, now: int) -> bool:
        age = self.max_age(row.scope)
        return age is not None and row.created_at + age * SECOND <= now and row.subject not in self.on_hold


@dataclass(frozen=True)
class Sight:
    principal: str
    roles: frozenset[str]
    grants: Mapping[str | None, tuple[GrantRow, ...]]
    """By subject handle; under None, those for all subjects."""
    limits: Limits
    now: int
    at: int = END
    """The position as of which access is judged."""
    until: int = END
    """Only what was written before this position is seen."""
    left_out: frozenset[str] = field(default_factory=frozenset)
    """Records that are treated as never written, to measure what recall does without them."""

    @property
    def is_owner(self) -> bool:
        return "owner" in self.roles

    def require(self, *allowed: Role) -> None:
        if not self.is_owner and self.roles.isdisjoint(allowed):
            needed = " or ".join(role.replace("_", " ") for role in dict.fromkeys(("owner", *allowed)))
            raise Denied(f"this needs the role of {needed}")

    def _live(self, action: Action, subject: str | None) -> Iterator[GrantRow]:
        for grant in self.grants.get(subject, ()):
            if getattr(grant, action) and (grant.expires_at is None or self.now < grant.expires_at):
                yield grant

    def grants_for(self, action: Action, subject: str, scope: str) -> list[GrantRow]:
        covering = (*self._live(action, subject), *self._live(action, None))
        return [grant for grant in covering if grant.scope in (None, scope)]

    def may(self, action: Action, subject: str, scope: str) -> bool:
        return self.is_owner or bool(self.grants_for(action, subject, scope))

    def may_ever(self, action: Action) -> bool:
        return self.is_owner or any(any(self._live(action, subject)) for subject in self.grants)

    def subjects(self) -> list[str] | None:
        """The subjects that the read grants name, or None if one covers all."""
        if self.is_owner or any(self._live("read", None)):
            return None
        return [subject for subject in self.grants if subject and any(self._live("read", subject))]

    def opens(self, subject: str, scope: str) -> bool:
        return self.is_owner or (self.may("read", subject, scope) and subject not in self.limits.restricted)

    def admits(self, row: RecordRow) -> bool:
        withdrawn = row.withdrawn is not None and row.withdrawn < self.at
        if withdrawn and not (self.is_owner and row.erasure in self.limits.held_erasures):
            return False
        first = self.limits.quarantined.first_free.get(row.created, row.created)
        if first >= self.until or row.id in self.left_out or self.limits.expired(row, self.now):
            return False
        return self.opens(row.subject, row.scope)

    def reaches(self, position: int) -> bool:
        """Whether what was logged at this position, such as a version of an admitted record, is seen."""
        return position < self.until and position not in self.limits.quarantined.versions

    def widened(self) -> "Sight":
        """The same moment through the owner's eyes, with what is in quarantine."""
        wider = replace(self.limits, quarantined=Quarantined())
        return replace(self, principal=OWNER, roles=frozenset({"owner"}), grants={}, limits=wider)


def _load_limits(reading: Reading, at: int) -> Limits:
    connection = reading.connection
    waiting = select(erasures.c.id, erasures.c.subject).where(
        erasures.c.started >= at, erasures.c.requested < at
    )
    held = connection.execute(waiting).all()
    restricted = connection.scalars(select(restrictions.c.subject).where(in_force(restrictions, at))).all()
    under_way = select(erasures.c.id).where(erasures.c.state.in_(UNDER_WAY)).limit(1)
    return Limits(
        policy=settings.policy(reading, at),
        restricted=frozenset([*restricted, *(row.subject for row in held if row.subject)]),
        on_hold=frozenset(connection.scalars(select(holds.c.subject).where(in_force(holds, at)))),
        held_erasures=frozenset(row.id for row in held),
        erasing=bool(held) or connection.scalar(under_way) is not None,
        quarantined=quarantined_at(connection, at),
    )


def limits(reading: Reading) -> Limits:
    return reading.cached("limits", lambda: _load_limits(reading, END))


def _load_access(
    reading: Reading, principal: str, at: int
) -> tuple[frozenset[str], dict[str | None, tuple[GrantRow, ...]]]:
    if principal == OWNER:
        return frozenset({"owner"}), {}
    by_subject: dict[str | None, tuple[GrantRow, ...]] = {}
    held = select(*(grants.c[name] for name in GrantRow._fields)).where(grants.c.principal == principal)
    for row in reading.connection.execute(held.where(in_force(grants, at)).order_by(grants.c.began)):
        by_subject[row.subject] = (*by_subject.get(row.subject, ()), GrantRow._make(row))
    assigned = select(roles.c.role).where(roles.c.principal == principal, in_force(roles, at))
    return frozenset(reading.connection.scalars(assigned)), by_subject


def sight_of(reading: Reading, principal: str) -> Sight:
    """The sight, now, of the principal with this name."""
    handle = names.handle(reading, "principal", principal)
    access = reading.cached(("access", handle), lambda: _load_access(reading, handle, END))
    return Sight(handle, *access, limits(reading), reading.now)


def sight_at(reading: Reading, handle: str, position: int, time: int) -> Sight:
    """The sight that a principal had when the event at `position` was logged."""
    access = _load_access(reading, handle, position)
    return Sight(handle, *access, _load_limits(reading, position), time, at=position, until=position)


def acting(writing: Writing, principal: str, *roles_needed: Role) -> Sight:
    """The sight of a principal whose act is about to be logged, which gives it a handle if it has none."""
    names.principal(writing, principal)
    sight = sight_of(writing, principal)
    if roles_needed:
        sight.require(*roles_needed)
    return sight
