"""The names that `attestmem` offers. `python -m scripts.generate` writes this file."""

from attestmem.access.lineage import Record as Record
from attestmem.api.answers import CalibrationVersion as CalibrationVersion
from attestmem.api.audit import read_register as read_register
from attestmem.api.confinement import Confinement as Confinement
from attestmem.api.maintenance import MasterKeyRotation as MasterKeyRotation, VerifierKeys as VerifierKeys
from attestmem.api.records.quarantine import QuarantineChange as QuarantineChange
from attestmem.api.records.writes import ImportReply as ImportReply
from attestmem.api.retention import read_policy as read_policy
from attestmem.api.status import Status as Status
from attestmem.api.store import Rebuilt as Rebuilt
from attestmem.async_memory import AsyncMemory as AsyncMemory
from attestmem.audit.report.bundle import Report as Report
from attestmem.audit.report.figures import (
    CheckedAnswers as CheckedAnswers,
    Figures as Figures,
    Interval as Interval,
    Oversight as Oversight,
)
from attestmem.audit.report.issue import LogPage as LogPage, Proof as Proof
from attestmem.audit.report.summary import Summary as Summary
from attestmem.audit.trail.activity import DayOfRecalls as DayOfRecalls
from attestmem.audit.trail.checks import (
    CheckedRead as CheckedRead,
    CheckEntry as CheckEntry,
    ClaimEntry as ClaimEntry,
)
from attestmem.audit.trail.entry import AuditEntry as AuditEntry, Returned as Returned
from attestmem.audit.trail.explanation import Explanation as Explanation
from attestmem.audit.trail.exposure import (
    Exposure as Exposure,
    Touched as Touched,
    Touches as Touches,
    Written as Written,
)
from attestmem.audit.trail.filters import AuditPage as AuditPage
from attestmem.audit.verify.offline import Verified as Verified, verify_offline as verify_offline
from attestmem.inputs.arguments import Draft as Draft, ImportRow as ImportRow
from attestmem.ledger.errors import (
    AttestmemError as AttestmemError,
    CalibrationError as CalibrationError,
    ClockError as ClockError,
    Denied as Denied,
    DiskFull as DiskFull,
    Erased as Erased,
    ErasureHeld as ErasureHeld,
    ErasureIncomplete as ErasureIncomplete,
    IntegrityError as IntegrityError,
    InvalidInput as InvalidInput,
    KeyMissing as KeyMissing,
    MasterKeyError as MasterKeyError,
    ModelMismatch as ModelMismatch,
    NewerFormat as NewerFormat,
    NotFound as NotFound,
    ServiceUnavailable as ServiceUnavailable,
    StaleLog as StaleLog,
    StoreError as StoreError,
    StoreLocked as StoreLocked,
    VersionConflict as VersionConflict,
)
from attestmem.ledger.verification import Verification as Verification
from attestmem.memory import Memory as Memory
from attestmem.models.inference import Models as Models
from attestmem.privacy.coverage import ReachingGrant as ReachingGrant
from attestmem.privacy.decisions import Decision as Decision
from attestmem.privacy.disclosures import Disclosure as Disclosure, DisclosurePage as DisclosurePage
from attestmem.privacy.mentions import Mention as Mention
from attestmem.privacy.package import (
    AccessPackage as AccessPackage,
    Assessment as Assessment,
    Export as Export,
    Letter as Letter,
    MarkedText as MarkedText,
    PackageDraft as PackageDraft,
    Permission as Permission,
    PortableRecord as PortableRecord,
    ReviewItem as ReviewItem,
)
from attestmem.privacy.readers import Reader as Reader
from attestmem.privacy.requests import PrivacyRequest as PrivacyRequest, RequestStep as RequestStep
from attestmem.privacy.review import MentionToReview as MentionToReview, Review as Review
from attestmem.recall.answers.check import AnswerCheck as AnswerCheck, Claim as Claim
from attestmem.recall.answers.labelled import LabelledAnswer as LabelledAnswer
from attestmem.recall.brief import Brief as Brief
from attestmem.recall.calibration.parameters import (
    Combiner as Combiner,
    Counts as Counts,
    ErrorCount as ErrorCount,
    TradeOff as TradeOff,
)
from attestmem.recall.fitting.evaluation import (
    Bin as Bin,
    CoveragePoint as CoveragePoint,
    Estimate as Estimate,
    Evaluation as Evaluation,
    OutcomeFigures as OutcomeFigures,
    Trial as Trial,
)
from attestmem.recall.fitting.questions import LabelledQuestion as LabelledQuestion
from attestmem.recall.followups import CitationCheck as CitationCheck
from attestmem.recall.question import Turn as Turn
from attestmem.recall.results import (
    AnsweredPart as AnsweredPart,
    Contested as Contested,
    Evidence as Evidence,
    Found as Found,
    NeedsClarification as NeedsClarification,
    NoMatch as NoMatch,
    Result as Result,
    Stale as Stale,
    TrustBasis as TrustBasis,
    Unavailable as Unavailable,
)
from attestmem.recall.rules import FactRule as FactRule, FactRules as FactRules
from attestmem.records.facts import FactAddress as FactAddress
from attestmem.records.grants import ALL as ALL, All as All, Grant as Grant, RoleHolder as RoleHolder
from attestmem.records.pages import Page as Page
from attestmem.records.people.matches import PersonMatch as PersonMatch
from attestmem.records.people.register import (
    Person as Person,
    RegisterCounts as RegisterCounts,
    Registration as Registration,
)
from attestmem.records.processing_register import (
    Controller as Controller,
    Processing as Processing,
    Register as Register,
    RegisterVersion as RegisterVersion,
)
from attestmem.records.quarantine import QuarantinedVersion as QuarantinedVersion, VersionId as VersionId
from attestmem.records.read import RecordPage as RecordPage
from attestmem.records.related import Related as Related
from attestmem.records.tokens import IssuedToken as IssuedToken, Token as Token
from attestmem.recovery.backup.backup import Backup as Backup
from attestmem.recovery.backup.wait import RestoreWait as RestoreWait
from attestmem.recovery.repair.damage import Damage as Damage, Repair as Repair
from attestmem.retention.erasure.certificate import Certificate as Certificate
from attestmem.retention.erasure.effect import Effect as Effect
from attestmem.retention.erasure.preview import Erasure as Erasure, Kept as Kept, Preview as Preview
from attestmem.retention.erasure.recipients import Recipient as Recipient
from attestmem.retention.expiry.destructions import Destruction as Destruction
from attestmem.retention.expiry.marking import Mark as Mark, MarkCounts as MarkCounts
from attestmem.retention.expiry.policy import (
    Ages as Ages,
    AuditAges as AuditAges,
    KeepRule as KeepRule,
    Policy as Policy,
    QueryAges as QueryAges,
    ScopeAges as ScopeAges,
    TombstoneAges as TombstoneAges,
)
from attestmem.retention.expiry.policy_versions import (
    PolicyChange as PolicyChange,
    PolicyVersion as PolicyVersion,
)
from attestmem.retention.expiry.review import Awaiting as Awaiting, Due as Due
from attestmem.retention.holds import Hold as Hold
from attestmem.retention.notices.consumers import Consumer as Consumer
from attestmem.retention.notices.outbox import Delivery as Delivery, Notice as Notice
from attestmem.retention.sweep import Sweep as Sweep
from attestmem.runtime.attention import Attention as Attention
from attestmem.runtime.restoration import Restored as Restored, restore as restore
