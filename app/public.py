"""The names that `attestmem` offers."""

from attestmem.audit.trail import AuditEntry
from attestmem.ledger.errors import (
    AttestmemError,
    CalibrationError,
    Denied,
    Erased,
    ErasureHeld,
    ErasureIncomplete,
    IntegrityError,
    InvalidInput,
    MasterKeyError,
    ModelMismatch,
    NewerFormat,
    NotFound,
    ServiceUnavailable,
    StaleLog,
    StoreError,
    StoreLocked,
    VersionConflict,
)
from attestmem.ledger.verification import Verification
from attestmem.memory import Memory
from attestmem.projections.granting import ALL, Grant
from attestmem.projections.lineage import Record
from attestmem.recall.followups import CitationCheck
from attestmem.recall.results import (
    Contested,
    Evidence,
    Found,
    NeedsClarification,
    NoMatch,
    Result,
    Stale,
    Unavailable,
)
from attestmem.recall.rules import FactRule
from attestmem.retention.certificates import Certificate
from attestmem.retention.holds import Hold

__all__ = [
    "ALL",
    "AttestmemError",
    "AuditEntry",
    "CalibrationError",
    "Certificate",
    "CitationCheck",
    "Contested",
    "Denied",
    "Erased",
    "ErasureHeld",
    "ErasureIncomplete",
    "Evidence",
    "FactRule",
    "Found",
    "Grant",
    "Hold",
    "IntegrityError",
    "InvalidInput",
    "MasterKeyError",
    "Memory",
    "ModelMismatch",
    "NeedsClarification",
    "NewerFormat",
    "NoMatch",
    "NotFound",
    "Record",
    "Result",
    "ServiceUnavailable",
    "Stale",
    "StaleLog",
    "StoreError",
    "StoreLocked",
    "Unavailable",
    "Verification",
    "VersionConflict",
]
