"""One check of an answer: judge its claims by what the caller may still see, log that, and only then tell.

A failure raises. It is never a verdict.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from attestmem.access.sight import Sight, acting, sight_of
from attestmem.ledger.errors import InvalidInput, ServiceUnavailable
from attestmem.ledger.events.base import PPM
from attestmem.ledger.events.reads import (
    AnswerChecked,
    ClaimJudged,
    ClaimVerdict,
    Disclosed,
    RecallAnswered,
    RecordsRead,
)
from attestmem.ledger.frozen import Frozen
from attestmem.ledger.log import Entry, Part
from attestmem.ledger.sealing import new_id
from attestmem.models.embedding import require_same_embedder
from attestmem.models.inference import Models
from attestmem.projections.index.protocol import Moved
from attestmem.projections.session import Writing
from attestmem.projections.store import Store
from attestmem.projections.tables import names
from attestmem.projections.tables.records import by_ids
from attestmem.recall.answers.claims import Statement, claims_in
from attestmem.recall.answers.digest import answer_digest
from attestmem.recall.answers.evidence import Gathering, given_by
from attestmem.recall.answers.judge import Judgement, judge
from attestmem.recall.answers.threshold import in_force
from attestmem.recall.followups import own_read
from attestmem.records.receipts import grounds

MAX_CLAIMS = 100
_ATTEMPTS = 3


class Claim(Frozen):
    """One thing that an answer asserts. `span` places `text` in the answer.

    `records` has the ids of those that decided the verdict: for `outdated`, the old record, and what
    replaced it where that is known. `confidence` is the probability that the evidence supports the claim.
    """

    text: str
    span: tuple[int, int]
    verdict: ClaimVerdict
    records: tuple[str, ...]
    confidence: float


class AnswerCheck(Frozen):
    """`supported` is true if every claim is. `confidence` is the weakest claim's, and 1 if there is none."""

    supported: bool
    confidence: float
    receipt: str
    claims: tuple[Claim, ...]


def statements(answer: str) -> list[Statement]:
    if len(found := claims_in(answer)) > MAX_CLAIMS:
        raise InvalidInput(f"answer has more than the limit of {MAX_CLAIMS} claims. Check it in parts")
    return found


def check_answer(
    store: Store,
    models: Models,
    principal: str,
    answer: str,
    receipts: Sequence[str],
    *,
    min_trust: float,
    keep: bool,
) -> AnswerCheck:
    said = statements(answer)
    for _ in range(_ATTEMPTS):
        with suppress(Moved):
            if check := _attempt(store, models, principal, answer, said, receipts, min_trust, keep):
                return check
    raise ServiceUnavailable("the evidence kept changing while the answer was checked; try again")


def _attempt(
    store: Store,
    models: Models,
    principal: str,
    answer: str,
    said: Sequence[Statement],
    receipts: Sequence[str],
    min_trust: float,
    keep: bool,
) -> AnswerCheck | None:
    """None if the evidence changed meanwhile, so that it has to start again."""
    # 1. Gather the evidence that the caller may still see.
    with store.reading() as reading:
        sight = sight_of(reading, principal)
        reads = [own_read(reading, sight, each) for each in dict.fromkeys(receipts)]
        require_same_embedder(reading, models)
        version, calibration = in_force(reading, models)
        evidence = Gathering(store, reading, sight, (e for read in reads for e in given_by(read)), min_trust)
        sources = list(evidence.sources()) if said else []
    # 2. Judge each claim, under no lock.
    judged = judge(said, sources, models, calibration.combiner)
    claims = tuple(_claim(answer, *pair, calibration.threshold) for pair in zip(said, judged, strict=True))
    check = AnswerCheck(
        supported=all(each.verdict == "supported" for each in claims),
        confidence=min((each.confidence for each in claims), default=1.0),
        receipt=new_id(),
        claims=claims,
    )
    # 3. Make sure that the evidence stands as it did, and append. The caller learns nothing before.
    with store.writing() as writing:
        sight = acting(writing, principal)
        if _still_holds(writing, sight, evidence):
            _log(
                writing,
                sight,
                _Checked(answer, check, reads, evidence, version, calibration.threshold),
                keep,
            )
            return check
    return None


def _claim(answer: str, said: Statement, judged: Judgement, threshold: float) -> Claim:
    verdict = "supported" if judged.confidence >= threshold else judged.otherwise
    records = [each.record for each in judged.sources] if verdict != "unsupported" else []
    if verdict == "outdated":
        records += [newer for each in judged.sources for newer in each.replaced_by]
    return Claim(
        text=answer[said.start : said.end],
        span=(said.start, said.end),
        verdict=verdict,
        records=tuple(dict.fromkeys(records)),
        confidence=judged.confidence,
    )


def _still_holds(writing: Writing, sight: Sight, evidence: Gathering) -> bool:
    rows = by_ids(writing.connection, [each.row.id for each in evidence.held.values()])
    return all(
        rows.get(each.row.id) == each.row and sight.sees(each.row) and sight.sees_version(position)
        for position, each in evidence.held.items()
    )


@dataclass(frozen=True, slots=True)
class _Checked:
    answer: str
    check: AnswerCheck
    reads: Sequence[Entry[RecallAnswered | RecordsRead]]
    evidence: Gathering
    calibration: int
    threshold: float


def _log(writing: Writing, sight: Sight, checked: _Checked, keep: bool) -> None:
    check, held = checked.check, checked.evidence.held.values()
    about = {each.row.subject for each in held}
    for event in (each.event for each in checked.reads):
        about.update(filter(None, [event.subject]), (each.subject for each in event.disclosed))
        about.update(event.subjects + event.named if isinstance(event, RecallAnswered) else ())
    # An answer may repeat what has been erased since the read, and no later erasure would come for it.
    living = all(names.reveal(writing, each) for each in about)
    slot = writing.vault.create_key() if keep and living and checked.evidence.whole else None
    event = AnswerChecked(
        receipt=check.receipt,
        by=sight.principal,
        outcome="found",
        subject=next(filter(None, (each.event.subject for each in checked.reads)), None),
        disclosed=tuple(
            Disclosed(record=each.row.id, version=each.version.version, subject=each.row.subject)
            for each in held
        ),
        reads=tuple(each.position for each in checked.reads),
        about=tuple(sorted(about)),
        digest=answer_digest(writing, checked.answer, about),
        supported=check.supported,
        confidence=round(check.confidence * PPM),
        threshold=round(checked.threshold * PPM),
        calibration=checked.calibration,
        claims=tuple(
            ClaimJudged(
                start=each.span[0],
                end=each.span[1],
                verdict=each.verdict,
                confidence=round(each.confidence * PPM),
                records=each.records,
            )
            for each in check.claims
        ),
        kept_slot=slot,
        **grounds(sight, [each.row for each in held]),
    )
    writing.append(event, kept_query=None if slot is None else Part(slot, checked.answer.encode()))
