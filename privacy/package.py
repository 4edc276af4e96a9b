"""What a person is sent: the package that answers a request for access or portability, and a letter."""

from datetime import date, datetime
from itertools import pairwise
from typing import Literal

from pydantic import BaseModel, ConfigDict, JsonValue

from attestmem.access.lineage import Record
from attestmem.privacy.decisions import Decision
from attestmem.privacy.disclosures import Disclosure
from attestmem.privacy.languages import Language
from attestmem.records.processing_register import Controller, Processing

Concern = Literal[
    "names_masked", "derived_from_others", "about_someone_else", "erasure_held", "by_officer", "unreadable"
]

CONCERNS: dict[Concern, str] = {
    "names_masked": "included, with other people masked",
    "derived_from_others": "withheld until you release it, as it derives from someone else's records",
    "unreadable": "withheld until you release it, as names cannot be found in its script",
    "about_someone_else": "withheld, as it is about someone else",
    "erasure_held": "withheld, as only the owner can read it while its erasure is held",
    "by_officer": "withheld, as an officer decided",
}
NO_SENDER = "It names no controller, since no register of processing is set."


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class PortableRecord(_Part):
    """A record's current version, as a row that `attestmem import` reads."""

    id: str
    version: int
    recorded_at: datetime
    written_by: str
    superseded_by: str | None
    text: str
    subject: str
    scope: str
    heading: str | None = None
    key: str | None
    ref: str | None
    source: str | None
    speaker: str | None
    thread: str | None
    occurred_at: datetime | None
    confidence: float
    metadata: dict[str, JsonValue]


class Assessment(_Part):
    """Someone supported, challenged or reverified a version, or gave a reason for correcting to it."""

    record: str
    version: int
    time: datetime
    stance: str
    reason: str | None


class Permission(_Part):
    """Who may read the person's records now, in which scope if not in all, and what for."""

    recipient: str
    scope: str | None
    purpose: str | None
    expires_at: datetime | None


class AccessPackage(_Part):
    """What a person is sent of their own data."""

    format: Literal["attestmem access package v1"] = "attestmem access package v1"
    request: str
    subject: str
    created_at: datetime
    records: tuple[PortableRecord, ...]
    earlier_versions: tuple[PortableRecord, ...]
    derived_from: dict[str, tuple[str, ...]]
    """By record, its sources among `records`. It stands apart because an import assigns new ids."""
    assessments: tuple[Assessment, ...]
    disclosures: tuple[Disclosure, ...]
    permissions: tuple[Permission, ...]
    kept_for: dict[str, str]
    """The maximum age of records, by scope."""
    records_withheld: int
    queries_kept: int
    subjects: tuple[str, ...] = ()
    """All that the person is stored under. `names` and `identifiers` are those in the register of people."""
    names: tuple[str, ...] = ()
    identifiers: tuple[str, ...] = ()
    unreviewed: int = 0
    """How many other records seem to name the person, and were not reviewed."""
    controller: Controller | None = None
    processing: dict[str, Processing] = {}
    """By scope, what the register of processing says."""
    reasons_withheld: dict[str, str] = {}
    """By record, where the officer gave one."""
    partial: bool = False
    """The request was about part of the person's data, and the package has only that."""
    language: Language = "en"
    schedules: dict[str, tuple[str, ...]] = {}
    """By scope, the rules in words, where a schedule decides in place of `kept_for`."""
    events: dict[str, dict[str, date]] = {}
    """By subject, the dated events that schedules count from."""
    disclosures_since: datetime | None = None
    """Set if the record of earlier disclosures has expired."""
    recipients: dict[str, str] = {}
    """Each recipient of the disclosures and permissions, in words that the person knows."""
    automated_decisions: str | None = None
    """What the register of processing says of them."""


class ReviewItem(_Part):
    """A record of a package that touches someone else, and whether it went in."""

    record: str
    concern: Concern
    included: bool


class Export(_Part):
    """`package` goes to the person. `review` is for the privacy officer alone."""

    package: AccessPackage
    review: tuple[ReviewItem, ...]
    warnings: tuple[str, ...] = ()
    """For the officer: what the package lacks."""


class MarkedText(_Part):
    """A text as it is stored, with the start and end of each mask. `record` is None outside the records."""

    record: str | None
    field: str
    text: str
    masks: tuple[tuple[int, int], ...]

    def pieces(self) -> list[tuple[str, bool]]:
        """The text in order, each piece with whether it is masked."""
        edges = pairwise([0, *(edge for span in self.masks for edge in span), len(self.text)])
        return [
            (self.text[start:end], place % 2 == 1) for place, (start, end) in enumerate(edges) if start < end
        ]


class PackageDraft(Export):
    """A package as it would go now, with what the officer needs to check it."""

    texts: tuple[MarkedText, ...]
    decisions: tuple[Decision, ...]
    withheld: tuple[Record, ...]
    """The person's own records that are left out, and that a release would put in."""


class Letter(_Part):
    """`html` is a page to print that needs no other file, and `text` the same letter for an e-mail."""

    request: str
    language: Language
    title: str
    text: str
    html: str
    warning: str | None
    """For the officer: what the letter lacks."""
