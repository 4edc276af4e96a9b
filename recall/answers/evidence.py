"""The evidence of some reads, as the caller may see it now. What it may no longer see has no say at all."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from attestmem.access.lineage import Lineage
from attestmem.access.sight import Sight
from attestmem.ledger.events.reads import RecallAnswered, RecordsRead
from attestmem.ledger.log import END, Entry
from attestmem.ledger.storage.database import AnyRow
from attestmem.models.passages import key_words
from attestmem.models.wording import questions_in
from attestmem.projections import content
from attestmem.projections.index.points import locate, point_ids
from attestmem.projections.session import Reading
from attestmem.projections.store import Store
from attestmem.projections.tables.record_tables import RecordRow
from attestmem.recall import trust as trusting
from attestmem.recall.answers.sources import Source, State
from attestmem.recall.corpus import Passage, VisibleCorpus
from attestmem.recall.freshness import staleness
from attestmem.recall.rules import rules_in_force
from attestmem.records.people.register import names_for

# How many former values of one record are looked at.
_MOST_FORMER = 5
_RANK: tuple[State, ...] = ("current", "past", "outdated", "newer")


class Given(NamedTuple):
    """A version that the read at position `at` gave as evidence. With no version, it was found outdated."""

    record: str
    version: int | None
    at: int = END


def given_by(read: Entry[RecallAnswered | RecordsRead]) -> list[Given]:
    """An abstention gives nothing, and a lead is no evidence."""
    event = read.event
    if event.outcome != "found":
        return []
    given = [Given(e.record, e.version, read.position) for e in event.disclosed if e.role != "lead"]
    return given + [Given(each, None) for each in getattr(event, "outdated", ())]


@dataclass
class Held:
    """A version of a record, and how it stands."""

    row: RecordRow
    version: AnyRow
    state: State
    replaced_by: list[str] = field(default_factory=list)


class Gathering:
    def __init__(
        self, store: Store, reading: Reading, sight: Sight, given: Iterable[Given], min_trust: float
    ) -> None:
        given = list(given)
        self._reading = reading
        rows = Lineage(reading, sight).rows([each.record for each in given])
        subjects = sorted({each.subject for each in rows.values()})
        self.held: dict[int, Held] = {}
        """By the version's position."""
        self.whole = all(each.record in rows for each in given)
        """Whether the caller still sees all that it was given."""
        if not rows:
            return
        self._corpus = VisibleCorpus(reading, store.index, sight, subjects)
        self._lineage = lineage = self._corpus.lineage
        trust, rules = trusting.Trust(lineage), rules_in_force(reading)
        trust.load(list(rows))
        latest = {each.id: each for each in lineage.records(list(rows.values()))}
        for each in given:
            if (record := latest.get(each.record)) is None:
                continue
            row = rows[each.record]
            # A brief marks such a record as doubted, and recall would not give it.
            if trusting.value(trust.basis(row, record, ())) < min_trust:
                continue
            if each.version is None:
                self._hold(row, lineage.latest_version(row), "outdated")
            else:
                self._place(row, each, bool(staleness(row, record, lineage, trust, rules, sight.now)))
                for former in lineage.rows(record.replaces).values():
                    self._hold(former, lineage.latest_version(former), "outdated", row.id)

    def _place(self, row: RecordRow, given: Given, stale: bool) -> None:
        lineage = self._lineage
        versions = lineage.versions([row])[0]
        if (own := next((each for each in versions if each.version == given.version), None)) is None:
            return
        successor = lineage.row(lineage.successor(row) or row.id) or row
        newest = lineage.latest_version(successor)
        if newest.position == own.position:
            self._hold(row, own, "outdated" if stale else "current")
        else:
            self._hold(row, own, "past" if newest.position < given.at else "outdated", successor.id)
            self._hold(successor, newest, "newer")
        earlier = [
            each for each in lineage.own_values(row) if (each.turn, each.created) < (row.turn, row.created)
        ]
        former = [(each, lineage.latest_version(each)) for each in earlier[-_MOST_FORMER:]]
        former += [(row, each) for each in versions if each.position < own.position]
        for each, version in former[-_MOST_FORMER:]:
            self._hold(each, version, "outdated", row.id)

    def _hold(self, row: RecordRow, version: AnyRow, state: State, *replaced_by: str) -> None:
        held = self.held.setdefault(version.position, Held(row, version, state))
        held.state = min(held.state, state, key=_RANK.index)
        held.replaced_by += replaced_by

    def sources(self) -> Iterator[Source]:
        if not self.held:
            return
        corpus, held = self._corpus, self.held
        ids = [point for at, each in held.items() for point in point_ids(at, each.version.passages)]
        vectors = content.vectors(self._reading, [each.version.vectors for each in held.values()])
        before = {point: each.before[0] for point, each in corpus.neighbours(ids).items() if each.before}
        passages = corpus.passages([*ids, *before.values()])
        written = self._lineage.contents(list(held))
        called = names_for(self._reading, corpus.sight, sorted({each.row.subject for each in held.values()}))
        for point in ids:
            position, number = locate(point)
            own, previous = held[position], passages.get(before.get(point, -1))
            if point not in passages or own.version.vectors not in vectors:
                continue
            for piece in passages[point].pieces:
                yield Source(
                    record=piece.record,
                    text=piece.text,
                    vector=vectors[own.version.vectors].rows[number],
                    order=piece.age,
                    day=None if piece.is_quoted else piece.age[0].date(),
                    subject=own.row.subject,
                    labels=(piece.subject, *called.get(own.row.subject, ())),
                    speaker=piece.speaker,
                    key=piece.key and key_words(piece.key),
                    heading=piece.heading,
                    previous=_leaned_on(piece, previous),
                    origin=written[position].source,
                    state=own.state,
                    replaced_by=tuple(own.replaced_by),
                )


def _leaned_on(passage: Passage, previous: Passage | None) -> str | None:
    """The turn before. Of one from another day, only a question can still be what this one is about."""
    if previous is None or passage.is_quoted:
        return None
    text = previous.pieces[0].text
    return text if previous.age[0].date() == passage.age[0].date() else questions_in(text)
