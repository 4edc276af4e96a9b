"""Reads what a verdict needs to know of the judged candidates: their records, trust and freshness."""

from collections.abc import Sequence
from dataclasses import dataclass

from attestmem.access.lineage import Record
from attestmem.inputs.normal_forms import normalize
from attestmem.projections.tables.record_tables import RecordRow
from attestmem.recall import trust as trusting
from attestmem.recall.corpus import VisibleCorpus
from attestmem.recall.freshness import Staleness, staleness
from attestmem.recall.gate.gate import Judged, JudgedPart
from attestmem.recall.results import Evidence
from attestmem.recall.rules import FactRules


@dataclass(frozen=True, slots=True)
class Weighed:
    row: RecordRow
    evidence: Evidence
    stale: Staleness | None


@dataclass(frozen=True, slots=True)
class WeighedPart:
    """For each fact that a candidate speaks of, best first, `facts` has the value from each source."""

    question: str
    wants_newest: bool
    facts: list[list[Weighed]]


def claim(record: Record) -> str:
    """What two records must share to agree. Signs and other punctuation count: "A+" is not "A-"."""
    return " ".join(normalize("NFKC", record.text).casefold().split()).rstrip(".。")


def weigh(
    parts: Sequence[JudgedPart], corpus: VisibleCorpus, rules: FactRules, threshold: float, fewest: int
) -> list[WeighedPart]:
    """Weighs every fact that clears the threshold, and at least the best `fewest` of each part."""
    trust = trusting.Trust(corpus.lineage)
    weighed = []
    for part in parts:
        asked, facts = part.query.part, dict[str, list[Judged]]()
        for each in part.candidates:
            row = corpus.row(each.passage.id)
            facts.setdefault(row.key_tag or row.id, []).append(each)
        chosen = [
            (matches, corpus.values(corpus.row(matches[0].passage.id), part.query.at))
            for place, matches in enumerate(facts.values())
            if matches[0].answerability >= threshold or place < fewest
        ]
        records = {each.id: each for each in corpus.lineage.records([r for _, rows in chosen for r in rows])}
        trust.load(list(records))
        values = (
            _values(
                matches, {row: records[row.id] for row in rows if row.id in records}, corpus, trust, rules
            )
            for matches, rows in chosen
        )
        weighed.append(
            WeighedPart(asked.question.written, asked.wants_newest, [each for each in values if each])
        )
    return weighed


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
        evidence = Evidence(
            record=record,
            confidence=answerability * trusting.value(basis),
            answerability=answerability,
            trust=trusting.value(basis),
            trust_basis=basis,
            answer=record.text[slice(*span)] if span else None,
            span=span,
            passage=own.passage.text.strip() if own and own.passage.text != record.text else None,
        )
        weighed.append(
            Weighed(row, evidence, staleness(row, record, corpus.lineage, trust, rules, corpus.now))
        )
    return weighed
