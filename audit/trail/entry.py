"""One read as the audit trail has it."""

from datetime import datetime
from typing import Any

from sqlalchemy import select

from attestmem.access.sight import Sight
from attestmem.audit.trail.checks import CheckEntry, check_entry, checks_of, kept_text, sees_text
from attestmem.audit.trail.pseudonyms import is_a_subject, names_a_subject
from attestmem.ledger.clock import from_micros
from attestmem.ledger.errors import NotFound
from attestmem.ledger.events.base import PPM, Via
from attestmem.ledger.events.reads import (
    AnswerChecked,
    Basis,
    Cause,
    Outcome,
    ReadKind,
    RecallAnswered,
    Resolution,
)
from attestmem.ledger.frozen import Frozen
from attestmem.ledger.storage.database import AnyRow
from attestmem.projections.calls import stated
from attestmem.projections.session import Reading
from attestmem.projections.tables import names, tokens
from attestmem.projections.tables.access import grants
from attestmem.recall.references import PART, reference_of

NO_SUCH_RECEIPT = "there is no such receipt in the audit trail"


class Returned(Frozen):
    """A record that was given to the caller. `subject` is a handle."""

    record: str
    version: int
    subject: str
    role: str
    answerability: float | None
    trust: float | None


class AuditEntry(Frozen):
    """`subject` is a handle. Purposes, the reference and a kept query are free text, which auditors lack."""

    receipt: str
    position: int
    time: datetime
    principal: str
    operation: ReadKind
    outcome: Outcome
    cause: Cause | None
    basis: Basis | None
    possibly_erased: bool
    resolution: Resolution | None
    subject: str | None
    returned: tuple[Returned, ...]
    grants: tuple[str, ...]
    purposes: tuple[str, ...]
    """The one that the caller stated, then those of the grants."""
    emergency: bool
    named: tuple[str, ...] = ()
    """The handles of the subjects whom a request for clarification offered."""
    subjects: tuple[str, ...] = ()
    """The handles of all the known subjects asked about, where there were several."""
    token: str | None = None
    """The id of the call's bearer token. An identity provider's has an `issuer` too."""
    issuer: str | None = None
    delegated_from: tuple[str, ...] = ()
    """The ids of the tokens that a delegated one comes from, oldest first. `issuer` is then the oldest's."""
    confined_to: tuple[str, ...] | None = None
    """For a confined call, the handles of its known subjects."""
    user: str | None = None
    """The end user whom the principal stated, and likewise the purpose."""
    purpose: str | None = None
    reference: str | None = None
    query: str | None = None
    profile: str | None = None
    confidence: float | None = None
    answerability: float | None = None
    threshold: float | None = None
    min_trust: float | None = None
    calibration_version: int | None = None
    rules_version: int | None = None
    policy_version: int | None = None
    as_of: datetime | None = None
    tried_by: str | None = None
    """The owner who tried this recall out in the console, if the principal did not make it."""
    checks: tuple[CheckEntry, ...] = ()
    """The checks of answers against this read, oldest first. The entry of a check has itself."""


def _score(ppm: int | None) -> float | None:
    return None if ppm is None else ppm / PPM


def audit_entry(reading: Reading, sight: Sight, row: AnyRow) -> AuditEntry:
    """`row` is one of the `reads` table."""
    ledger, connection = reading.ledger, reading.connection
    entry = ledger.entry(connection, row.position)
    if entry is None:
        raise NotFound(NO_SUCH_RECEIPT)
    event, with_text = entry.event, sees_text(sight)
    given = select(grants.c.began).where(grants.c.id.in_(event.grants)).order_by(grants.c.began)
    notes = (
        ledger.parts(connection, "note", connection.scalars(given).all())
        if with_text and event.grants
        else {}
    )
    scores: dict[str, Any] = {}
    if isinstance(event, RecallAnswered):
        scores = {
            name: _score(getattr(event, name))
            for name in ("confidence", "answerability", "threshold", "min_trust")
        }
        scores |= {f"{name}_version": getattr(event, name) for name in ("calibration", "rules", "policy")}
        scores |= {
            "profile": event.profile,
            "named": event.named,
            "subjects": event.subjects,
            "reference": reference_of(reading, row.position) if with_text and PART in entry.slots else None,
            "as_of": None if event.as_of is None else from_micros(event.as_of),
            "query": kept_text(reading, sight, entry),
        }
    if isinstance(event, AnswerChecked):
        scores = {"confidence": _score(event.confidence), "checks": (check_entry(reading, sight, entry),)}
    elif row.operation in ("recall", "brief"):
        scores["checks"] = checks_of(reading, sight, row.position)
    via = entry.via or Via()
    user, purpose = stated.of_event(reading, entry)
    if not with_text:
        user, purpose = via.user if user and names_a_subject(reading, user) else user, None

    def shown(handle: str) -> str:
        name = names.principal_name(reading, handle)
        return handle if not with_text and is_a_subject(reading, name) else name

    return AuditEntry(
        receipt=row.receipt,
        position=row.position,
        time=from_micros(row.time),
        principal=shown(row.principal),
        tried_by=row.tried_by and shown(row.tried_by),
        operation=row.operation,
        outcome=row.outcome,
        cause=row.cause,
        basis=row.basis,
        possibly_erased=bool(row.possibly_erased),
        resolution=row.resolution,
        subject=event.subject,
        returned=tuple(
            Returned(
                **{**dict(each), "answerability": _score(each.answerability), "trust": _score(each.trust)}
            )
            for each in event.disclosed
        ),
        grants=event.grants,
        purposes=tuple(dict.fromkeys(filter(None, [purpose, *(note.decode() for note in notes.values())]))),
        token=ids[-1] if (ids := tokens.ids_in(via)) else None,
        delegated_from=tuple(ids[:-1]),
        confined_to=via.confined_to,
        issuer=via.issuer,
        user=user,
        purpose=purpose,
        emergency=event.emergency,
        **scores,
    )
