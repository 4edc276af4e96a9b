"""Who may see a record. Every read path asks `Sight.sees`, and nothing else.

`limits.py` says what is held, closed, barred, preserved and expired. The owner is *privileged* for every
record, and counsel for those that are held. A principal sees a record if all of these hold:

1. The record has a version outside quarantine. It is shown as the latest of those.
2. The principal is privileged for it, or has an unexpired grant to read its subject and scope. Links play no
   part in that. The grant is an emergency's, or else the record is neither closed nor barred from it.
3. It has not *ended*. A record has ended if it has expired, or if an erasure has withdrawn it; but for the
   privileged, one that is withdrawn by an erasure that still waits has not ended for that reason.
4. It is not *orphaned*, unless the principal is privileged for it and it is preserved. A record is orphaned
   if it does not outlast its sources, and one of them is orphaned or has ended. A source that its writer took
   back orphans nothing.

A confined call has no role, and its principal's grants count only for the subjects that it is confined to.

Nothing here changes the store, and the answer depends only on the sight's fields and the record.
"""

from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from sqlalchemy import Text, bindparam, select

from attestmem.access.exclusions import Standing, restricted_at
from attestmem.access.graph import Graph
from attestmem.access.held import Held
from attestmem.access.limits import Limits
from attestmem.access.schedules.timetable import Timetable
from attestmem.ledger.errors import Denied
from attestmem.ledger.events import EVENT_TYPES
from attestmem.ledger.events.access import Action, Role
from attestmem.ledger.events.log import OWNER
from attestmem.ledger.log import END
from attestmem.ledger.storage.prepared import Prepared, among
from attestmem.ledger.storage.schema import Number, events
from attestmem.projections import settings
from attestmem.projections.calls import confinement
from attestmem.projections.session import Reading, Writing
from attestmem.projections.tables import names
from attestmem.projections.tables.access import grants, in_force, roles
from attestmem.projections.tables.erasures import UNDER_WAY, erasures
from attestmem.projections.tables.quarantine import Quarantined, quarantined_at
from attestmem.projections.tables.record_tables import RecordRow, segments
from attestmem.projections.tables.records import by_ids, linked_to


class GrantRow(NamedTuple):
    id: str
    subject: str | None
    scope: str | None
    read: bool
    write: bool
    expires_at: int | None
    emergency: bool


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

    def granted(self, action: Action) -> set[str]:
        """The subjects that a grant for the action names one by one."""
        return {subject for subject in self.grants if subject and any(self._live(action, subject))}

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
        for each, sources in self.limits.graph.ancestry(row, self._orphans):
            self._orphans[each.id] = not self.limits.outlasts_sources(each, self.now) and any(
                self._orphans[source.id] or self._ended(source)
                for source in sources
                if source.erasure not in self.limits.taken_back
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

    def grants_opening(self, row: RecordRow) -> list[GrantRow]:
        covering, limits = self.grants_for("read", row.subject, row.scope), self.limits
        # That went by subject and scope. What remains is said of single records.
        if covering and (limits.naming(row) or limits.inherited(row)):
            return [grant for grant in covering if grant.emergency or not limits.barring(row, grant.id)]
        return covering

    def sees(self, row: RecordRow) -> bool:
        first = self.limits.quarantined.first_free.get(row.created, row.created)
        if first >= self.until or row.id in self.left_out:
            return False
        return bool(self._as_owner(row) or self.grants_opening(row)) and not self.gone(row)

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

_LOGGED_SINCE = Prepared(
    select(events.c.position).where(events.c.position >= _AT, among(events.c.type, "types")).limit(1)
)
_GRANTS = Prepared(
    select(*(grants.c[name] for name in GrantRow._fields))
    .where(grants.c.principal == _PRINCIPAL, in_force(grants, _AT))
    .order_by(grants.c.began)
)
_ROLES = Prepared(select(roles.c.role).where(roles.c.principal == _PRINCIPAL, in_force(roles, _AT)))
_FILES = Prepared(select(segments.c.subject, segments.c.scope).where(among(segments.c.subject, "subjects")))


def _load_limits(reading: Reading, at: int) -> tuple[dict[str, Any], Standing]:
    """What of the limits can outlast a reading, because only a governing event changes it."""
    connection = reading.connection
    waiting = frozenset(id for (id,) in _WAITING.tuples(connection, at=at))
    unfinished = _UNFINISHED.rows(connection, states=["held", *UNDER_WAY])
    lasting = {
        "policy": settings.policy(reading, at),
        "restricted": restricted_at(connection, at),
        "held": Held.at(connection, at),
        "held_erasures": waiting,
        "taken_back": frozenset(each.id for each in unfinished if each.ground == "writer"),
        "erasing": bool(waiting) or any(each.state != "held" for each in unfinished),
        "quarantined": quarantined_at(reading, at),
    }
    return lasting, Standing(reading, at)


def _governed_since(reading: Reading, position: int) -> bool:
    kinds = [name for name, kind in EVENT_TYPES.items() if kind.governs]
    return bool(_LOGGED_SINCE.tuples(reading.connection, at=position, types=kinds))


def limits(reading: Reading, at: int = END) -> Limits:
    """Those in force just before the event at a position; by default, now."""
    if at == END or not _governed_since(reading, at):
        lasting, standing = reading.cached("limits", lambda: _load_limits(reading, END))
    else:
        lasting, standing = _load_limits(reading, at)
    graph, policy = Graph(reading.connection, at), lasting["policy"]
    timetable = Timetable(reading, policy, at) if policy.has_schedules else None
    return Limits(
        **lasting, exclusions=standing.through(reading, graph, at), graph=graph, timetable=timetable
    )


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


# What is left of an owner's rights without the role: those of an agent with a grant on everything.
_AS_AGENT = GrantRow(OWNER, None, None, read=True, write=True, expires_at=None, emergency=False)


def _confined(access: Access, subjects: Mapping[str, bool] | None) -> Access:
    """`subjects` says of each whether it may be written."""
    if subjects is None:
        return access
    held, given = access
    on_all = (_AS_AGENT,) if "owner" in held else given.get(None, ())
    return frozenset(), {
        subject: tuple(each._replace(write=each.write and may) for each in (*given.get(subject, ()), *on_all))
        for subject, may in subjects.items()
    }


def _sight(reading: Reading, handle: str, access: Access, under: Limits, now: int) -> Sight:
    connection, files = reading.connection, set()
    if "counsel" in access[0] and (subjects := list(under.held.by_subject)):
        others = (*linked_to(connection, subjects), *by_ids(connection, under.held.named).values())
        files = {(subject, scope) for subject, scope in _FILES.tuples(connection, subjects=subjects)}
        files.update((row.subject, row.scope) for row in others)
    return Sight(handle, *access, under, now, held_files=frozenset(files))


def sight_of(reading: Reading, principal: str) -> Sight:
    """The sight, now, of the principal with this name."""
    handle = names.handle(reading, "principal", principal)
    access = reading.cached(("access", handle), lambda: _load_access(reading, handle, END))
    access = _confined(access, confinement.current(reading))
    return _sight(reading, handle, access, limits(reading), reading.now)


def sight_at(reading: Reading, handle: str, position: int, time: int) -> Sight:
    """The sight that a principal had when the event at `position` was logged."""
    subjects = confinement.logged(reading.ledger.entry(reading.connection, position))
    access = _confined(_load_access(reading, handle, position), subjects)
    sight = _sight(reading, handle, access, limits(reading, position), time)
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
