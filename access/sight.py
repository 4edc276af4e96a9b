"""What one principal may see and do at one moment. Every read path asks `Sight.sees`, and nothing else."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from sqlalchemy import Text, bindparam, select

from attestmem.access.exclusions import Exclusions, exclusions_at
from attestmem.access.held import Held
from attestmem.access.schedules.deadline import NEVER
from attestmem.access.schedules.timetable import KeepTime, Timetable
from attestmem.ledger.clock import SECOND
from attestmem.ledger.errors import Denied
from attestmem.ledger.events.access import Action, Role
from attestmem.ledger.events.erasure import ErasureGround
from attestmem.ledger.events.log import OWNER
from attestmem.ledger.events.settings import RetentionPolicySet
from attestmem.ledger.log import END
from attestmem.ledger.storage.prepared import Prepared, among
from attestmem.ledger.storage.schema import Number
from attestmem.projections import settings
from attestmem.projections.session import Reading, Writing
from attestmem.projections.tables import names
from attestmem.projections.tables.access import grants, in_force, restrictions, roles
from attestmem.projections.tables.erasures import UNDER_WAY, erasures
from attestmem.projections.tables.people import with_linked
from attestmem.projections.tables.quarantine import Quarantined, quarantine, quarantined_at
from attestmem.projections.tables.record_tables import RecordRow, segments
from attestmem.projections.tables.records import by_ids, linked_to
from attestmem.projections.tables.requests import exclusions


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
    """It has every subject of each person."""
    exclusions: Exclusions
    held: Held
    held_erasures: frozenset[str]
    taken_back: frozenset[str]
    """The unfinished erasures by which writers take back their own records, and nothing derived."""
    erasing: bool
    quarantined: Quarantined
    timetable: Timetable | None = field(default=None, compare=False)
    """Set where the policy has schedules. It reads sealed dates, so it is never cached."""

    @property
    def on_hold(self) -> frozenset[str]:
        """Every subject of each person whose records are all held."""
        return self.held.whole

    @property
    def cascades(self) -> bool:
        """Whether a stored record can have a source that has expired or is being erased."""
        return self.erasing or self.policy.version > 0

    def max_age(self, scope: str) -> int | None:
        return self.policy.scope_max_age.get(scope, self.policy.max_age)

    def term(self, row: RecordRow) -> KeepTime:
        """When the record is to go, were nothing to keep it."""
        if self.timetable and (scheduled := self.timetable.term(row)):
            return scheduled
        age, least = self.max_age(row.scope), self.policy.scope_min_keep.get(row.scope, self.policy.min_keep)
        due = NEVER if age is None else row.created_at + age * SECOND
        return KeepTime(due, due, least and row.created_at + least * SECOND)

    def is_held(self, row: RecordRow) -> bool:
        return any(self.held.on(row))

    def defers_erasure(self, row: RecordRow, ground: ErasureGround, now: int) -> bool:
        """Whether an erasure on this ground has to wait for the record."""
        if ground == "retention" and (row.subject in self.restricted or self.exclusions.preserves(row)):
            return True
        return self.is_held(row) or (ground == "writer" and self.outlasts_sources(row, now))

    def within_min_keep(self, row: RecordRow, now: int) -> bool:
        """The minimum keep time binds retention and writers, but not an erasure on request."""
        return now < self.term(row).least

    def outlasts_sources(self, row: RecordRow, now: int) -> bool:
        """Whether the record outlasts the expiry of its sources and its writer's change of mind."""
        term, schedule = self.term(row), self.policy.schedule_of(row.scope)
        return now < (term.ends if schedule and schedule.review else term.least)

    def expired(self, row: RecordRow, now: int) -> bool:
        return (
            bool(self.policy.version)
            and self.term(row).ends <= now
            and not self.defers_erasure(row, "retention", now)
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
    held_files: frozenset[tuple[str, str]] = frozenset()
    """For counsel: each subject and scope that may have a held record."""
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
        fitting = [grant for grant in covering if grant.scope in (None, scope)]
        if action == "write":
            return fitting
        # An emergency grant opens what a restriction or an objection has closed.
        closed, bars = subject in self.limits.restricted, self.limits.exclusions.bars
        return [
            grant for grant in fitting if grant.emergency or not (closed or bars(subject, scope, grant.id))
        ]

    def has_grant(self, action: Action, subject: str, scope: str) -> bool:
        return self.is_owner or bool(self.grants_for(action, subject, scope))

    def has_any_grant(self, action: Action) -> bool:
        return self.is_owner or any(any(self._live(action, subject)) for subject in self.grants)

    def subjects(self) -> list[str] | None:
        """The subjects that the read grants name, or None if one covers all."""
        if self.is_owner or any(self._live("read", None)):
            return None
        granted = (subject for subject in self.grants if subject and any(self._live("read", subject)))
        return list(dict.fromkeys((*granted, *(subject for subject, _ in self.held_files))))

    def may_search(self, subject: str, scope: str) -> bool:
        return self.has_grant("read", subject, scope) or (subject, scope) in self.held_files

    def _as_owner(self, row: RecordRow) -> bool:
        """Whether the record is seen as the owner sees it. Counsel sees held records so."""
        return self.is_owner or (bool(self.held_files) and self.limits.is_held(row))

    def _ended(self, row: RecordRow) -> bool:
        withdrawn = row.withdrawn is not None and row.withdrawn < self.at
        if withdrawn and not (self._as_owner(row) and row.erasure in self.limits.held_erasures):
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
            self._orphans[each.id] = not self.limits.outlasts_sources(each, self.now) and any(
                self._orphans[source.id] or self._ended(source) for source in sources
            )
        return self._orphans[row.id]

    def gone(self, row: RecordRow) -> bool:
        """Whether the record, or one that it derives from, has expired or is being erased."""
        if self._ended(row):
            return True
        if not (row.sources and self.limits.cascades):
            return False
        return not (
            self._as_owner(row) and self.limits.defers_erasure(row, "retention", self.now)
        ) and self._orphaned(row)

    def sees(self, row: RecordRow) -> bool:
        first = self.limits.quarantined.first_free.get(row.created, row.created)
        if first >= self.until or row.id in self.left_out:
            return False
        if not self._as_owner(row):
            covering = self.grants_for("read", row.subject, row.scope)
            excluded = row.id in self.limits.exclusions.records
            if not any(grant.emergency or not excluded for grant in covering):
                return False
        return not self.gone(row)

    def sees_version(self, position: int) -> bool:
        """Whether what was logged at this position, such as a version of an admitted record, is seen."""
        return position < self.until and position not in self.limits.quarantined.versions

    def widened(self) -> "Sight":
        """The same moment through the owner's eyes, with what is in quarantine."""
        wider = replace(self.limits, quarantined=Quarantined())
        return replace(self, principal=OWNER, roles=frozenset({"owner"}), grants={}, limits=wider)


_AT, _PRINCIPAL = bindparam("at", type_=Number), bindparam("principal", type_=Text)
_WAITING = Prepared(select(erasures.c.id).where(erasures.c.started >= _AT, erasures.c.requested < _AT))
_UNFINISHED = Prepared(
    select(erasures.c.id, erasures.c.ground, erasures.c.state).where(among(erasures.c.state, "states"))
)
_RESTRICTED = Prepared(with_linked(select(restrictions.c.subject).where(in_force(restrictions, _AT)), _AT))
_ANY_EXCLUSION = Prepared(select(exclusions.c.began).where(in_force(exclusions, _AT)).limit(1))
_ANY_QUARANTINE = Prepared(select(quarantine.c.began).where(in_force(quarantine, _AT)).limit(1))
_GRANTS = Prepared(
    select(*(grants.c[name] for name in GrantRow._fields))
    .where(grants.c.principal == _PRINCIPAL, in_force(grants, _AT))
    .order_by(grants.c.began)
)
_ROLES = Prepared(select(roles.c.role).where(roles.c.principal == _PRINCIPAL, in_force(roles, _AT)))
_FILES = Prepared(select(segments.c.subject, segments.c.scope).where(among(segments.c.subject, "subjects")))


def _load_limits(reading: Reading, at: int) -> Limits:
    connection = reading.connection
    waiting = frozenset(id for (id,) in _WAITING.tuples(connection, at=at))
    unfinished = _UNFINISHED.rows(connection, states=["held", *UNDER_WAY])
    return Limits(
        policy=settings.policy(reading, at),
        restricted=frozenset(subject for (subject,) in _RESTRICTED.tuples(connection, at=at)),
        exclusions=exclusions_at(reading, at) if _ANY_EXCLUSION.tuples(connection, at=at) else Exclusions(),
        held=Held.at(connection, at),
        held_erasures=waiting,
        taken_back=frozenset(each.id for each in unfinished if each.ground == "writer"),
        erasing=bool(waiting) or any(each.state != "held" for each in unfinished),
        quarantined=quarantined_at(connection, at)
        if _ANY_QUARANTINE.tuples(connection, at=at)
        else Quarantined(),
    )


def _with_dates(reading: Reading, loaded: Limits, at: int) -> Limits:
    if not loaded.policy.has_schedules:
        return loaded
    return replace(loaded, timetable=Timetable(reading, loaded.policy, at))


def limits(reading: Reading) -> Limits:
    return _with_dates(reading, reading.cached("limits", lambda: _load_limits(reading, END)), END)


Access = tuple[frozenset[str], dict[str | None, tuple[GrantRow, ...]]]


def _load_access(reading: Reading, principal: str, at: int) -> Access:
    if principal == OWNER:
        return frozenset({"owner"}), {}
    by_subject: dict[str | None, tuple[GrantRow, ...]] = {}
    for row in _GRANTS.rows(reading.connection, principal=principal, at=at):
        grant = GrantRow._make(row)._replace(
            read=bool(row.read), write=bool(row.write), emergency=bool(row.emergency)
        )
        by_subject[row.subject] = (*by_subject.get(row.subject, ()), grant)
    assigned = _ROLES.tuples(reading.connection, principal=principal, at=at)
    return frozenset(role for (role,) in assigned), by_subject


def _sight(reading: Reading, handle: str, access: Access, under: Limits, now: int) -> Sight:
    connection, files = reading.connection, set()
    if "counsel" in access[0] and (subjects := list(under.held.by_subject)):
        others = (*linked_to(connection, subjects), *by_ids(connection, under.held.named).values())
        files = {(subject, scope) for subject, scope in _FILES.tuples(connection, subjects=subjects)}
        files.update((row.subject, row.scope) for row in others)
    return Sight(handle, *access, under, now, partial(by_ids, connection), held_files=frozenset(files))


def sight_of(reading: Reading, principal: str) -> Sight:
    """The sight, now, of the principal with this name."""
    handle = names.handle(reading, "principal", principal)
    access = reading.cached(("access", handle), lambda: _load_access(reading, handle, END))
    return _sight(reading, handle, access, limits(reading), reading.now)


def sight_at(reading: Reading, handle: str, position: int, time: int) -> Sight:
    """The sight that a principal had when the event at `position` was logged."""
    under = _with_dates(reading, _load_limits(reading, position), position)
    sight = _sight(reading, handle, _load_access(reading, handle, position), under, time)
    return replace(sight, at=position, until=position)


ROLES_NEEDED: ContextVar[tuple[Role, ...]] = ContextVar("attestmem_roles_needed", default=())
"""Those that the running operation declares. It is empty where grants alone decide."""


def acting(writing: Writing, principal: str, *roles_needed: Role) -> Sight:
    """The sight of a principal whose act is about to be logged, which gives it a handle if it has none.

    The running operation's roles are checked again, under the append lock, as one may just have been removed.
    """
    names.principal(writing, principal)
    sight = sight_of(writing, principal)
    if needed := roles_needed or ROLES_NEEDED.get():
        sight.require(*needed)
    return sight
