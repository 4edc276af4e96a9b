"""What an act reaches: a pure function of the state. A preview shows its value, and the act applies it.

`access/graph.py` and `access/limits.py` define the words. Records whose erasure is under way are passed over.

**An ask** (`Ask`) reaches, by its ground:

- `request`: the records that it names, those about the person (in its scope, if it has one), and all that
  derive from these. Then those that mention the person (in that scope), and what derives from them. In this
  second step another person's record inside its minimum keep time is *spared*, and nothing is reached through
  it: it stays as it is until an officer approves.
- `retention`: the records that it names, and what derives from them by way of records that do not outlast
  their sources.
- `writer`: only the records that it names.

Each is *erased* at once, unless it must wait: if it is held; for `retention`, if it is preserved; for
`writer`, also while it outlasts its sources. One that must wait is withdrawn, and is called *held* here. An
ask for a whole person also takes their names. With a hold on everything of theirs, all its records wait and
so do the names. With any other hold on them, the names wait if a record does.

**A revisit** (`Revisit`) decides each waiting erasure again, oldest first, as the same ask in today's state:

- One for a person goes by today's links and mentions, over the records that existed when it was asked for or
  that it has withdrawn. One for records names those that it has withdrawn. One by retention names those of
  them that have still ended. Each also names a withdrawn record whose source has been erased on request, and
  one by retention also one whose source has expired, unless the record outlasts its sources.
- It *still waits* if its names do, or if it has no names to take and a record is held. Then it erases only
  what was withdrawn already and what derives from that. Otherwise it runs. The names stay if records would
  remain that an ask for the person would reach now.
- A withdrawn record that no waiting erasure reaches any more is *reinstated*. But if it has ended and is
  preserved, it waits for an erasure by retention instead, since a hold gives agents nothing back.
- A revisit that does not `destroy` erases nothing: it only withdraws and reinstates.

**A sweep** (`Expire`) is a revisit, and then an ask by retention that names every expired record which is not
withdrawn.

From a restore until its confirmation, nothing is erased on the ground `retention`, and a sweep withdraws
nothing. What a waiting one would erase is reinstated, and so is hidden only for as long as it is expired,
unless its source is gone. An erasure that has withdrawn a lost record still waits. A minimum that counts from
`last_record` has not passed: such a record is spared unless it is withdrawn, and waits if its writer asks.
"""

from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, field, replace

from attestmem.ledger.events.erasure import ErasureGround
from attestmem.ledger.log import END
from attestmem.projections.tables.record_tables import RecordRow
from attestmem.retention.erasure.state import State, Waiting

Rows = Sequence[RecordRow]


@dataclass(frozen=True)
class Ask:
    """`subjects` are a person's handles, the one that was asked about first, and `names` those to take."""

    ground: ErasureGround = "request"
    records: Rows = ()
    subjects: Sequence[str] = ()
    scope: str | None = None
    names: Sequence[str] = ()
    before: int = END
    waiting: str | None = None
    """The id of the erasure, if this one has waited."""

    @classmethod
    def for_person(cls, state: State, subject: str, scope: str | None = None) -> "Ask":
        subjects = state.limits.graph.person(subject)
        return cls(subjects=subjects, scope=scope, names=() if scope else state.names(subjects))


@dataclass(frozen=True)
class Revisit:
    destroy: bool


@dataclass(frozen=True)
class Expire:
    pass


@dataclass(frozen=True)
class Part:
    """What one erasure does."""

    ask: Ask
    erased: Rows = ()
    held: Rows = ()
    spared: Rows = ()
    names_wait: bool = False
    still_waits: bool = False
    names_stay: bool = False


