"""One recall: search what the caller may see, log the verdict, and only then answer."""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from attestmem.ledger.clock import to_fact, to_micros
from attestmem.ledger.errors import IntegrityError, ModelMismatch, ServiceUnavailable, StoreError
from attestmem.ledger.events.base import PPM
from attestmem.ledger.events.reads import Disclosed, RecallAnswered
from attestmem.ledger.log import Part
from attestmem.ledger.sealing import new_id
from attestmem.models.embedding import require_same_embedder
from attestmem.models.inference import Models
from attestmem.projections.folds import names
from attestmem.projections.folds.records import by_ids
from attestmem.projections.index.protocol import Moved
from attestmem.projections.session import Reading, Writing
from attestmem.projections.sight import Sight, acting, sight_of
from attestmem.projections.store import Store
from attestmem.recall.calibration.parameters import Calibration, Profile
from attestmem.recall.calibration.profiles import calibration_in_force
from attestmem.recall.corpus import VisibleCorpus
from attestmem.recall.gate.gate import judge
from attestmem.recall.results import NeedsClarification, NoMatch, Result, Unavailable
from attestmem.recall.rules import rules_in_force
from attestmem.recall.verdict import Terms, Verdict, decide
from attestmem.records import receipts

logger = logging.getLogger("attestmem.recall.recalling")

_ATTEMPTS = 6


@dataclass(frozen=True, slots=True)
class Question:
    query: str
    subject: str | None = None
    limit: int = 5
    as_of: datetime | None = None
    leads: bool = False
    profile: Profile = "careful"
    min_trust: float = 0.5
    keep: bool = False


@dataclass(frozen=True, slots=True)
class _Search:
    """A verdict, and what it was reached under."""

    verdict: Verdict
    epoch: str = ""
    sight: Sight | None = None
    subject: str | None = None
    calibration: int = 0
    threshold: float = 0.0
    rules: int = 0


def search(
    store: Store,
    reading: Reading,
    models: Models,
    sight: Sight,
    subject: str | None,
    question: Question,
    calibration: Calibration,
) -> tuple[Verdict, int]:
    """The verdict under this sight, unlogged, and the version of the rules. `subject` is a handle."""
    now = sight.now
    if question.as_of is not None:
        now = min(now, to_micros(question.as_of))
        logged = reading.ledger.size_at(reading.connection, to_micros(question.as_of))
        sight = replace(sight, until=min(sight.until, logged))
    corpus = VisibleCorpus(reading, store.index, sight, subject)
    judged = judge(question.query, corpus, models, calibration, limit=question.limit)
    rules = rules_in_force(reading, sight.until)
    terms = Terms(calibration.threshold, question.min_trust, rules, now, question.limit, question.leads)
    return decide(question.query, judged, corpus, terms, new_id()), rules.version


def recall(store: Store, models: Models, principal: str, question: Question) -> Result:
    retryable = True
    try:
        for _ in range(_ATTEMPTS):
            with suppress(Moved):
                found = _search_now(store, models, principal, question)
                with store.writing() as writing:
                    sight = acting(writing, principal)
                    if _still_holds(writing, sight, found):
                        _log(writing, sight, question, found)
                        return found.verdict.result
    except (ModelMismatch, StoreError):
        raise
    except Exception as error:
        retryable = not isinstance(error, IntegrityError)
        # Only our own messages are known to quote no text.
        cause = error if isinstance(error, ServiceUnavailable | IntegrityError) else type(error).__name__
        logger.warning("A recall failed: %s", cause)
    outage = Unavailable(receipt=new_id(), confidence=0.0, retryable=retryable)
    try:
        with store.writing() as writing:
            _log(writing, acting(writing, principal), replace(question, keep=False), _Search(Verdict(outage)))
    except (ServiceUnavailable, IntegrityError):
        store.outages.note()
    return outage


def _search_now(store: Store, models: Models, principal: str, question: Question) -> _Search:
    with store.reading() as reading:
        require_same_embedder(reading, models)
        version, calibration = calibration_in_force(reading, models, question.profile)
        sight = sight_of(reading, principal)
        subject = None if question.subject is None else names.handle(reading, "subject", question.subject)
        verdict, rules = search(store, reading, models, sight, subject, question, calibration)
    known = None if subject == names.UNKNOWN else subject
    return _Search(verdict, reading.epoch, sight, known, version, calibration.threshold, rules)


def _still_holds(writing: Writing, sight: Sight, found: _Search) -> bool:
    """Whether access is still as it was during the search, now that nothing else can be logged first."""
    rows = [each.row for each in found.verdict.weighed]
    if found.sight is not None and writing.epoch != found.epoch:
        if (sight.grants, sight.roles) != (found.sight.grants, found.sight.roles):
            return False
        current = by_ids(writing.connection, [row.id for row in rows])
        if len(current) < len(rows):
            return False
        rows = list(current.values())
    return all(map(sight.admits, rows))


def _ppm(score: float) -> int:
    return round(score * PPM)


def _log(writing: Writing, sight: Sight, question: Question, found: _Search) -> None:
    verdict, result = found.verdict, found.verdict.result
    best = max((each.evidence.answerability for each in verdict.weighed), default=0.0)
    disclosed = tuple(
        Disclosed(
            record=each.row.id,
            version=each.evidence.record.version,
            subject=each.row.subject,
            role=role,
            answerability=_ppm(each.evidence.answerability),
            trust=_ppm(each.evidence.trust),
        )
        for role, each in verdict.shown
    )
    offered = result.options if isinstance(result, NeedsClarification) else ()
    named = {each.row.subject for each in verdict.weighed if each.evidence.record.subject in offered}
    kept: dict[str, Any] = {}
    if question.keep:
        about = {found.subject, *(each.row.subject for each in verdict.weighed)}
        kept = {"kept_slot": writing.vault.create_key(), "kept_about": tuple(sorted(filter(None, about)))}
    event = RecallAnswered(
        receipt=result.receipt,
        by=sight.principal,
        outcome=result.outcome,
        subject=found.subject,
        disclosed=disclosed,
        named=tuple(sorted(named)),
        profile=question.profile,
        confidence=_ppm(result.confidence),
        answerability=_ppm(best),
        threshold=_ppm(found.threshold),
        min_trust=_ppm(question.min_trust),
        calibration=found.calibration,
        rules=found.rules,
        policy=sight.limits.policy.version,
        as_of=None if question.as_of is None else to_fact(question.as_of),
        **receipts.grounds(sight, [*verdict.decisive, *(each.row for _, each in verdict.shown)]),
        **kept,
    )
    request = None
    if isinstance(result, NoMatch):
        asked = receipts.Request(
            query=question.query,
            subject=question.subject,
            saw_records=result.cause == "below_threshold",
            low_trust=best >= found.threshold,
        )
        request = receipts.sealed_request(writing, asked)
    kept_query = Part(kept["kept_slot"], question.query.encode()) if kept else None
    writing.append(event, request=request, kept_query=kept_query)
