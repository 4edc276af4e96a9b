"""Reads what a verdict needs to know of the judged candidates: their records, trust and freshness."""

from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile

from attestmem.access.lineage import Record
from attestmem.inputs.normal_forms import normalize
from attestmem.models.heads import Need, Relation
from attestmem.projections.tables.record_tables import RecordRow
from attestmem.recall import trust as trusting
from attestmem.recall.corpus import Passage, VisibleCorpus
from attestmem.recall.freshness import Staleness, staleness
from attestmem.recall.gate.gate import Judged
from attestmem.recall.gate.relate import RelatedPart
from attestmem.recall.gate.text.dates import is_relative
from attestmem.recall.gate.text.tokens import Text
from attestmem.recall.results import Evidence
from attestmem.recall.rules import FactRules

# A record that is this likely to belong to a list is too likely for the list to be called whole without it.
_MAY_QUALIFY = 0.05


@dataclass(frozen=True, slots=True)
class Weighed:
    """`age` sorts the newest last. One that `repeats` other evidence is not missed if a limit cuts it off."""

    row: RecordRow
    evidence: Evidence
    stale: Staleness | None
    age: tuple[datetime, int]
    repeats: bool = False


@dataclass(frozen=True, slots=True)
class WeighedLink:
    kind: Relation
    later: Weighed
    earlier: Weighed
    sure: bool


@dataclass(frozen=True, slots=True)
class WeighedPart:
    """For each fact that a candidate speaks of, best first, `facts` has the value from each source.

    `at` is the past day that is asked about. A list is `doubtful` if a record that it lacks may qualify.
    """

    question: str
    wants_newest: bool
    facts: list[list[Weighed]]
    links: list[WeighedLink]
    needs: frozenset[Need]
    at: datetime | None
    doubtful: bool
    by_time_alone: bool

    @property
    def wants_past(self) -> bool:
        return "past" in self.needs


def claim(record: Record) -> str:
    """What two records must share to agree. Signs and other punctuation count: "A+" is not "A-"."""
    return " ".join(normalize("NFKC", record.text).casefold().split()).rstrip(".。")


def weigh(
    related: RelatedPart, corpus: VisibleCorpus, rules: FactRules, threshold: float, fewest: int
) -> WeighedPart:
    """Weighs every fact that clears the threshold, at least the best `fewest`, and each linked record."""
    part, trust, facts = related.part, trusting.Trust(corpus.lineage), dict[str, list[Judged]]()
    for each in part.candidates:
        row = corpus.row(each.passage.id)
        facts.setdefault(row.key_tag or row.id, []).append(each)
    chosen = [
        (matches, corpus.values(corpus.row(matches[0].passage.id), part.query.at))
        for place, matches in enumerate(facts.values())
        if matches[0].answerability >= threshold or place < fewest
    ]
    linked = [
        ([end], [corpus.row(end.passage.id)]) for link in related.links for end in (link.later, link.earlier)
    ]
    rows = list({row.id: row for _, own in (*chosen, *linked) for row in own}.values())
    records = {each.id: each for each in corpus.lineage.records(rows)}
    trust.load(list(records))
    values = [
        _values(matches, {row: records[row.id] for row in own if row.id in records}, corpus, trust, rules)
        for matches, own in (*chosen, *linked)
    ]
    ends = values[len(chosen) :]
    links = [
        WeighedLink(link.kind, later[0], earlier[0], link.sure)
        for link, later, earlier in zip(related.links, ends[::2], ends[1::2], strict=True)
        if later and earlier
    ]
    in_links = {end.passage.record for (end,), _ in linked}
    left_out = (own[0] for own in facts.values() if own[0].passage.record not in in_links)
    doubtful = part.cut or any(_MAY_QUALIFY <= each.answerability < threshold for each in left_out)
    return WeighedPart(
        question=part.query.part.question.written,
        wants_newest=part.query.part.wants_newest and "past" not in part.needs,
        facts=[each for each in values[: len(chosen)] if each],
        links=links,
        needs=part.needs,
        at=part.query.at,
        doubtful="every" in part.needs and doubtful,
        by_time_alone=part.query.is_by_time_alone,
    )


def _values(
    matches: list[Judged],
    records: dict[RecordRow, Record],
    corpus: VisibleCorpus,
    trust: trusting.Trust,
    rules: FactRules,
) -> list[Weighed]:
    """The values of one fact answer equally well, or a disagreement could hide behind its wording."""
    answerability, weighed = round(matches[0].answerability, 6), []
    for row, record in records.items():
        agreeing = [
            r.source_tag for r, other in records.items() if r != row and claim(other) == claim(record)
        ]
        basis = trust.basis(row, record, agreeing)
        own = next((each for each in matches if each.passage.id in corpus.points(row)), None)
        span = own and own.span and (own.passage.start + own.span[0], own.passage.start + own.span[1])
        # "Tomorrow" meant another day when it was said, so it is no answer without its record.
        span = None if span and is_relative(Text.of(record.text[slice(*span)])) else span
        former = takewhile(row.id.__ne__, (each.id for each in corpus.lineage.own_values(row)))
        evidence = Evidence(
            record=record,
            confidence=answerability * trusting.value(basis),
            answerability=answerability,
            trust=trusting.value(basis),
            trust_basis=basis,
            answer=record.text[slice(*span)] if span else None,
            span=span,
            passage=_shown(own.passage) if own and own.passage.text != record.text else None,
            replaces=tuple(dict.fromkeys((*record.replaces, *former))),
        )
        age = own.passage.age[0] if own else record.occurred_at or record.recorded_at
        stale = staleness(row, record, corpus.lineage, trust, rules, corpus.now)
        weighed.append(Weighed(row, evidence, stale, (age, row.created)))
    return weighed


def _shown(passage: Passage) -> str:
    return "\n".join(filter(None, (passage.heading, passage.text.strip())))
