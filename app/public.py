"""The names that `attestmem` offers."""

from attestmem.api.calibration import CalibrationVersion
from attestmem.api.retention import read_policy
from attestmem.async_memory import AsyncMemory
from attestmem.audit.report.bundle import Report
from attestmem.audit.trail.entry import AuditEntry
from attestmem.audit.verify.offline import Verified, verify_offline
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
from attestmem.projections.folds.tokens import IssuedToken, Token
from attestmem.projections.lineage import Record
from attestmem.projections.pages import Page
from attestmem.recall.fitting.evaluation import Evaluation
from attestmem.recall.fitting.questions import LabelledQuestion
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
from attestmem.records.grants import ALL, Grant
from attestmem.retention.backup.backup import Backup
from attestmem.retention.erasure.certificate import Certificate
from attestmem.retention.erasure.preview import Preview
from attestmem.retention.expiry.policy import Policy
from attestmem.retention.holds import Hold
from attestmem.retention.privacy.requests import PrivacyRequest
from attestmem.retention.sweep import Sweep
from attestmem.runtime.restoration import Restored, restore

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
