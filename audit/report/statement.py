"""The signed note at the head of a report. The store works out every word of it."""

import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime
from typing import Literal, Self

from pydantic import AwareDatetime, Field

from attestmem.audit.witness.settings import Witnessed
from attestmem.ledger.clock import to_micros
from attestmem.ledger.errors import IntegrityError, InvalidInput
from attestmem.ledger.frozen import Frozen
from attestmem.ledger.proofs.checkpoints import follow_handover
from attestmem.ledger.proofs.notes import Signer, VerifierKey, open_note
from attestmem.records.processing_register import Register

HEADER = "attestmem report v"
"""The first line of a statement, up to the number of its layout."""
LAYOUT = 3
OTHER_SCOPES = ""
"""In place of a handle: every scope that has no table of its own in a policy."""

_MOST_HANDOVERS, _LONGEST_HANDOVER = 10_000, 1_000


class QuestionCounts(Frozen):
    answerable: int
    unanswerable: int
    held_out_answerable: int
    held_out_unanswerable: int


class Errors(Frozen):
    errors: int
    questions: int


class Accuracy(Frozen):
    """What a calibration declares, without its weights."""

    profile: str
    digests: dict[str, str]
    threshold: float
    tolerance: float
    assurance: float
    unsupported_rate: float
    abstention_rate: float
    counts: QuestionCounts
    data: str
    fitted_on: date
    # Left out where they were not measured, as in every report of layouts 1 and 2.
    wrong_evidence: Errors | None = Field(default=None, exclude_if=lambda count: count is None)
    outdated_evidence: Errors | None = Field(default=None, exclude_if=lambda count: count is None)


class RecordClass(Frozen):
    """What a policy calls a scope that has a schedule, and on whose authority it sets that."""

    name: str | None
    authority: str | None


class AwaitingRecord(Frozen):
    """A record that is kept because `event` is not marked. `subject` and `scope` are handles."""

    record: str
    subject: str
    scope: str
    event: str


class Statement(Frozen, extra="forbid"):
    """The period runs from `since` up to, but not including, `until`.

    A `bundle` has a checkpoint, and all its other files follow from this note and the log. A `summary`
    discloses no events, so it lists the SHA-256 of each file instead.
    """

    layout: int = Field(default=LAYOUT, exclude=True)
    kind: Literal["bundle", "summary"]
    release: str
    origin: str
    since: AwareDatetime
    until: AwareDatetime
    issued_at: AwareDatetime
    key: str
    handovers: tuple[str, ...] = Field(max_length=_MOST_HANDOVERS)
    profile: str
    calibration: int | None
    """The version in force for `profile` when the period ended; None if none fitted the models."""
    answer_calibration: int | None = None
    """The same for the check of answers, whose profile is `answers`."""
    defaults: dict[str, Accuracy]
    """The shipped calibrations, which the log knows as version 0."""
    models: dict[str, str]
    """The names of the shipped models, by digest."""
    checkpoint: str = ""
    """With the cosignatures of the witnesses that gave one."""
    witnesses: tuple[Witnessed, ...] = ()
    principals: dict[str, str] = {}  # noqa: RUF012
    stated: dict[str, str] = {}  # noqa: RUF012
    """End users and purposes, by handle."""
    processing: Register | None = None
    """The register of processing, with handles for scopes."""
    processing_version: int = 0
    classes: dict[int, dict[str, RecordClass]] = {}  # noqa: RUF012
    """By version of the retention policy, and by scope handle."""
    awaiting: tuple[AwaitingRecord, ...] = ()
    """As at `issued_at`, since the dates of events are sealed and do not outlast their subject."""
    more_awaiting: bool = False
    attention: tuple[str, ...] = ()
    """What `status` told an auditor at `issued_at`."""
    files: dict[str, str] = {}  # noqa: RUF012

    @property
    def period(self) -> range:
        return period(self.since, self.until)

    def sign(self, signer: Signer) -> str:
        # ASCII only, since a note may hold no control character and a principal's name may.
        return signer.sign(f"{HEADER}{self.layout}\n{json.dumps(self.model_dump(mode='json'), indent=1)}\n")

    @classmethod
    def read(cls, note: str) -> Self:
        """What a note says, with no check of its signature."""
        header, _, text = note.rpartition("\n\n")[0].partition("\n")
        if layout := {f"{HEADER}{each}": each for each in range(1, LAYOUT + 1)}.get(header):
            with suppress(ValueError):
                return cls.model_validate_json(text).model_copy(update={"layout": layout})
        elif header.startswith(HEADER):
            raise IntegrityError("the statement is in a format that this release does not know")
        raise IntegrityError("the statement is not that of an attestmem report")

    @classmethod
    def open(cls, note: str, trusted: Sequence[VerifierKey]) -> Self:
        """What a note says, if a trusted key signed it, or a key to which one handed over."""
        statement, keys = cls.read(note), list(trusted)
        for handover in statement.handovers:
            if len(handover) > _LONGEST_HANDOVER:
                raise IntegrityError("the statement was changed: it holds a malformed key handover")
            for key in {*trusted, keys[-1]}:
                # One that no key opens is from before the trusted key's time.
                with suppress(IntegrityError, InvalidInput):
                    keys.append(follow_handover(handover, key))
        signer = [key for key in keys if str(key) == statement.key]
        if not signer:
            raise IntegrityError(
                "the statement is not signed by the given key, nor by one to which that key handed over"
            )
        try:
            # Anyone can add a signature to a note, which would change the file unnoticed.
            if note.rpartition("\n\n")[2].count("\n") != 1:
                raise IntegrityError("it must have exactly one signature")
            open_note(note, signer)
        except IntegrityError as error:
            raise IntegrityError(f"the statement was changed: {error}") from None
        return statement


def period(since: datetime, until: datetime) -> range:
    """The times, in microseconds, that a report covers."""
    return range(to_micros(since), to_micros(until))
