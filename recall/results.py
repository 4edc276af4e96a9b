"""What a recall gives. Nothing here depends on a record that the caller may not see."""

from typing import Annotated, Literal

from pydantic import Field

from attestmem.access.lineage import Record
from attestmem.ledger.frozen import Frozen


class TrustBasis(Frozen):
    """Trust is `stated * writer_record + support - challenge`, kept between 0 and 1."""

    stated: float
    writer_record: float
    support: float
    challenge: float
    supporters: int
    challengers: int


class Evidence(Frozen):
    """`confidence` is `answerability * trust`. `span` places `answer` in the record's text.

    `passage` is the stretch of a long record that was judged, and None where that is the whole text.
    `replaces` has the ids of the visible, older records that this one outdates.
    """

    record: Record
    confidence: float
    answerability: float
    trust: float
    trust_basis: TrustBasis
    answer: str | None = None
    span: tuple[int, int] | None = None
    passage: str | None = None
    replaces: tuple[str, ...] = ()
    low_confidence: bool = False


class AnsweredPart(Frozen):
    """One thing that a request asks, and the ids of the evidence that answers it."""

    question: str
    answered: bool
    records: tuple[str, ...]


class _Result(Frozen):
    confidence: float
    receipt: str
    leads: tuple[Evidence, ...] = ()


class Found(_Result):
    """Current evidence clears the threshold. `joint_confidence` is for an answer that needs all of it.

    `complete` is false if one of `parts` is unanswered, the limit cut off evidence, a list may lack a
    record, or the answer depends on a record that was not found. `next_step` then says what to do.
    """

    outcome: Literal["found"] = "found"
    answerable: Literal[True] = True
    evidence: Annotated[tuple[Evidence, ...], Field(min_length=1)]
    joint_confidence: float
    parts: tuple[AnsweredPart, ...] = ()
    complete: bool = True
    next_step: str | None = None


class _Abstention(_Result):
    answerable: Literal[False] = False


class NoMatch(_Abstention):
    """Nothing visible answers the query."""

    outcome: Literal["no_match"] = "no_match"
    cause: Literal["nothing_stored", "below_threshold"]
    next_step: str = "Say that you do not know. Ask the user, or look in the system of record."


class Contested(_Abstention):
    """Sources disagree, and no precedence rule settles it."""

    outcome: Literal["contested"] = "contested"
    sides: tuple[Evidence, ...]
    next_step: str = "Do not pick a side. Say that the sources disagree, and have someone settle it."


class Stale(_Abstention):
    """The only evidence is past its freshness limit, or derives from a record that has since changed."""

    outcome: Literal["stale"] = "stale"
    last_known: Evidence
    reason: Literal["past_freshness_limit", "source_changed"]
    next_step: str = "Check the last known value at its source, then re-verify or correct the record."


class NeedsClarification(_Abstention):
    """The query fits several visible subjects."""

    outcome: Literal["needs_clarification"] = "needs_clarification"
    missing: str = "subject"
    options: tuple[str, ...]
    next_step: str = "Ask which of the options is meant, and recall again with that subject."


class Unavailable(_Abstention):
    """A model, the index or the log failed. This says nothing about what is stored."""

    outcome: Literal["unavailable"] = "unavailable"
    retryable: bool = True
    next_step: str = "Memory could not be searched, so do not conclude that nothing is known. Try again."


Result = Annotated[
    Found | NoMatch | Contested | Stale | NeedsClarification | Unavailable, Field(discriminator="outcome")
]
