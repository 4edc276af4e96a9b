"""One recall: search what the caller may see, log the verdict, and only then answer."""

import logging
import traceback
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, cast

from attestmem.access.sight import Sight, acting, sight_of
from attestmem.ledger.clock import to_fact, to_micros
from attestmem.ledger.errors import IntegrityError, ModelMismatch, ServiceUnavailable, StoreError
from attestmem.ledger.events.base import PPM
from attestmem.ledger.events.reads import Disclosed, RecallAnswered
from attestmem.ledger.log import Part
from attestmem.ledger.sealing import new_id
from attestmem.models.embedding import require_same_embedder
from attestmem.models.inference import Models
from attestmem.projections.index.protocol import Moved
from attestmem.projections.session import Reading, Writing
from attestmem.projections.store import Store
from attestmem.projections.tables import names
from attestmem.projections.tables.records import by_ids
from attestmem.recall.calibration.parameters import Calibration, Profile
from attestmem.recall.calibration.profiles import calibration_in_force
from attestmem.recall.corpus import VisibleCorpus
from attestmem.recall.gate.gate import EFFORTS, assess, score
from attestmem.recall.gate.plan import plan
from attestmem.recall.gate.query import look_up
from attestmem.recall.gate.relate import relate
from attestmem.recall.gate.retrieval import shortlist
from attestmem.recall.question import FailedQuestion, Question
from attestmem.recall.references import sealed_reference
from attestmem.recall.results import NeedsClarification, NoMatch, Result, Unavailable
from attestmem.recall.rules import rules_in_force
from attestmem.recall.verdict import Terms, Verdict, decide
from attestmem.recall.weighing import weigh
from attestmem.records import receipts

logger = logging.getLogger(__name__)

_ATTEMPTS = 6
_FEWEST_WEIGHED = 3
_NO_RETRY = "Memory could not be searched, so do not conclude that nothing is known. Tell its operator."


@dataclass(frozen=True, slots=True)
class _Search:
    """A verdict, and what it was reached under."""

    verdict: Verdict
    epoch: str = ""
    sight: Sight | None = None
    calibration: int = 0
    threshold: float = 0.0
    rules: int = 0


def recall(store: Store, models: Models, principal: str, question: Question) -> Result:
    """The result, once it is logged. A failure gives `Unavailable`, and never an absence."""
    try:
        for _ in range(_ATTEMPTS):
            with suppress(Moved):
                if result := _attempt(store, models, principal, question):
                    return result
        retryable = True
    except ServiceUnavailable as error:
        logger.warning("A recall failed: %s", error)
        retryable = True
    except (ModelMismatch, StoreError):
        raise
    except IntegrityError as error:
        logger.warning("A recall failed: %s", error)
        retryable = False
    except (OSError, MemoryError) as error:
        logger.warning("A recall failed: %s", type(error).__name__)
        retryable = True
    except Exception as error:
        # Only our own messages are known to quote no text.
        frames = "".join(traceback.format_tb(error.__traceback__))
        logger.error("A recall failed with an unexpected %s:\n%s", type(error).__name__, frames)
        retryable = False
    outage = Unavailable(receipt=new_id(), confidence=0.0, retryable=retryable)
    outage = outage if retryable else outage.model_copy(update={"next_step": _NO_RETRY})
    try:
        with store.writing() as writing:
            _log(writing, acting(writing, principal), replace(question, keep=False), _Search(Verdict(outage)))
    except (ServiceUnavailable, IntegrityError):
        store.outages.note()
    return outage


def _attempt(store: Store, models: Models, principal: str, question: Question) -> Result | None:
    """The steps of a recall. None if access changed meanwhile, so that it has to start again."""
    with store.reading() as reading:
        # 1. Read who the caller is, and the calibration for these models.
        sight = sight_of(reading, principal)
        require_same_embedder(reading, models)
        version, calibration, _ = calibration_in_force(reading, models, question.profile)
        # 2. Read and judge what the caller may see, and decide.
        subjects = [names.handle(reading, "subject", name) for name in question.subjects] or None
        verdict, rules = search(store, reading, models, sight, subjects, question, calibration)
    found = _Search(verdict, reading.epoch, sight, version, calibration.threshold, rules)
    with store.writing() as writing:
        # 3. Check access once more, now that nothing else can be logged first.
        sight = acting(writing, principal)
        if not _still_holds(writing, sight, found):
            return None
        # 4. Append. The caller learns nothing before the commit.
        _log(writing, sight, question, found)
    return verdict.result


