"""Events about reading. Their facts expire on the audit clock."""

from typing import Literal

from attestmem.ledger.events.base import Event, Facts

ReadKind = Literal[
    "recall", "get", "history", "list", "export", "repeat", "review", "brief", "related", "check"
]
Outcome = Literal["found", "no_match", "contested", "stale", "needs_clarification", "unavailable"]
Cause = Literal["not_permitted", "was_erased", "below_threshold", "nothing_stored"]
Basis = Literal[
    "hidden_record_answers",
    "hidden_record_named",
    "hidden_records_unjudged",
    "objection_or_restriction",
    "subject_tombstone",
    "record_tombstone",
    "key_tombstone",
    "query_word_tombstone",
    "all_records_erased",
    "low_answerability",
    "low_trust",
    "no_visible_record",
    "request_lost",
]
Resolution = Literal["asked_user", "looked_elsewhere", "escalated", "rephrased", "recorded", "abandoned"]
ClaimVerdict = Literal["supported", "contradicted", "outdated", "unsupported"]


class Disclosed(Facts):
    """A record that the caller was given. Scores are in parts per million."""

    record: str
    version: int
    subject: str
    role: Literal["record", "evidence", "lead", "side", "last_known"] = "record"
    answerability: int | None = None
    trust: int | None = None


class _Audit(Event):
    expires = True


class _Read(_Audit):
    """With outcome `no_match`, part `request` holds what was asked until the cause is attributed."""

    receipt: str
    by: str
    outcome: Outcome
    subject: str | None = None
    disclosed: tuple[Disclosed, ...] = ()
    grants: tuple[str, ...] = ()
    """The grants under which the records were disclosed; they carry the purpose."""
    emergency: bool = False


class RecallAnswered(_Read):
    """Part `kept_query`, under the key in `kept_slot`, where the deployment keeps queries."""

    profile: str
    confidence: int
    answerability: int
    threshold: int
    min_trust: int
    calibration: int
    """The version of the calibration, and likewise of the rules and the policy. 0 is the shipped default."""
    rules: int
    policy: int
    as_of: int | None = None
    kept_slot: int | None = None
    kept_about: tuple[str, ...] = ()
    subjects: tuple[str, ...] = ()
    """Every known subject that was asked about, where there were several. `subject` is the first."""
    named: tuple[str, ...] = ()
    """The subjects whom a request for clarification offered by name, with none of their records."""
    outdated: tuple[str, ...] = ()
    """The records that answered but no longer held, so that an answer can be checked against them too."""


class RecordsRead(_Read):
    operation: ReadKind


class ClaimJudged(Facts):
    """The characters of an answer from `start` to `end`, and the records that decided the verdict on them."""

    start: int
    end: int
    verdict: ClaimVerdict
    confidence: int
    records: tuple[str, ...]


class AnswerChecked(RecordsRead):
    """An answer was compared with `disclosed`, the evidence of the reads at the positions `reads`.

    Its outcome is always `found`. Where the deployment keeps queries, part `kept_query` holds the answer,
    under the key in `kept_slot`.
    """

    operation: ReadKind = "check"
    reads: tuple[int, ...]
    about: tuple[str, ...]
    """The subjects whose keys went into `digest`. There is no digest if one of them was erased already."""
    digest: str | None
    supported: bool
    confidence: int
    threshold: int
    calibration: int
    claims: tuple[ClaimJudged, ...]
    kept_slot: int | None = None

    @property
    def kept_about(self) -> tuple[str, ...]:
        return self.about


class CauseAttributed(_Audit):
    # Every cause gives a body of one size, so the ledger's sizes do not tell them apart.
    padded_to = 256
    read: int
    cause: Cause
    basis: Basis
    possibly_erased: bool


class AbstentionResolved(_Audit):
    read: int
    by: str
    resolution: Resolution


class OutagesCounted(_Audit):
    """Recalls that were `unavailable` while the log was down, with the times of the first and the last."""

    recalls: int
    first: int
    last: int


class CallDenied(_Audit):
    by: str
    operation: str


class AuditRead(_Audit):
    by: str
    operation: str
    read: int | None = None
    subject: str | None = None