@dataclass(frozen=True)
class Reach:
    parts: Sequence[Part] = ()
    reinstated: Rows = ()
    set_aside: Rows = ()
    """Those that would be reinstated, had they not ended while something preserves them."""
    postponed: Rows = ()
    """Those that retention would erase, but for a restore that is not confirmed."""
    unapproved: Rows = ()
    """For a sweep: those that are due, and wait for an officer."""
    overdue: Set[str] = field(default_factory=set)
    """For a sweep: the ids of those that would have gone, were they not preserved."""

    @property
    def erased(self) -> list[RecordRow]:
        return _once(row for part in self.parts for row in part.erased)

    @property
    def held(self) -> list[RecordRow]:
        return _once(row for part in self.parts for row in part.held)

    @property
    def spared(self) -> list[RecordRow]:
        return _once(row for part in self.parts for row in part.spared)

    def holders(self) -> dict[str, str | None]:
        """By id, the erasure that each held record is to wait under. None stands for a new one.

        A record stays under its erasure if that still reaches it, and else goes to the first that does.
        """
        found: dict[str, str | None] = {}
        for part in self.parts:
            waiting = part.ask.waiting
            found.update(
                (row.id, waiting) for row in part.held if row.id not in found or row.erasure == waiting
            )
        return found


def _once(rows: Iterable[RecordRow]) -> list[RecordRow]:
    return sorted({row.id: row for row in rows}.values())


def _ids(rows: Iterable[RecordRow]) -> set[str]:
    return {row.id for row in rows}


def _reached(state: State, ask: Ask) -> tuple[Rows, Rows]:
    """The records that it reaches, and those that it spares."""
    limits, graph = state.limits, state.limits.graph
    if ask.ground == "writer":
        return sorted(ask.records), ()
    if ask.ground == "retention":
        return graph.with_derived(ask.records, lambda row: not limits.outlasts_sources(row, state.now)), ()

    def asked_for(row: RecordRow) -> bool:
        existed = row.created < ask.before or row.erasure == ask.waiting
        return existed and ask.scope in (None, row.scope)

    certain = set(graph.with_derived([*ask.records, *filter(asked_for, graph.about(ask.subjects))]))
    spared: set[RecordRow] = set()

    def goes(row: RecordRow) -> bool:
        anothers = row not in certain and row.subject not in ask.subjects
        if anothers and (
            limits.within_min_keep(row, state.now) or (row.erasure is None and state.minimum_unknown(row))
        ):
            spared.add(row)
        return row not in spared

    mentioning = filter(asked_for, graph.mentioning(ask.subjects))
    return sorted(certain.union(graph.with_derived(filter(goes, mentioning), goes))), sorted(spared)


def _ask(state: State, ask: Ask, gone: Set[str] = frozenset()) -> Part:
    """`gone` has the ids of the records that earlier parts of the same act erase."""
    limits, (reached, spared) = state.limits, _reached(state, ask)
    rows = [
        row
        for row in reached
        if row.id not in gone and (row.erasure is None or row.erasure in limits.held_erasures)
    ]
    spared = [row for row in spared if row.id not in gone and row.erasure in (None, ask.waiting)]
    if not limits.on_hold.isdisjoint(ask.names):
        return Part(ask, (), rows, spared, names_wait=True)
    held = {row for row in rows if limits.defers_erasure(row, ask.ground, state.now)}
    held.update(filter(state.minimum_unknown, rows) if ask.ground == "writer" else ())
    names_wait = bool(held) and not limits.held.by_subject.keys().isdisjoint(ask.names)
    return Part(ask, [row for row in rows if row not in held], sorted(held), spared, names_wait)


def _asked_again(state: State, erasure: Waiting, names_gone: Set[str]) -> Ask:
    limits, lost = state.limits, state.lost_sources(erasure.rows)

    def named(row: RecordRow) -> bool:
        if (row.id, "request") in lost:
            return True
        if erasure.ground != "retention":
            return erasure.about is None
        orphaned = (row.id, "retention") in lost and not limits.outlasts_sources(row, state.now)
        return orphaned or limits.term(row).ends <= state.now

    subjects = limits.graph.person(erasure.about) if erasure.about else []
    names = [each for each in state.names(subjects) if each not in names_gone] if erasure.names else []
    records = list(filter(named, erasure.rows))
    return Ask(erasure.ground, records, subjects, erasure.scope, names, erasure.asked, erasure.id)


