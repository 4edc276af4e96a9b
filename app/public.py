"""The names that `attestmem` offers."""

from attestmem.access.lineage import Record
from attestmem.api.audit import read_register
from attestmem.api.calibration import CalibrationVersion
from attestmem.api.maintenance import MasterKeyRotation, VerifierKeys
from attestmem.api.records.writes import ImportReply
from attestmem.api.retention import read_policy
from attestmem.api.status import Status
from attestmem.api.store import Rebuilt
from attestmem.async_memory import AsyncMemory
from attestmem.audit.report.bundle import Report
from attestmem.audit.report.issue import LogPage, Proof
from attestmem.audit.report.summary import Summary
from attestmem.audit.trail.activity import DayOfRecalls
from attestmem.audit.trail.entry import AuditEntry, Returned
from attestmem.audit.trail.explanation import Explanation
from attestmem.audit.trail.exposure import Exposure, Touched, Touches, Written
from attestmem.audit.trail.filters import AuditPage
from attestmem.audit.verify.offline import Verified, verify_offline
from attestmem.inputs.arguments import Draft, ImportRow
from attestmem.ledger.errors import (
    AttestmemError,
    CalibrationError,
    ClockError,
    Denied,
    DiskFull,
    Erased,
    ErasureHeld,
    ErasureIncomplete,
    IntegrityError,
    InvalidInput,
    KeyMissing,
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
from attestmem.models.inference import Models
from attestmem.privacy.disclosures import Disclosure
from attestmem.privacy.mentions import Mention
from attestmem.privacy.package import (
    AccessPackage,
    Assessment,
    Export,
    Letter,
    Permission,
    PortableRecord,
    ReviewItem,
)
from attestmem.privacy.requests import PrivacyRequest, RequestStep
from attestmem.privacy.review import MentionToReview, Review
from attestmem.privacy.terms import ReachingGrant
from attestmem.recall.brief import Brief
from attestmem.recall.calibration.parameters import Combiner, Counts, TradeOff
from attestmem.recall.fitting.evaluation import Evaluation
from attestmem.recall.fitting.questions import LabelledQuestion
from attestmem.recall.followups import CitationCheck
from attestmem.recall.results import (
    AnsweredPart,
    Contested,
    Evidence,
    Found,
    NeedsClarification,
    NoMatch,
    Result,
    Stale,
    TrustBasis,
    Unavailable,
)
from attestmem.recall.rules import FactRule, FactRules
from attestmem.records.facts import FactAddress
from attestmem.records.grants import ALL, All, Grant, RoleHolder
from attestmem.records.pages import Page
from attestmem.records.people.matches import PersonMatch
from attestmem.records.people.register import Person, RegisterCounts, Registration
from attestmem.records.plan import ImportCounts
from attestmem.records.processing_register import Controller, Processing, Register, RegisterVersion
from attestmem.records.quarantine import QuarantinedVersion, VersionId
from attestmem.records.read import RecordPage
from attestmem.records.related import Related
from attestmem.records.tokens import IssuedToken, Token
from attestmem.recovery.backup.backup import Backup
from attestmem.recovery.repair.damage import Damage, Repair
from attestmem.retention.erasure.certificate import Certificate
from attestmem.retention.erasure.preview import Erasure, Kept, Preview
from attestmem.retention.erasure.recipients import Recipient
from attestmem.retention.expiry.destructions import Destruction
from attestmem.retention.expiry.marking import Mark, MarkCounts
from attestmem.retention.expiry.policy import (
    Ages,
    AuditAges,
    KeepRule,
    Policy,
    QueryAges,
    ScopeAges,
    TombstoneAges,
)
from attestmem.retention.expiry.policy_versions import PolicyChange, PolicyVersion
from attestmem.retention.expiry.review import Awaiting, Due
from attestmem.retention.holds import Hold
from attestmem.retention.notices.consumers import Consumer
from attestmem.retention.notices.outbox import Delivery, Notice
from attestmem.retention.sweep import Sweep
from attestmem.runtime.restoration import Restored, restore

__all__ = [
    "ALL",
    "AccessPackage",
    "Ages",
    "All",
    "AnsweredPart",
    "Assessment",
    "AsyncMemory",
    "AttestmemError",
    "AuditAges",
    "AuditEntry",
    "AuditPage",
    "Awaiting",
    "Backup",
    "Brief",
    "CalibrationError",
    "CalibrationVersion",
    "Certificate",
    "CitationCheck",
    "ClockError",
    "Combiner",
    "Consumer",
    "Contested",
    "Controller",
    "Counts",
    "Damage",
    "DayOfRecalls",
    "Delivery",
    "Denied",
    "Destruction",
    "Disclosure",
    "DiskFull",
    "Draft",
    "Due",
    "Erased",
    "Erasure",
    "ErasureHeld",
    "ErasureIncomplete",
    "Evaluation",
    "Evidence",
    "Explanation",
    "Export",
    "Exposure",
    "FactAddress",
    "FactRule",
    "FactRules",
    "Found",
    "Grant",
    "Hold",
    "ImportCounts",
    "ImportReply",
    "ImportRow",
    "IntegrityError",
    "InvalidInput",
    "IssuedToken",
    "KeepRule",
    "Kept",
    "KeyMissing",
    "LabelledQuestion",
    "Letter",
    "LogPage",
    "Mark",
    "MarkCounts",
    "MasterKeyError",
    "MasterKeyRotation",
    "Memory",
    "Mention",
    "MentionToReview",
    "ModelMismatch",
    "Models",
    "NeedsClarification",
    "NewerFormat",
    "NoMatch",
    "NotFound",
    "Notice",
    "Page",
    "Permission",
    "Person",
    "PersonMatch",
    "Policy",
    "PolicyChange",
    "PolicyVersion",
    "PortableRecord",
    "Preview",
    "PrivacyRequest",
    "Processing",
    "Proof",
    "QuarantinedVersion",
    "QueryAges",
    "ReachingGrant",
    "Rebuilt",
    "Recipient",
    "Record",
    "RecordPage",
    "Register",
    "RegisterCounts",
    "RegisterVersion",
    "Registration",
    "Related",
    "Repair",
    "Report",
    "RequestStep",
    "Restored",
    "Result",
    "Returned",
    "Review",
    "ReviewItem",
    "RoleHolder",
    "ScopeAges",
    "ServiceUnavailable",
    "Stale",
    "StaleLog",
    "Status",
    "StoreError",
    "StoreLocked",
    "Summary",
    "Sweep",
    "Token",
    "TombstoneAges",
    "Touched",
    "Touches",
    "TradeOff",
    "TrustBasis",
    "Unavailable",
    "Verification",
    "Verified",
    "VerifierKeys",
    "VersionConflict",
    "VersionId",
    "Written",
    "read_policy",
    "read_register",
    "restore",
    "verify_offline",
]
