"""What a caller can do with a receipt: check an answer's citations, or say how the answer ended."""

import math
from collections.abc import Sequence

from attestmem.access.sight import Sight
from attestmem.ledger.errors import InvalidInput, NotFound
from attestmem.ledger.events.base import PPM
from attestmem.ledger.events.oversight import AnswerOverridden, CitationsChecked, OverrideGround
from attestmem.ledger.events.reads import (
    AbstentionResolved,
    ReadKind,
    RecallAnswered,
    RecordsRead,
    Resolution,
)
from attestmem.ledger.frozen import Frozen
from attestmem.ledger.log import Entry
from attestmem.projections.session import Reading, Writing
from attestmem.records.receipts import by_receipt


class CitationCheck(Frozen):
    """`joint_confidence` is the product over the cited records, and 0 if one was not in the evidence.

    A brief scores nothing, so each of its records counts as 1.
    """

    supported: bool
    unsupported: tuple[str, ...]
    joint_confidence: float


def own_read(
    reading: Reading, sight: Sight, receipt: str, kinds: Sequence[ReadKind] = ("recall", "brief")
) -> Entry[RecallAnswered | RecordsRead]:
    """The read of this receipt. One of another kind or another principal looks like one that never was."""
    row = by_receipt(reading, receipt)
    if row is not None and row.operation in kinds and (sight.is_owner or row.principal == sight.principal):
        entry = reading.ledger.entry(reading.connection, row.position)
        if entry is not None:
            return entry
    raise NotFound("there is no such receipt")


def check_citations(writing: Writing, sight: Sight, receipt: str, ids: Sequence[str]) -> CitationCheck:
    entry = own_read(writing, sight, receipt)
    confidences = {
        each.record: math.prod(score / PPM for score in (each.answerability, each.trust) if score is not None)
        for each in entry.event.disclosed
        if each.role in ("evidence", "record")
    }
    cited = list(dict.fromkeys(ids))
    unsupported = tuple(record for record in cited if record not in confidences)
    joint = math.prod(confidences.get(record, 0.0) for record in cited) if cited else 0.0
    supported = bool(cited) and not unsupported
    writing.append(CitationsChecked(read=entry.position, by=sight.principal, supported=supported))
    return CitationCheck(supported=supported, unsupported=unsupported, joint_confidence=joint)


def override(writing: Writing, sight: Sight, receipt: str, ground: OverrideGround) -> None:
    entry = own_read(writing, sight, receipt)
    if entry.event.outcome != "found":
        raise InvalidInput("this read found no answer to override; after a recall, use resolve")
    writing.append(AnswerOverridden(read=entry.position, by=sight.principal, ground=ground))


def resolve(writing: Writing, sight: Sight, receipt: str, resolution: Resolution) -> None:
    entry = own_read(writing, sight, receipt, ("recall",))
    if entry.event.outcome == "found":
        raise InvalidInput("this recall found evidence, so there is no abstention to resolve")
    writing.append(AbstentionResolved(read=entry.position, by=sight.principal, resolution=resolution))
