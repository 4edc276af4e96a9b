"""The register of processing (GDPR Art. 30): whose system this is, and why it holds each scope."""

from datetime import datetime
from hashlib import sha256
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from attestmem.inputs.arguments import Name, Note
from attestmem.ledger.clock import from_micros
from attestmem.ledger.envelope import canonical
from attestmem.ledger.errors import IntegrityError
from attestmem.ledger.events.oversight import RegisterSet
from attestmem.ledger.files.vault import STORE_KEY
from attestmem.ledger.log import END, Part
from attestmem.projections.session import Reading, Writing
from attestmem.projections.tables import names

CardField = Literal[
    "developer",
    "funding",
    "intended_use",
    "intended_population",
    "intended_users",
    "role_in_decisions",
    "uses_to_avoid",
    "inclusion_criteria",
    "demographic_variables",
    "fit_to_setting",
    "fairness_approach",
    "bias_management",
    "external_data",
    "external_tester",
    "external_representativeness",
    "external_process",
    "fairness_on_calibration_data",
    "external_results",
    "effect_on_outcomes",
    "local_validity",
    "validity_monitoring",
    "fairness_monitoring",
    "update_process",
    "risk_correction",
]
"""The attributes of the system card that only the deployer can supply."""

Entries = Annotated[tuple[Note, ...], Field(max_length=50)]


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Controller(_Frozen):
    """Who answers for the processing, and how to reach them."""

    name: Name
    contact: Note | None = None
    representative: Note | None = None
    data_protection_officer: Note | None = None


class Processing(_Frozen):
    """What is done with the records of one scope. `categories` are those of the data."""

    label: Name
    purposes: Entries = ()
    legal_basis: Note | None = None
    data_subjects: Entries = ()
    categories: Entries = ()
    recipients: Entries = ()
    transfers: Entries = ()


class Register(_Frozen):
    """It is shown in reports and packages, and is never erased, so it must name no subject."""

    controller: Controller
    security_measures: Note | None = None
    scopes: Annotated[dict[Name, Processing], Field(max_length=1_000)] = {}
    system_card: dict[CardField, Note] = {}
    recipients: Annotated[dict[Name, Name], Field(max_length=1_000)] = {}
    """By principal, what letters and packages call it."""
    automated_decisions: Note | None = None
    """Whether any are made with the records, by what logic and to what effect (GDPR Art. 15(1)(h))."""

    def encode(self) -> bytes:
        """Defaults are left out, so a field that is added later changes no digest."""
        return canonical(self.model_dump(mode="json", exclude_defaults=True))

    def digest(self) -> str:
        return sha256(self.encode()).hexdigest()


class RegisterVersion(_Frozen):
    """A register of processing, and who put it in force."""

    version: int
    set_at: datetime
    set_by: str
    document: Register


def by_handles(reading: Reading, at: int = END) -> RegisterVersion | None:
    """The register in force before the position `at`, as the log has it: with handles for scopes."""
    if (entry := reading.ledger.latest(reading.connection, RegisterSet, at)) is None:
        return None
    if (document := reading.ledger.text(reading.connection, entry.position, "document")) is None:
        raise IntegrityError(f"the document of event {entry.position} is missing", entry.position)
    return RegisterVersion(
        version=entry.event.version,
        set_at=from_micros(entry.time),
        set_by=names.principal_name(reading, entry.event.by),
        document=Register.model_validate_json(document),
    )


def in_force(reading: Reading, at: int = END) -> RegisterVersion | None:
    """The register in force before the position `at`, with its scopes by name. None if none was set."""
    if (logged := by_handles(reading, at)) is None:
        return None
    scopes = {names.reveal(reading, scope) or scope: each for scope, each in logged.document.scopes.items()}
    called = {names.principal_name(reading, key): each for key, each in logged.document.recipients.items()}
    named = logged.document.model_copy(update={"scopes": dict(sorted(scopes.items())), "recipients": called})
    return logged.model_copy(update={"document": named})


def put_in_force(writing: Writing, by: str, register: Register) -> RegisterVersion:
    """A register that is in force already makes no new version."""
    scopes = {names.register(writing, "scope", scope).handle: each for scope, each in register.scopes.items()}
    called = {names.principal(writing, principal): each for principal, each in register.recipients.items()}
    logged, latest = register.model_copy(update={"scopes": scopes, "recipients": called}), by_handles(writing)
    if latest is None or latest.document != logged:
        event = RegisterSet(by=by, version=latest.version + 1 if latest else 1, digest=logged.digest())
        writing.append(event, document=Part(STORE_KEY, logged.encode()))
    current = in_force(writing)
    assert current is not None
    return current
