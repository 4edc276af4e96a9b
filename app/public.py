"""The names that `attestmem` offers."""

from attestmem.asynchronous import AsyncMemory
from attestmem.audit.bundle import Report
from attestmem.audit.trail import AuditEntry
from attestmem.audit.verifying import Verified, verify_offline
from attestmem.calibrating import CalibrationVersion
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
from attestmem.projections.paging import Page
from attestmem.projections.tokens import IssuedToken, Token
from attestmem.recall.evaluation import Evaluation
from attestmem.recall.followups import CitationCheck
from attestmem.recall.questions import LabelledQuestion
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
from attestmem.restoring import Restored, restore
from attestmem.retaining import read_policy
from attestmem.retention.backups import Backup
from attestmem.retention.certificates import Certificate
from attestmem.retention.holds import Hold
from attestmem.retention.policies import Policy
from attestmem.retention.previews import Preview
from attestmem.retention.requests import PrivacyRequest
from attestmem.retention.sweeping import Sweep

__all__ = [
    "ALL",
    "AsyncMemory",
    "AttestmemError",
    "AuditEntry",
    "Backup",
    "CalibrationError",
    "CalibrationVersion",
    "Certificate",
    "CitationCheck",
    "Contested",
    "Denied",
    "Erased",
    "ErasureHeld",
    "ErasureIncomplete",
    "Evaluation",
    "Evidence",
    "FactRule",
    "Found",
    "Grant",
    "Hold",
    "IntegrityError",
    "InvalidInput",
    "IssuedToken",
    "LabelledQuestion",
    "MasterKeyError",
    "Memory",
    "ModelMismatch",
    "NeedsClarification",
    "NewerFormat",
    "NoMatch",
    "NotFound",
    "Page",
    "Policy",
    "Preview",
    "PrivacyRequest",
    "Record",
    "Report",
    "Restored",
    "Result",
    "ServiceUnavailable",
    "Stale",
    "StaleLog",
    "StoreError",
    "StoreLocked",
    "Sweep",
    "Token",
    "Unavailable",
    "Verification",
    "Verified",
    "VersionConflict",
    "read_policy",
    "restore",
    "verify_offline",
]
