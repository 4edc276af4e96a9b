"""What a caller can do with a receipt: check an answer's citations, or say how an abstention ended."""

import math
from collections.abc import Sequence

from pydantic import BaseModel, ConfigDict

from attestmem.access.sight import Sight
from attestmem.ledger.errors import InvalidInput, NotFound
from attestmem.ledger.events.base import PPM
from attestmem.ledger.events.oversight import AnswerOverridden, CitationsChecked, OverrideGround
from attestmem.ledger.events.reads import AbstentionResolved, RecallAnswered, Resolution
from attestmem.ledger.log import Entry
from attestmem.projections.session import Reading, Writing
from attestmem.records.receipts import by_receipt


class CitationCheck(BaseModel):
    """`joint_confidence` is the product over the cited records, and 0 if one was not in the evidence."""

    model_config = ConfigDict(frozen=True)

    supported: bool
    unsupported: tuple[str, ...]
    joint_confidence: float


def _own_recall(reading: Reading, sight: Sight, receipt: str) -> Entry[RecallAnswered]:
    row = by_receipt(reading, receipt)
    if row is not None and row.operation == "recall" and (sight.is_owner or row.principal == sight.principal):
        entry = reading.ledger.entry(reading.connection, row.position)
        if entry is not None:
            return entry
    raise NotFound("there is no such receipt")


def check_citations(writing: Writing, sight: Sight, receipt: str, ids: Sequence[str]) -> CitationCheck:
    entry = _own_recall(writing, sight, receipt)
    confidences = {
        each.record: (each.answerability or 0) / PPM * ((each.trust or 0) / PPM)
        for each in entry.event.disclosed
        if each.role == "evidence"
    }
    cited = list(dict.fromkeys(ids))
    unsupported = tuple(record for record in cited if record not in confidences)
    joint = math.prod(confidences.get(record, 0.0) for record in cited) if cited else 0.0
    supported = bool(cited) and not unsupported
    writing.append(CitationsChecked(read=entry.position, by=sight.principal, supported=supported))
    return CitationCheck(supported=supported, unsupported=unsupported, joint_confidence=joint)


def override(writing: Writing, sight: Sight, receipt: str, ground: OverrideGround) -> None:
    entry = _own_recall(writing, sight, receipt)
    if entry.event.outcome != "found":
        raise InvalidInput("this recall found no answer to override; use resolve")
    writing.append(AnswerOverridden(read=entry.position, by=sight.principal, ground=ground))


def resolve(writing: Writing, sight: Sight, receipt: str, resolution: Resolution) -> None:
    entry = _own_recall(writing, sight, receipt)
    if entry.event.outcome == "found":
        raise InvalidInput("this recall found evidence, so there is no abstention to resolve")
    writing.append(AbstentionResolved(read=entry.position, by=sight.principal, resolution=resolution))
