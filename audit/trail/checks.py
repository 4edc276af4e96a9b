"""The checks of what an agent said, as the audit trail has them."""

from datetime import datetime

from sqlalchemy import select

from attestmem.access.sight import Sight
from attestmem.ledger.clock import SECOND, from_micros
from attestmem.ledger.events.base import PPM
from attestmem.ledger.events.reads import AnswerChecked, ClaimVerdict, Outcome, ReadKind, RecallAnswered
from attestmem.ledger.frozen import Frozen
from attestmem.ledger.log import Entry
from attestmem.projections.session import Reading
from attestmem.projections.tables.reads import checked_reads
from attestmem.recall.answers.digest import answer_digest


class CheckedRead(Frozen):
    """A recall or a brief that an answer was checked against. Auditors lack a kept `query`."""

    receipt: str
    time: datetime
    operation: ReadKind
    outcome: Outcome
    query: str | None


class ClaimEntry(Frozen):
    """One claim's verdict. `span` places it in the answer, and `text` is there if the answer is."""

    span: tuple[int, int]
    text: str | None
    verdict: ClaimVerdict
    confidence: float
    records: tuple[str, ...]


class CheckEntry(Frozen):
    """One check of an answer. The `answer` itself is kept only as a query is, and auditors lack it."""

    receipt: str
    time: datetime
    reads: tuple[CheckedRead, ...]
    answer: str | None
    digest: str | None
    """It is keyed. `audit.reads(answer=…)` finds the check of a transcript by it."""
    supported: bool
    confidence: float
    threshold: float
    calibration_version: int
    claims: tuple[ClaimEntry, ...]


def sees_text(sight: Sight) -> bool:
    return sight.is_owner or "privacy_officer" in sight.roles


def kept_text(reading: Reading, sight: Sight, entry: Entry[RecallAnswered | AnswerChecked]) -> str | None:
    """A query or an answer past its age is not shown, even before a sweep has removed it."""
    if "kept_query" not in entry.slots or not sees_text(sight):
        return None
    fresh = reading.now < entry.time + sight.limits.policy.query_age * SECOND
    if fresh or not sight.limits.on_hold.isdisjoint(entry.event.kept_about):
        return reading.ledger.text(reading.connection, entry.position, "kept_query")
    return None


def checks_of(reading: Reading, sight: Sight, position: int) -> tuple[CheckEntry, ...]:
    """The checks that named the read at this position, oldest first."""
    naming = select(checked_reads.c.position).filter_by(read=position).order_by(checked_reads.c.position)
    entries = (
        reading.ledger.entry(reading.connection, at) for at in reading.connection.scalars(naming).all()
    )
    return tuple(check_entry(reading, sight, entry) for entry in entries if entry)


def check_entry(reading: Reading, sight: Sight, entry: Entry[AnswerChecked]) -> CheckEntry:
    event, answer = entry.event, kept_text(reading, sight, entry)
    reads = filter(None, (reading.ledger.entry(reading.connection, at) for at in event.reads))
    return CheckEntry(
        receipt=event.receipt,
        time=from_micros(entry.time),
        reads=tuple(
            CheckedRead(
                receipt=read.event.receipt,
                time=from_micros(read.time),
                operation=getattr(read.event, "operation", "recall"),
                outcome=read.event.outcome,
                query=kept_text(reading, sight, read),
            )
            for read in reads
        ),
        answer=answer,
        digest=event.digest,
        supported=event.supported,
        confidence=event.confidence / PPM,
        threshold=event.threshold / PPM,
        calibration_version=event.calibration,
        claims=tuple(
            ClaimEntry(
                span=(claim.start, claim.end),
                text=answer and answer[claim.start : claim.end],
                verdict=claim.verdict,
                confidence=claim.confidence / PPM,
                records=claim.records,
            )
            for claim in event.claims
        ),
    )


def is_check_of(reading: Reading, position: int, answer: str) -> bool:
    """Whether the event at this position checked this very text."""
    entry = reading.ledger.entry(reading.connection, position)
    if entry is None or not isinstance(entry.event, AnswerChecked) or entry.event.digest is None:
        return False
    return entry.event.digest == answer_digest(reading, answer, entry.event.about)
