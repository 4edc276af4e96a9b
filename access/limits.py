"""What stands over every record at one moment: holds, restrictions, objections and its keep time.

A legal hold beats an erasure, which beats a restriction, which beats retention. `graph.py` says what a
person, a mention and derivation are, and `schedules/timetable.py` when a record under a schedule ends.

- A record is *held* if a hold names it, or if it is about or mentions a person with a hold on everything or
  on the record's scope. A hold does not follow derivation.
- An objection or a restriction *closes* the records about its person: all of them, those of its scope, or
  those that it names. With a purpose it also *bars* all of them from the grants with that purpose. Neither
  follows mentions. A restriction, unlike an objection, also closes or bars what derives from those records.
- A record is *preserved* if it is held, or closed by a restriction. It has *expired* if it has ended and is
  not preserved. With no schedule, it ends `max_age` after its logging, and its minimum is `min_keep` after
  that.
- A record *outlasts its sources* while it is inside its minimum, or needs an approval and has not ended.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from attestmem.access.exclusions import Exclusion, Exclusions
from attestmem.access.graph import Graph
from attestmem.access.held import Held
from attestmem.access.schedules.deadline import NEVER
from attestmem.access.schedules.timetable import KeepTime, Timetable
from attestmem.ledger.clock import SECOND
from attestmem.ledger.events.erasure import ErasureGround
from attestmem.ledger.events.settings import RetentionPolicySet
from attestmem.projections.tables.quarantine import Quarantined
from attestmem.projections.tables.record_tables import RecordRow

Stop = tuple[Exclusion, bool]
"""An exclusion that reaches a record, and whether it closes it or only bars it from one purpose."""


@dataclass(frozen=True)
class Limits:
    """It looks things up through one reading, and lasts as long as that. It changes nothing."""

    policy: RetentionPolicySet
    restricted: Mapping[str, Sequence[Exclusion]]
    """The restrictions of whole persons, under every subject of each."""
    held: Held
    held_erasures: frozenset[str]
    taken_back: frozenset[str]
    """The unfinished erasures by which writers take back their own records, and nothing derived."""
    erasing: bool
    quarantined: Quarantined
    exclusions: Exclusions
    graph: Graph = field(compare=False)
    timetable: Timetable | None = field(compare=False)
    """Set where the policy has schedules."""
    _inherited: dict[str, frozenset[Stop]] = field(default_factory=dict, init=False, compare=False)

    @property
    def on_hold(self) -> frozenset[str]:
        """Every subject of each person whose records are all held."""
        return self.held.whole

    @property
    def cascades(self) -> bool:
        """Whether a stored record can have a source that has expired or is being erased."""
        return self.erasing or self.policy.version > 0

    @property
    def restricting(self) -> bool:
        return bool(self.restricted) or self.exclusions.restricting

    def exclusions_of(self, subject: str) -> list[Exclusion]:
        """All the objections and restrictions of the subject's person."""
        return [
            *(self.restricted.get(subject, ()) if self.restricted else ()),
            *self.exclusions.of(subject),
        ]

    def naming(self, row: RecordRow) -> Sequence[Exclusion]:
        return self.exclusions.by_record.get(row.subject, {}).get(row.id, ())

    def _own(self, row: RecordRow) -> set[Stop]:
        theirs = ((each, each.closes(row)) for each in self.exclusions_of(row.subject))
        reaching = {(each, closes) for each, closes in theirs if closes or each.purpose}
        return reaching | {(each, True) for each in self.naming(row)}

    def inherited(self, row: RecordRow) -> frozenset[Stop]:
        """The restrictions that reach the record through what it derives from."""
        if not (row.sources and self.restricting):
            return frozenset()
        for each, sources in self.graph.ancestry(row, self._inherited):
            stops = (stop for source in sources for stop in (*self._own(source), *self._inherited[source.id]))
            self._inherited[each.id] = frozenset(stop for stop in stops if not stop[0].objection)
        return self._inherited[row.id]

    def stops(self, row: RecordRow) -> set[Stop]:
        return self._own(row) | self.inherited(row)

    def barring(self, row: RecordRow, grant: str | None) -> set[Exclusion]:
        """The exclusions that keep the record from an ordinary grant. None stands for one with no purpose."""
        purpose = grant and self.exclusions.purpose_of(grant)
        return {each for each, closes in self.stops(row) if closes or each.purpose == purpose}

    def is_held(self, row: RecordRow) -> bool:
        return any(self.held.on(row))

    def is_restricted(self, row: RecordRow) -> bool:
        return self.restricting and any(closes and not each.objection for each, closes in self.stops(row))

    def max_age(self, scope: str) -> int | None:
        return self.policy.scope_max_age.get(scope, self.policy.max_age)

    def term(self, row: RecordRow) -> KeepTime:
        """When the record is to go, were nothing to keep it."""
        if self.timetable and (scheduled := self.timetable.term(row)):
            return scheduled
        age, least = self.max_age(row.scope), self.policy.scope_min_keep.get(row.scope, self.policy.min_keep)
        due = NEVER if age is None else row.created_at + age * SECOND
        return KeepTime(due, due, least and row.created_at + least * SECOND)

    def defers_erasure(self, row: RecordRow, ground: ErasureGround, now: int) -> bool:
        """Whether an erasure on this ground has to wait for the record."""
        if ground == "retention" and self.is_restricted(row):
            return True
        return self.is_held(row) or (ground == "writer" and self.outlasts_sources(row, now))

    def within_min_keep(self, row: RecordRow, now: int) -> bool:
        return now < self.term(row).least

    def outlasts_sources(self, row: RecordRow, now: int) -> bool:
        """Whether the record outlasts the expiry of its sources and its writer's change of mind."""
        term = self.term(row)
        return now < (term.ends if term.review else term.least)

    def expired(self, row: RecordRow, now: int) -> bool:
        return (
            bool(self.policy.version)
            and self.term(row).ends <= now
            and not self.defers_erasure(row, "retention", now)
        )
