"""The verdict on weighed candidates: disagreement, freshness, ambiguity and order. It reads nothing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, zip_longest

from attestmem.projections.tables.record_tables import RecordRow
from attestmem.projections.tombstones import phrases, spoken
from attestmem.recall.gate.relate import STILL_AN_ANSWER
from attestmem.recall.holding import what_holds
from attestmem.recall.question import Question
from attestmem.recall.results import (
    AnsweredPart,
    Contested,
    Found,
    NeedsClarification,
    NoMatch,
    Result,
    Stale,
)
from attestmem.recall.rules import FactRules
from attestmem.recall.weighing import Weighed, WeighedPart, claim

# Two records whose scores are this close answer equally well.
_AS_GOOD = 0.1
_UNANSWERED = (
    "Answer only the parts marked as answered. Say that you do not know the rest, or ask each alone."
)
_CUT = (
    "More records qualify than were returned, so do not treat these as all. Recall again with a higher limit."
)
_DOUBTFUL = (
    "Other records may qualify too, so do not treat these as all. Read the subject's records to be sure."
)
_DEPENDS = "The answer depends on something that no record says, such as which plan applies. Ask for it."


@dataclass(frozen=True, slots=True)
class Terms:
    """What a verdict is reached under. `saw_records` is whether there was anything to search."""

    threshold: float
    rules: FactRules
    saw_records: bool
    receipt: str


@dataclass
class Verdict:
    result: Result
    shown: list[tuple[str, Weighed]] = field(default_factory=list)
    """What the caller is given, with the role of each."""
    decisive: list[RecordRow] = field(default_factory=list)
    """The records that cleared both thresholds."""
    weighed: list[Weighed] = field(default_factory=list)
    outdated: list[Weighed] = field(default_factory=list)
    """The records that answered, and no longer hold."""


@dataclass(frozen=True, slots=True)
class _Finding:
    """What one part comes to. At most one of the first three has anything, and `step` says what it lacks."""

    evidence: Sequence[Weighed] = ()
    sides: Sequence[Weighed] = ()
    stale: Sequence[Weighed] = ()
    gone: Sequence[Weighed] = ()
    step: str | None = None


def decide(question: Question, parts: Sequence[WeighedPart], terms: Terms) -> Verdict:
    passing = [_passing(part, question.min_trust, terms) for part in parts]
    findings = [_finding(facts, part, question, terms) for facts, part in zip(passing, parts, strict=True)]
    outdated = [each for finding in findings for each in finding.gone]
    held = [each for finding in findings for each in (*finding.evidence, *finding.sides)]
    gone = {each.row.id for each in outdated} - {each.row.id for each in held}
    judged = (each for part in parts for values in part.facts for each in values if each.row.id not in gone)
    weighed = sorted((*held, *judged), key=_rank)
    decisive = [*held, *(e for facts in passing for values in facts for e in values if e.row.id not in gone)]
    subjects = sorted({each.evidence.record.subject for each in decisive})
    meant = subjects if question.subjects else _meant(subjects, question.query)
    if meant and meant != subjects:
        passing = [[values for values in facts if _subject(values) in meant] for facts in passing]
        findings = [
            _finding(facts, part, question, terms) for facts, part in zip(passing, parts, strict=True)
        ]
        decisive = [each for each in decisive if each.evidence.record.subject in meant]

    result: Result
    role, given = "evidence", list[Weighed]()
    receipt, confidence = terms.receipt, weighed[0].evidence.confidence if weighed else 0.0
    if not subjects:
        cause = "below_threshold" if terms.saw_records else "nothing_stored"
        result = NoMatch(receipt=receipt, confidence=confidence, cause=cause)
    elif not question.subjects and (not meant or len(set(map(spoken, meant))) < len(meant)):
        result = NeedsClarification(receipt=receipt, confidence=confidence, options=tuple(meant or subjects))
    elif any(finding.evidence for finding in findings):
        result, given = _found(parts, findings, question.limit, receipt)
    elif sides := next((finding.sides for finding in findings if finding.sides), None):
        role, given = "side", list(sides)
        result = Contested(receipt=receipt, confidence=confidence, sides=tuple(e.evidence for e in given))
    else:
        role, given = "last_known", [next(finding.stale[0] for finding in findings if finding.stale)]
        reason = given[0].stale or "past_freshness_limit"
        result = Stale(receipt=receipt, confidence=confidence, last_known=given[0].evidence, reason=reason)

    shown = [(role, each) for each in given]
    if question.leads:
        leads = _each_once([*given, *weighed])[len(given) : question.limit]
        shown += [("lead", each) for each in leads]
        marked = tuple(each.evidence.model_copy(update={"low_confidence": True}) for each in leads)
        result = result.model_copy(update={"leads": marked})
    return Verdict(result, shown, [each.row for each in decisive], weighed, outdated)


def _rank(each: Weighed) -> tuple[float, float, int]:
    return -each.evidence.confidence, -each.evidence.answerability, each.row.created


def _subject(values: list[Weighed]) -> str:
    return values[0].evidence.record.subject


def _differ(values: list[Weighed]) -> bool:
    return len({claim(each.evidence.record) for each in values}) > 1


def _each_once(weighed: Sequence[Weighed]) -> list[Weighed]:
    first: dict[str, Weighed] = {}
    for each in weighed:
        first.setdefault(each.row.id, each)
    return list(first.values())


def _meant(subjects: list[str], query: str) -> list[str]:
    """Of several subjects with an answer, those that the query names."""
    said = phrases(query) if len(subjects) > 1 else None
    return [subject for subject in subjects if said is None or spoken(subject) in said]


def _passing(part: WeighedPart, min_trust: float, terms: Terms) -> list[list[Weighed]]:
    """The facts that answer, each with the values that are left standing. If they differ, it is contested."""
    answering = (values for values in part.facts if values[0].evidence.answerability >= terms.threshold)
    trusted = ([each for each in values if each.evidence.trust >= min_trust] for values in answering)
    return [sorted(_settle(values, terms.rules), key=_rank) for values in trusted if values]


def _settle(values: list[Weighed], rules: FactRules) -> list[Weighed]:
    records = [each.evidence.record for each in values]
    for source in next(filter(None, map(rules.precedence, records)), ()) if _differ(values) else ():
        if winners := [record for record in records if (record.source or record.written_by) == source]:
            values = [each for each in values if claim(each.evidence.record) == claim(winners[0])]
            break
    return [each for each in values if not each.stale] or values


def _without_copies(answers: list[Weighed]) -> list[Weighed]:
    """Of records that say the same, the newest stands for all. One amount on two occasions is no copy."""

    def saying(each: Weighed) -> object:
        record = each.evidence.record
        occasion = record.occurred_at if any(map(str.isdigit, record.text)) else None
        speaker = record.speaker, record.thread and each.evidence.answerability
        return record.key and record.id, record.subject, record.heading, claim(record), occasion, speaker

    newest = {saying(each): each for each in sorted(answers, key=lambda each: each.age)}
    return [newest[said] for said in dict.fromkeys(map(saying, answers))]


def _finding(facts: list[list[Weighed]], part: WeighedPart, question: Question, terms: Terms) -> _Finding:
    agreed = sorted((each for values in facts if not _differ(values) for each in values), key=_rank)
    fresh = [each for each in agreed if not each.stale]
    disputed = next(filter(_differ, facts), None)
    best = max((each.evidence.answerability for each in fresh), default=0.0)
    if disputed and disputed[0].evidence.answerability >= best - _AS_GOOD:
        return _Finding(sides=disputed)
    if not fresh:
        return _Finding(stale=agreed)
    if part.by_time_alone:
        fresh.sort(key=lambda each: each.age)
    elif part.wants_newest:
        equals = [e for e in fresh if e.evidence.confidence >= fresh[0].evidence.confidence - STILL_AN_ANSWER]
        fresh = sorted(equals, key=lambda each: each.age, reverse=True) + fresh[len(equals) :]
    holding = what_holds(fresh, part, terms.rules, question.min_trust)
    # A copy of what no longer holds goes with it, unless it was said again afterwards.
    ended = {
        claim(each.evidence.record): each.age for each in sorted(holding.gone, key=lambda each: each.age)
    }
    standing = [
        each for each in holding.evidence if ended.get(claim(each.evidence.record), each.age) <= each.age
    ]
    if standing and standing[0] in holding.sides and "every" not in part.needs:
        return _Finding(sides=holding.sides, gone=holding.gone)
    lacking = _DEPENDS if "another" in part.needs and not holding.completed else None
    return _Finding(
        _without_copies(standing), gone=holding.gone, step=_DOUBTFUL if part.doubtful else lacking
    )


def _found(
    parts: Sequence[WeighedPart], findings: list[_Finding], limit: int, receipt: str
) -> tuple[Found, list[Weighed]]:
    """The parts take turns, so that a limit leaves none of them out while another has two records."""
    in_turns = chain.from_iterable(zip_longest(*(finding.evidence for finding in findings)))
    qualifying = _each_once([each for each in in_turns if each])
    given = qualifying[:limit]
    ids = {each.row.id for each in given}
    records = [tuple(each.row.id for each in finding.evidence if each.row.id in ids) for finding in findings]
    steps = [_UNANSWERED] * (not all(f.evidence for f in findings)) + [_CUT] * any(
        not each.repeats for each in qualifying[limit:]
    )
    steps += dict.fromkeys(f.step for f in findings if f.step and f.evidence and _CUT not in steps)
    found = Found(
        receipt=receipt,
        confidence=max(each.evidence.confidence for each in given),
        evidence=tuple(each.evidence for each in given),
        joint_confidence=math.prod(each.evidence.confidence for each in given),
        parts=tuple(
            AnsweredPart(question=part.question, answered=bool(own), records=own)
            for part, own in zip(parts, records, strict=True)
        ),
        complete=not steps,
        next_step=" ".join(steps) or None,
    )
    return found, given