def _revisit(state: State, *, destroy: bool) -> Reach:
    waiting, parts, postponed = state.waiting(), list[Part](), list[RecordRow]()
    gone, names_gone = set[str](), set[str]()
    for erasure in waiting:
        ask = _asked_again(state, erasure, names_gone)
        part = _ask(state, ask, gone)
        withdrawn = [row for row in part.erased if row.erasure]
        if paused := ask.ground == "retention" and state.awaits_restore:
            orphans = {id for id, _ in state.lost_sources(withdrawn)}
            withdrawn = [row for row in withdrawn if row.id in orphans]
            postponed += withdrawn
        if paused or not destroy:
            part = replace(part, erased=(), held=sorted([*part.held, *withdrawn]), still_waits=True)
        elif part.names_wait or (part.held and not ask.names) or (erasure.lost and state.awaits_restore):
            free = set(part.erased).__contains__
            part = replace(part, erased=state.limits.graph.with_derived(withdrawn, free), still_waits=True)
        elif ask.names:
            today = _ask(state, replace(ask, before=END), gone | _ids([*part.erased, *part.held]))
            part = replace(part, names_stay=bool(today.erased or today.held))
            names_gone.update(() if part.names_stay else ask.names)
        gone |= _ids(part.erased)
        parts.append(part)
    kept = gone | _ids(row for part in parts for row in part.held)
    let_go, limits = (
        sorted(row for erasure in waiting for row in erasure.rows if row.id not in kept),
        state.limits,
    )
    ended = {
        row
        for row in let_go
        if limits.term(row).ends <= state.now and limits.defers_erasure(row, "retention", state.now)
    }
    return Reach(_without(parts, gone), [row for row in let_go if row not in ended], sorted(ended), postponed)


def _without(parts: Sequence[Part], gone: Set[str]) -> list[Part]:
    """What one erasure must wait for, a later one may be free to take."""
    return [
        replace(
            part,
            held=[row for row in part.held if row.id not in gone],
            spared=[row for row in part.spared if row.id not in gone],
        )
        for part in parts
    ]


def _expire(state: State) -> Reach:
    limits, now, revisit = state.limits, state.now, _revisit(state, destroy=True)
    back, taken = _ids(revisit.reinstated), _ids([*revisit.erased, *revisit.held, *revisit.set_aside])

    def free(row: RecordRow) -> bool:
        return row.id not in taken and (row.erasure is None or row.id in back)

    due = [row for row in state.perhaps_due() if free(row) and limits.term(row).due <= now]
    part = _ask(
        state, Ask("retention", [row for row in due if limits.expired(row, now)]), _ids(revisit.erased)
    )
    preserved = _ids(row for row in due if limits.defers_erasure(row, "retention", now))
    set_aside = (
        row for each in (*revisit.parts, part) if each.ask.ground == "retention" for row in each.held
    )
    going = _ids(part.erased)
    unapproved = [row for row in due if row.id not in preserved and row.id not in going]
    found = replace(
        revisit,
        unapproved=unapproved,
        overdue=(preserved | _ids([*set_aside, *revisit.set_aside])) - _ids(revisit.postponed),
    )
    if state.awaits_restore:
        return replace(found, postponed=_once([*revisit.postponed, *part.erased]))
    part = replace(part, held=[row._replace(erasure=None) for row in part.held if free(row)])
    return replace(found, parts=[*_without(revisit.parts, going), part]) if part.erased else found


def reach(state: State, act: Ask | Revisit | Expire) -> Reach:
    match act:
        case Ask():
            return Reach([_ask(state, act)])
        case Revisit():
            return _revisit(state, destroy=act.destroy)
        case Expire():
            return _expire(state)