def search(
    store: Store,
    reading: Reading,
    models: Models,
    sight: Sight,
    subjects: Sequence[str] | None,
    question: Question,
    calibration: Calibration,
) -> tuple[Verdict, int]:
    """Plan, search, judge, relate, verdict: under this sight, and unlogged. `subjects` are handles.

    Gives the verdict and the version of the rules.
    """
    now = sight.now
    if question.as_of is not None:
        now = min(now, to_micros(question.as_of))
        logged = reading.ledger.size_at(reading.connection, to_micros(question.as_of))
        sight = replace(sight, until=min(sight.until, logged))
    corpus = VisibleCorpus(reading, store.index, sight, subjects, question.bounds, now)
    rules, threshold = rules_in_force(reading, sight.until), calibration.threshold
    effort, limit, weighed = EFFORTS[cast(Profile, calibration.profile)], question.limit, []
    planned = plan(question.query, question.conversation)
    for part in planned.parts if corpus.size() else ():
        query = look_up(part, planned.request, corpus, question.asker)
        found = shortlist(query, corpus, models, max(effort.shortlisted, 2 * limit))
        assessed = assess(query, planned.request, found, corpus, models, effort, calibration.languages, limit)
        related = relate(
            score(query, assessed, calibration.combiner), corpus, models, effort, threshold, limit
        )
        weighed.append(weigh(related, corpus, rules, threshold, max(limit * question.leads, _FEWEST_WEIGHED)))
    return decide(question, weighed, Terms(threshold, rules, bool(corpus.size()), new_id())), rules.version


def _access(sight: Sight) -> tuple[object, ...]:
    return sight.grants, sight.roles, sight.limits.quarantined


def _still_holds(writing: Writing, sight: Sight, found: _Search) -> bool:
    rows = list(
        {each.row.id: each.row for each in (*found.verdict.weighed, *found.verdict.outdated)}.values()
    )
    if found.sight is not None and writing.epoch != found.epoch:
        if _access(sight) != _access(found.sight):
            return False
        current = by_ids(writing.connection, [row.id for row in rows])
        if len(current) < len(rows):
            return False
        rows = list(current.values())
    return all(map(sight.sees, rows))


def _ppm(score: float) -> int:
    return round(score * PPM)


def _log(writing: Writing, sight: Sight, question: Question, found: _Search) -> None:
    verdict, result = found.verdict, found.verdict.result
    handles = (names.handle(writing, "subject", name) for name in question.subjects)
    asked = tuple(handle for handle in handles if handle != names.UNKNOWN)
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
    parts: dict[str, Part | None] = {}
    kept: dict[str, Any] = {}
    if question.keep:
        about = {*asked, *(each.row.subject for each in (*verdict.weighed, *verdict.outdated))}
        kept = {"kept_slot": writing.vault.create_key(), "kept_about": tuple(sorted(about))}
        parts["kept_query"] = Part(
            kept["kept_slot"], "\n".join((*question.conversation, question.query)).encode()
        )
    if question.reference is not None:
        concerned = [*asked, *named, *(each.subject for each in disclosed)]
        parts["reference"] = sealed_reference(writing, question.reference, concerned)
    if isinstance(result, NoMatch):
        failed = FailedQuestion(
            query=question.query,
            subject=next(iter(question.subjects), None),
            further_subjects=question.subjects[1:],
            asker=question.asker,
            bounds=question.bounds,
            conversation=question.conversation,
            saw_records=result.cause == "below_threshold",
            low_trust=best >= found.threshold,
        )
        parts["request"] = receipts.sealed_request(writing, failed)
    event = RecallAnswered(
        receipt=result.receipt,
        by=sight.principal,
        outcome=result.outcome,
        subject=next(iter(asked), None),
        subjects=asked if len(asked) > 1 else (),
        disclosed=disclosed,
        named=tuple(sorted(named)),
        outdated=tuple(dict.fromkeys(each.row.id for each in verdict.outdated)),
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
    writing.append(event, **parts)
