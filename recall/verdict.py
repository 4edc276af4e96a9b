"""From scored passages to a verdict: current values, trust, disagreement, freshness and ambiguity."""

import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

from attestmem.projections.folds.tables import RecordRow
from attestmem.projections.index.points import locate
from attestmem.projections.lineage import Record
from attestmem.projections.tombstones import phrases, spoken
from attestmem.recall import trust as trusting
from attestmem.recall.corpus import VisibleCorpus
from attestmem.recall.freshness import Staleness, staleness
from attestmem.recall.gate.passages import Judged
from attestmem.recall.results import Contested, Evidence, Found, NeedsClarification, NoMatch, Result, Stale
from attestmem.recall.rules import FactRules

# A contested fact overrules undisputed evidence that answers no better than this much more.
_AS_GOOD = 0.1
_FEWEST_WEIGHED = 5


@dataclass(frozen=True, slots=True)
class Terms:
    """What a verdict is reached under."""

    threshold: float
    min_trust: float
    rules: FactRules
    now: int
    limit: int = 5
    leads: bool = False


@dataclass(frozen=True, slots=True)
class Weighed:
    row: RecordRow
    evidence: Evidence
    stale: Staleness | None


@dataclass
class Verdict:
    result: Result
    shown: list[tuple[str, Weighed]] = field(default_factory=list)
    """What the caller is given, with the role of each."""
    decisive: list[RecordRow] = field(default_factory=list)
    """The records that cleared both thresholds."""
    weighed: list[Weighed] = field(default_factory=list)


def _claim(record: Record) -> str:
    """Signs and other punctuation count: "A+" is not "A-"."""
    return " ".join(unicodedata.normalize("NFKC", record.text).casefold().split()).rstrip(".。")


def _rank(each: Weighed) -> tuple[float, float, int]:
    return -each.evidence.confidence, -each.evidence.answerability, each.row.created


def _weigh(
    judged: Sequence[Judged], corpus: VisibleCorpus, trust: trusting.Trust, terms: Terms, fewest: int
) -> list[list[Weighed]]:
    """For each fact that a candidate speaks of, best first, the current value from each source."""
    lineage = corpus.lineage
    facts: dict[str, list[Judged]] = {}
    for each in judged:
        row = corpus.row(each.passage.id)
        facts.setdefault(row.key_tag or row.id, []).append(each)
    chosen = [
        (matches, list(lineage.current_values(corpus.row(matches[0].passage.id)).values()))
        for place, matches in enumerate(facts.values())
        if matches[0].answerability >= terms.threshold or place < fewest
    ]
    found = {record.id: record for record in lineage.records([row for _, rows in chosen for row in rows])}
    trust.load(list(found))

    def weigh(row: RecordRow, matches: list[Judged], rivals: list[RecordRow]) -> Weighed:
        record = found[row.id]
        agreeing = [
            each.source_tag for each in rivals if each is not row and _claim(found[each.id]) == _claim(record)
        ]
        basis = trust.basis(row, record, agreeing)
        answerability, believed = round(matches[0].answerability, 6), trusting.value(basis)
        position = lineage.latest_version(row).position
        own = next((each for each in matches if locate(each.passage.id)[0] == position), None)
        span = own and own.span and (own.passage.start + own.span[0], own.passage.start + own.span[1])
        evidence = Evidence(
            record=record,
            confidence=answerability * believed,
            answerability=answerability,
            trust=believed,
            trust_basis=basis,
            answer=record.text[slice(*span)] if span else None,
            span=span,
        )
        return Weighed(row, evidence, staleness(row, record, lineage, trust, terms.rules, terms.now))

    readable = [(matches, [row for row in rows if row.id in found]) for matches, rows in chosen]
    return [[weigh(row, matches, rows) for row in rows] for matches, rows in readable if rows]


def _settle(values: list[Weighed], terms: Terms) -> list[Weighed]:
    """The values of one fact that are left standing. If they differ, it is contested."""
    standing = [each for each in values if each.evidence.trust >= terms.min_trust]
    if len(_claims(standing)) > 1:
        records = [each.evidence.record for each in standing]
        for source in next(filter(None, map(terms.rules.precedence, records)), ()):
            if winners := [record for record in records if (record.source or record.written_by) == source]:
                standing = [each for each in standing if _claim(each.evidence.record) == _claim(winners[0])]
                break
    return [each for each in standing if not each.stale] or standing


def _claims(values: list[Weighed]) -> set[str]:
    return {_claim(each.evidence.record) for each in values}


def decide(
    query: str, judged: Sequence[Judged], corpus: VisibleCorpus, terms: Terms, receipt: str
) -> Verdict:
    trust = trusting.Trust(corpus.lineage)
    facts = [] if terms.leads else _weigh(judged, corpus, trust, terms, 1)
    # No candidate's confidence is above its answerability, so the others matter only if the best is doubted.
    if not facts or max(each.evidence.trust for each in facts[0]) < 1:
        facts = _weigh(judged, corpus, trust, terms, max(terms.limit, _FEWEST_WEIGHED))
    weighed = sorted((each for values in facts for each in values), key=_rank)
    passing = [
        _settle(values, terms) for values in facts if values[0].evidence.answerability >= terms.threshold
    ]
    passing = [sorted(values, key=_rank) for values in passing if values]
    subjects = sorted({values[0].evidence.record.subject for values in passing})
    named = subjects
    if len(subjects) > 1:
        said = phrases(query)
        named = [subject for subject in subjects if spoken(subject) in said]
    passing = [values for values in passing if not named or values[0].evidence.record.subject in named]
    agreed = sorted((each for values in passing if len(_claims(values)) == 1 for each in values), key=_rank)
    fresh = [each for each in agreed if not each.stale]
    disputed = next((values for values in passing if len(_claims(values)) > 1), None)
    best_fresh = max((each.evidence.answerability for each in fresh), default=0.0)

    result: Result
    role, given = "evidence", []
    confidence = weighed[0].evidence.confidence if weighed else 0.0
    if not passing:
        cause = "below_threshold" if corpus.size() else "nothing_stored"
        result = NoMatch(receipt=receipt, confidence=confidence, cause=cause)
    elif not named or len({spoken(subject) for subject in named}) < len(named):
        result = NeedsClarification(receipt=receipt, confidence=confidence, options=tuple(named or subjects))
    elif disputed and disputed[0].evidence.answerability >= best_fresh - _AS_GOOD:
        role, given = "side", disputed
        result = Contested(receipt=receipt, confidence=confidence, sides=tuple(e.evidence for e in given))
    elif fresh:
        given = fresh[: terms.limit]
        result = Found(
            receipt=receipt,
            confidence=given[0].evidence.confidence,
            evidence=tuple(each.evidence for each in given),
            joint_confidence=math.prod(each.evidence.confidence for each in given),
        )
    else:
        role, given = "last_known", agreed[:1]
        reason = given[0].stale or "past_freshness_limit"
        result = Stale(receipt=receipt, confidence=confidence, last_known=given[0].evidence, reason=reason)

    shown = [(role, each) for each in given]
    if terms.leads:
        taken = {each.row.id for each in given}
        leads = [each for each in weighed if each.row.id not in taken][: max(0, terms.limit - len(given))]
        shown += [("lead", each) for each in leads]
        marked = tuple(each.evidence.model_copy(update={"low_confidence": True}) for each in leads)
        result = result.model_copy(update={"leads": marked})
    return Verdict(result, shown, [each.row for values in passing for each in values], weighed)
