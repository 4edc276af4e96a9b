"""What one principal may see and do at one moment. Every read path asks `Sight.admits`, and nothing else."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from sqlalchemy import Select, select

from attestmem.ledger.clock import SECOND
from attestmem.ledger.errors import Denied
from attestmem.ledger.events.access import Action, Role
from attestmem.ledger.events.erasure import ErasureGround
from attestmem.ledger.events.log import OWNER
from attestmem.ledger.events.settings import RetentionPolicySet
from attestmem.ledger.log import END
from attestmem.projections import settings
from attestmem.projections.folds import names
from attestmem.projections.folds.access import grants, holds, in_force, restrictions, roles
from attestmem.projections.folds.erasures import UNDER_WAY, erased_names, erasures
from attestmem.projections.folds.people import with_linked
from attestmem.projections.folds.quarantine import Quarantined, quarantined_at
from attestmem.projections.folds.records import by_ids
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
    """What narrows everyone's sight, whatever their grants.

    A legal hold beats an erasure, which beats a restriction, which beats retention.
    """

    policy: RetentionPolicySet
    restricted: frozenset[str]
    on_hold: frozenset[str]
    """Like `restricted`, it has every subject of each person."""
    held_erasures: frozenset[str]
    taken_back: frozenset[str]
    """The unfinished erasures by which writers take back their own records, and nothing derived."""
    erasing: bool
    quarantined: Quarantined

    @property
    def cascades(self) -> bool:
        """Whether a stored record can have a source that has expired or is being erased."""
        return self.erasing or self.policy.version > 0

    def max_age(self, scope: str) -> int | None:
        return self.policy.scope_max_age.get(scope, self.policy.max_age)

    def holds(self, row: RecordRow) -> bool:
        """Whether the record is about someone on hold, or mentions them."""
        return row.subject in self.on_hold or not self.on_hold.isdisjoint(row.mentions.split())

    def keeps(self, row: RecordRow, ground: ErasureGround, now: int) -> bool:
        """Whether an erasure on this ground has to wait for the record."""
        if ground == "retention" and row.subject in self.restricted:
            return True
        return self.holds(row) or (ground == "writer" and self.within_min_keep(row, now))

    def within_min_keep(self, row: RecordRow, now: int) -> bool:
        """The minimum keep time binds retention and writers, but not an erasure on request."""
        least = self.policy.scope_min_keep.get(row.scope, self.policy.min_keep)
        return least > 0 and now < row.created_at + least * SECOND

    def expired(self, row: RecordRow, now: int) -> bool:
        age = self.max_age(row.scope)
        return (
            age is not None and row.created_at + age * SECOND <= now and not self.keeps(row, "retention", now)
        )


@dataclass(frozen=True)
class Sight:
    principal: str
    roles: frozenset[str]
    grants: Mapping[str | None, tuple[GrantRow, ...]]
    """By subject handle; under None, those for all subjects."""
    limits: Limits
    now: int
    rows: Callable[[Sequence[str]], Mapping[str, RecordRow]]
    """Looks records up by id, for as long as the reading that made this sight lasts."""
    at: int = END
    """The position as of which access is judged."""
    until: int = END
    """Only what was written before this position is seen."""
    left_out: frozenset[str] = field(default_factory=frozenset)
    """Records that are treated as never written, to measure what recall does without them."""
    _orphans: dict[str, bool] = field(default_factory=dict, init=False, compare=False)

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

    def _ended(self, row: RecordRow) -> bool:
        withdrawn = row.withdrawn is not None and row.withdrawn < self.at
        if withdrawn and not (self.is_owner and row.erasure in self.limits.held_erasures):
            return True
        return self.limits.expired(row, self.now)

    def _orphaned(self, row: RecordRow) -> bool:
        """Whether the record derives, through any number of steps, from one that has ended."""
        found, new = {}, {row.id: row}
        while new:
            found.update(new)
            unjudged = (each for each in new.values() if each.id not in self._orphans)
            new = dict(self.rows([id for each in unjudged for id in each.sources.split() if id not in found]))
        # In order of writing, so a source is judged before what derives from it.
        for each in sorted(each for each in found.values() if each.id not in self._orphans):
            stored = (found[id] for id in each.sources.split() if id in found)
            sources = (source for source in stored if source.erasure not in self.limits.taken_back)
            self._orphans[each.id] = not self.limits.within_min_keep(each, self.now) and any(
                self._orphans[source.id] or self._ended(source) for source in sources
            )
        return self._orphans[row.id]

    def gone(self, row: RecordRow) -> bool:
        """Whether the record, or one that it derives from, has expired or is being erased."""
        if self._ended(row):
            return True
        if not (row.sources and self.limits.cascades):
            return False
        return not (self.is_owner and self.limits.keeps(row, "retention", self.now)) and self._orphaned(row)

    def admits(self, row: RecordRow) -> bool:
        first = self.limits.quarantined.first_free.get(row.created, row.created)
        if first >= self.until or row.id in self.left_out:
            return False
        return self.opens(row.subject, row.scope) and not self.gone(row)

    def reaches(self, position: int) -> bool:
        """Whether what was logged at this position, such as a version of an admitted record, is seen."""
        return position < self.until and position not in self.limits.quarantined.versions

    def widened(self) -> "Sight":
        """The same moment through the owner's eyes, with what is in quarantine."""
        wider = replace(self.limits, quarantined=Quarantined())
        return replace(self, principal=OWNER, roles=frozenset({"owner"}), grants={}, limits=wider)


def on_hold(at: int = END) -> Select[str]:
    """Every subject of each person who is on hold at a position."""
    return with_linked(select(holds.c.subject).where(in_force(holds, at)), at)


def _load_limits(reading: Reading, at: int) -> Limits:
    connection = reading.connection
    waiting = select(erasures.c.id).where(erasures.c.started >= at, erasures.c.requested < at)
    held = frozenset(connection.scalars(waiting))
    to_be_erased = select(erased_names.c.handle).where(erased_names.c.erasure.in_(waiting))
    restricted = with_linked(select(restrictions.c.subject).where(in_force(restrictions, at)), at)
    unfinished = select(erasures.c.id).where(erasures.c.state.in_(("held", *UNDER_WAY)))
    under_way = select(erasures.c.id).where(erasures.c.state.in_(UNDER_WAY)).limit(1)
    return Limits(
        policy=settings.policy(reading, at),
        restricted=frozenset(
            [*connection.scalars(restricted), *(connection.scalars(to_be_erased) if held else ())]
        ),
        on_hold=frozenset(connection.scalars(on_hold(at))),
        held_erasures=held,
        taken_back=frozenset(connection.scalars(unfinished.where(erasures.c.ground == "writer"))),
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
    return Sight(handle, *access, limits(reading), reading.now, partial(by_ids, reading.connection))


def sight_at(reading: Reading, handle: str, position: int, time: int) -> Sight:
    """The sight that a principal had when the event at `position` was logged."""
    access = _load_access(reading, handle, position)
    rows = partial(by_ids, reading.connection)
    return Sight(handle, *access, _load_limits(reading, position), time, rows, at=position, until=position)


def acting(writing: Writing, principal: str, *roles_needed: Role) -> Sight:
    """The sight of a principal whose act is about to be logged, which gives it a handle if it has none."""
    names.principal(writing, principal)
    sight = sight_of(writing, principal)
    if roles_needed:
        sight.require(*roles_needed)
    return sight
