"""The state as it would be once a sweep or a revisit had run, to preview what follows. Nothing is written."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace

from attestmem.access.graph import Graph
from attestmem.access.schedules.timetable import Timetable
from attestmem.ledger.log import END
from attestmem.ledger.sealing import new_id
from attestmem.projections.tables.record_tables import RecordRow
from attestmem.retention.erasure.reach import Reach
from attestmem.retention.erasure.state import State, Waiting


class _Graph(Graph):
    def __init__(self, state: State, gone: Set[str], moved: Mapping[str, str | None]) -> None:
        super().__init__(state.reading.connection)
        self._before, self._gone, self._moved = state.limits.graph, gone, moved

    def stored(self, rows: Iterable[RecordRow]) -> list[RecordRow]:
        left = (row for row in self._before.stored(rows) if row.id not in self._gone)
        return [row._replace(erasure=self._moved.get(row.id, row.erasure)) for row in left]


@dataclass(frozen=True)
class _Supposed(State):
    gone: Set[str] = frozenset()
    still_waiting: Sequence[Waiting] = ()
    orphaned: Set[tuple[str, str]] = frozenset()

    def waiting(self) -> list[Waiting]:
        return list(self.still_waiting)

    def lost_sources(self, rows: Sequence[RecordRow]) -> set[tuple[str, str]]:
        ids = {row.id for row in rows}
        return super().lost_sources(rows) | {each for each in self.orphaned if each[0] in ids}


def after(state: State, sweep: Reach) -> State:
    """`state` may be a supposed one itself."""
    earlier = state if isinstance(state, _Supposed) else _Supposed(state.reading, state.limits, state.now)
    before, gone, unlogged = state.waiting(), earlier.gone | {row.id for row in sweep.erased}, new_id()
    moved = dict.fromkeys((row.id for row in sweep.reinstated), None) | sweep.holders()
    moved |= {row.id: None for row in sweep.set_aside}
    new = {row.id for row in (*sweep.held, *sweep.set_aside) if moved[row.id] is None}
    graph = _Graph(state, gone, moved | dict.fromkeys(new, unlogged))
    rows = sorted(graph.rows([row.id for row in (*sweep.held, *sweep.set_aside)]).values())
    ran = {part.ask.waiting for part in sweep.parts if not part.still_waits}
    # What an erasure that has run must still wait for, it waits for after the others, and without names.
    order = [
        *(each for each in before if each.id not in ran),
        *(each._replace(names=[]) for each in before if each.id in ran),
        Waiting(unlogged, "retention", None, None, END, [], [], []),
    ]
    waiting = [each._replace(rows=[row for row in rows if row.erasure == each.id]) for each in order]
    grounds = {row.id: part.ask.ground for part in sweep.parts for row in part.erased}
    orphaned = {(row.id, grounds[id]) for row in rows for id in row.sources.split() if id in grounds}
    limits = replace(
        state.limits,
        graph=graph,
        timetable=Timetable(state.reading, state.limits.policy, erased=gone),
        held_erasures=state.limits.held_erasures | {unlogged},
    )
    return _Supposed(
        state.reading,
        limits,
        state.now,
        state.everywhere,
        gone,
        still_waiting=[each for each in waiting if each.rows or each.id not in {*ran, unlogged}],
        orphaned=earlier.orphaned | {each for each in orphaned if each[1] != "writer"},
    )
