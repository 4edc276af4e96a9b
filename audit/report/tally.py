"""A bundle's events, folded into scratch tables. They spill to disk, so memory stays flat at any size.

The writer and the verifier both use this, and it sees nothing but the disclosed facts.
"""

import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import date
from typing import Any

from attestmem.access.schedules.deadline import start_of
from attestmem.audit.report.statement import OTHER_SCOPES, Accuracy, RecordClass, Statement
from attestmem.ledger.envelope import Envelope
from attestmem.ledger.errors import ServiceUnavailable
from attestmem.ledger.events import (
    access,
    erasure,
    log,
    notices,
    oversight,
    reads,
    records,
    requests,
    schedules,
    settings,
    tokens,
    trials,
)
from attestmem.ledger.events.base import Via
from attestmem.ledger.log import Entry

_SCHEMA = """
pragma journal_mode = off;
create table reads (
    position integer primary key, time, receipt, by, operation, outcome, cause, basis, possibly_erased,
    resolution, subject, returned, grants, emergency, profile, confidence, answerability, threshold,
    min_trust, calibration, rules, policy, as_of, token, user, purpose, tried_by);
create table disclosures (position, record, version, subject, role, answerability, trust);
create table calls (position integer primary key, time, by, operation, denied, read, subject);
create table grants (
    position integer primary key, time, by, id, principal, subject, scope, actions, expires_at, emergency,
    ended, reads default 0);
create table roles (position integer primary key, time, by, principal, role, ended);
create table restrictions (position integer primary key, time, by, id, subject, kind, ended);
create table holds (
    position integer primary key, time, by, id, subject, ground, scope, records, review_on, ended);
create table erasures (
    position integer primary key, time, by, id, subject, ground, held, started, ended, records, certified);
create table early_erasures (position integer primary key, time, by, id, records, reason_given);
create table destructions (
    position integer primary key, time, by, id, scope, class, authority, policy, records, first_month,
    last_month, approvers);
create table awaiting (record, subject, scope, event);
create table requests (
    position integer primary key, time, by, id, kind, subject, received_at, due_at, months default 0,
    answered, ended, state default 'open', refusal, erasure, notified, unreviewed);
create table notices (
    position integer primary key, time, by, id, kind, subject, cause, issued_at, due_at, lapsed, ended);
create table sweeps (
    position integer primary key, time, by, policy, erasure, records, held, queries, tombstones, audit_days,
    names);
create table log_outages (position integer primary key, time, by, recalls, first, last);
create table versions (
    position integer primary key, time, by, record, version, subject, scope, token, user, purpose);
create table tokens (
    position integer primary key, time, by, id, principal, expires_at, ended, tries default 0);
create table token_uses (id, issuer, by, events, primary key (id, issuer));
create table oversight (
    position integer primary key, time, by, read, ground, supported, token, user, purpose);
create table checks (
    position integer primary key, time, receipt, by, supported, confidence, threshold, calibration, digest,
    grants, emergency, token, user, purpose);
create table claims (position, start, end, verdict, confidence, records);
create table checked (read, position, supported, primary key (read, position));
create table quarantines (position, time, by, id, version, subject, ended);
create table processing (
    scope, label, purposes, legal_basis, data_subjects, categories, recipients, transfers);
create index checked_position on checked (position);
create index claims_position on claims (position);
create index roles_id on roles (principal, role);
"""
_BY_ID = ("grants", "restrictions", "holds", "erasures", "requests", "notices", "tokens", "quarantines")


class Tally:
    def __init__(self, statement: Statement, database: sqlite3.Connection) -> None:
        self.statement, self.period, self._database = statement, statement.period, database
        database.executescript(_SCHEMA + "".join(f"create index {t}_id on {t} (id);" for t in _BY_ID))
        database.row_factory = sqlite3.Row
        self.types: Counter[str] = Counter()
        """The period's events by type, and likewise those of them whose facts have expired."""
        self.expired: Counter[str] = Counter()
        self.size = 0
        self.began = 0
        self.calibrations: dict[int, Accuracy] = {}
        self.policy = settings.RetentionPolicySet(by="", version=0)
        self.restores: list[Entry[log.LogRestored]] = []
        self.rotations: list[Entry[log.SigningKeyRotated]] = []
        self.registers: dict[int, Entry[oversight.RegisterSet]] = {}
        self._scopes = statement.processing.scopes if statement.processing else {}
        for scope, processing in self._scopes.items():
            told = {name: "; ".join(each) if isinstance(each, tuple) else each for name, each in processing}
            self._put("processing", {"scope": scope, **told})
        for each in statement.awaiting:
            self._put("awaiting", dict(each))

    def rows(self, query: str, **values: object) -> Iterator[sqlite3.Row]:
        """`query` may use `:start` and `:stop`, the period's bounds."""
        return self._database.execute(query, {"start": self.period.start, "stop": self.period.stop, **values})

    def value(self, query: str, **values: object) -> Any:
        row = next(self.rows(query, **values), None)
        return None if row is None else row[0]

    def name(self, handle: str) -> str:
        return self.statement.principals.get(handle, handle)

    def stated(self, handle: str) -> str:
        return self.statement.stated.get(handle, handle)

    def label(self, scope: str) -> str | None:
        return self._scopes[scope].label if scope in self._scopes else None

    def record_class(self, policy: int, scope: str) -> RecordClass:
        """Its name is the scope's label in the register of processing, if it has one."""
        classes = self.statement.classes.get(policy, {})
        found = classes.get(scope) or classes.get(OTHER_SCOPES) or RecordClass(name=None, authority=None)
        return found.model_copy(update={"name": self.label(scope) or found.name})

    def awaits(self, event: reads.CauseAttributed) -> bool:
        query = "select 1 from reads where position = :read and outcome = 'no_match' and cause is null"
        return self.value(query, read=event.read) is not None

    def first_without_cause(self) -> int | None:
        query = "select min(position) from reads where outcome = 'no_match' and cause is null"
        position: int | None = self.value(query)
        return position

    def add(self, envelope: Envelope, entry: Entry[Any] | None) -> None:
        self.size += 1
        self.began = self.began or envelope.time
        if envelope.time in self.period:
            self.types[envelope.type] += 1
            if entry is None:
                self.expired[envelope.type] += 1
            elif entry.via and entry.via.token:
                _token_used(self, entry.via, getattr(entry.event, "by", None))
        if entry is not None and (fold := _FOLDS.get(type(entry.event))):
            fold(self, entry)

    def insert(self, table: str, entry: Entry[Any], *fields: str, **values: object) -> None:
        """A row for the event, with these of its fields and these further values."""
        row = {name: getattr(entry.event, name, None) for name in ("by", *fields)}
        self._put(table, {**row, **values, "position": entry.position, "time": entry.time})

    def _put(self, table: str, row: dict[str, object]) -> None:
        marks = ",".join("?" * len(row))
        self._database.execute(f"insert into {table} ({','.join(row)}) values ({marks})", [*row.values()])

    def update(self, table: str, id: str, **values: object) -> None:
        """Change what has not ended yet. A restore may repeat an event, and the first one counts."""
        changes = ",".join(f"{name} = :{name}" for name in values)
        self.rows(f"update {table} set {changes} where id = :id and ended is null", id=id, **values)


@contextmanager
def tallying(statement: Statement) -> Iterator[Tally]:
    # An empty name gives a private file in the temporary folder, which SQLite unlinks at once.
    with closing(sqlite3.connect("")) as database:
        try:
            yield Tally(statement, database)
        except sqlite3.OperationalError as error:
            raise ServiceUnavailable(f"the scratch tables in the temporary folder failed: {error}") from None


_SCORES = ("profile", "confidence", "answerability", "threshold", "min_trust")
_VERSIONS = ("calibration", "rules", "policy")


def _via(entry: Entry[Any]) -> dict[str, str | None]:
    return {name: getattr(entry.via, name, None) for name in ("token", "user", "purpose")}


def _token_used(tally: Tally, via: Via, by: str | None) -> None:
    again = "on conflict (id, issuer) do update set events = events + 1, by = coalesce(by, :by)"
    query = f"insert into token_uses values (:id, :issuer, :by, 1) {again}"
    tally.rows(query, id=via.token, issuer=via.issuer or "", by=by)


def _revoked_token_used(tally: Tally, entry: Entry[tokens.RevokedTokenUsed]) -> None:
    tally.rows("update tokens set tries = tries + :tries where id = :token", **vars(entry.event))


def _written(tally: Tally, entry: Entry[records.MemoryWritten | records.MemoryCorrected]) -> None:
    version = getattr(entry.event, "version", 1)
    tally.insert("versions", entry, "record", "subject", "scope", version=version, **_via(entry))


def _overseen(tally: Tally, entry: Entry[oversight.AnswerOverridden | oversight.CitationsChecked]) -> None:
    tally.insert("oversight", entry, "read", "ground", "supported", **_via(entry))


def _quarantined(tally: Tally, entry: Entry[oversight.VersionsQuarantined]) -> None:
    for version in entry.event.versions:
        tally.insert("quarantines", entry, "subject", id=entry.event.record, version=version)


def _quarantine_lifted(tally: Tally, entry: Entry[oversight.QuarantineLifted]) -> None:
    query = "update quarantines set ended = :time where id = :id and version = :version and ended is null"
    for version in entry.event.versions:
        tally.rows(query, time=entry.time, id=entry.event.record, version=version)


def _withdrawn(tally: Tally, entry: Entry[erasure.RecordsWithdrawn]) -> None:
    for record in entry.event.records:
        tally.update("quarantines", record, ended=entry.time)


def _read(tally: Tally, entry: Entry[reads.RecallAnswered | reads.RecordsRead]) -> None:
    event = entry.event
    # An outage scored nothing, and its zeros are only placeholders.
    scored = () if event.outcome == "unavailable" else (*_SCORES, *_VERSIONS)
    tally.insert(
        "reads",
        entry,
        *("receipt", "outcome", "subject", "emergency", "as_of", *scored),
        operation=getattr(event, "operation", "recall"),
        returned=len(event.disclosed),
        grants=" ".join(event.grants),
        **_via(entry),
    )
    for each in event.disclosed:
        columns = ":position, :record, :version, :subject, :role, :answerability, :trust"
        tally.rows(f"insert into disclosures values ({columns})", position=entry.position, **vars(each))
    _used(tally, event.grants)


def _used(tally: Tally, grants: tuple[str, ...]) -> None:
    for grant in grants:
        tally.rows("update grants set reads = reads + 1 where id = :id", id=grant)


def _checked(tally: Tally, entry: Entry[reads.AnswerChecked]) -> None:
    """Checks are counted apart from other reads, or each would pass for one more answered question."""
    event, position = entry.event, entry.position
    fields = ("receipt", "supported", "confidence", "threshold", "calibration", "digest", "emergency")
    tally.insert("checks", entry, *fields, grants=" ".join(event.grants), **_via(entry))
    for claim in event.claims:
        query = "insert into claims values (:position, :start, :end, :verdict, :confidence, :records)"
        tally.rows(query, position=position, **vars(claim) | {"records": " ".join(claim.records)})
    for read in event.reads:
        query = "insert into checked values (:read, :position, :supported)"
        tally.rows(query, read=read, position=position, supported=event.supported)
    _used(tally, event.grants)


def _attributed(tally: Tally, entry: Entry[reads.CauseAttributed]) -> None:
    changes = "cause = :cause, basis = :basis, possibly_erased = :possibly_erased"
    awaiting = "position = :read and outcome = 'no_match' and cause is null"
    tally.rows(f"update reads set {changes} where {awaiting}", **vars(entry.event))


def _resolved(tally: Tally, entry: Entry[reads.AbstentionResolved]) -> None:
    tally.rows("update reads set resolution = :resolution where position = :read", **vars(entry.event))


def _tried(tally: Tally, entry: Entry[trials.RecallTried]) -> None:
    tally.rows("update reads set tried_by = :by where position = :read", **vars(entry.event))


def _granted(tally: Tally, entry: Entry[access.AccessGranted]) -> None:
    terms = ("principal", "subject", "scope", "expires_at", "emergency")
    tally.insert("grants", entry, *terms, id=entry.event.grant, actions=" ".join(entry.event.actions))


def _role_removed(tally: Tally, entry: Entry[access.RoleRemoved]) -> None:
    held = "principal = :principal and role = :role and ended is null"
    tally.rows(f"update roles set ended = :time where {held}", time=entry.time, **vars(entry.event))


def _hold_placed(tally: Tally, entry: Entry[erasure.HoldPlaced]) -> None:
    event = entry.event
    review_on = event.review_on and start_of(date.fromordinal(event.review_on))
    terms = {"records": len(event.records) or None, "review_on": review_on}
    tally.insert("holds", entry, "subject", "ground", "scope", id=event.hold, **terms)


def _destruction_listed(tally: Tally, entry: Entry[schedules.DestructionListed]) -> None:
    event = entry.event
    kind = tally.record_class(event.policy, event.scope)
    tally.insert(
        "destructions",
        entry,
        *("scope", "policy", "records", "first_month", "last_month"),
        id=event.erasure,
        approvers=" ".join(event.approvers),
        **{"class": kind.name, "authority": kind.authority},
    )


def _erasure_requested(tally: Tally, entry: Entry[erasure.ErasureRequested]) -> None:
    started = None if entry.event.held else entry.time
    tally.insert("erasures", entry, "subject", "ground", "held", id=entry.event.erasure, started=started)


def _certified(tally: Tally, entry: Entry[erasure.ErasureCertified]) -> None:
    event = entry.event
    tally.update("erasures", event.erasure, ended=entry.time, records=event.records, certified=entry.position)


def _extended(tally: Tally, entry: Entry[requests.RequestExtended]) -> None:
    event = entry.event
    tally.update("requests", event.request, state="extended", months=event.months, due_at=event.due_at)


def _acted_on(tally: Tally, entry: Entry[requests.RequestActedOn]) -> None:
    event, state = entry.event, "held" if entry.event.held else "erasing"
    tally.update(
        "requests",
        event.request,
        state=state,
        answered=entry.time,
        notified=len(event.notify),
        unreviewed=event.unreviewed,
    )


def _completed(tally: Tally, entry: Entry[requests.RequestCompleted]) -> None:
    event = entry.event
    tally.update("requests", event.request, state="completed", ended=entry.time, erasure=event.erasure)


def _refused(tally: Tally, entry: Entry[requests.RequestRefused]) -> None:
    times = {"answered": entry.time, "ended": entry.time}
    tally.update("requests", entry.event.request, state="refused", refusal=entry.event.ground, **times)


def _restricted(tally: Tally, entry: Entry[access.SubjectRestricted | requests.SubjectExcluded]) -> None:
    kind = "objection" if getattr(entry.event, "objection", False) else "restriction"
    tally.insert("restrictions", entry, "subject", id=entry.event.restriction, kind=kind)


def _notice_issued(tally: Tally, entry: Entry[notices.NoticeIssued]) -> None:
    terms = ("kind", "subject", "cause", "issued_at", "due_at")
    tally.insert("notices", entry, *terms, id=entry.event.notice, by=entry.event.consumer)


def _notice_closed(tally: Tally, entry: Entry[notices.NoticeClosed]) -> None:
    """One that lapsed has not ended: it is overdue until it is confirmed."""
    tally.update(
        "notices", entry.event.notice, **{"ended" if entry.event.confirmed else "lapsed": entry.time}
    )


def _calibrated(tally: Tally, entry: Entry[settings.CalibrationSet]) -> None:
    tally.calibrations[entry.event.version] = Accuracy.model_validate_json(entry.event.calibration)


def _policy_set(tally: Tally, entry: Entry[settings.RetentionPolicySet]) -> None:
    tally.policy = entry.event


_SWEPT = ("policy", "erasure", "records", "held", "queries", "tombstones", "audit_days", "names")
_FOLDS: dict[type, Callable[[Tally, Entry[Any]], None]] = {
    reads.RecallAnswered: _read,
    reads.RecordsRead: _read,
    reads.AnswerChecked: _checked,
    reads.CauseAttributed: _attributed,
    reads.AbstentionResolved: _resolved,
    reads.OutagesCounted: lambda t, e: t.insert("log_outages", e, "recalls", "first", "last"),
    reads.CallDenied: lambda t, e: t.insert("calls", e, "operation", denied=True),
    reads.AuditRead: lambda t, e: t.insert("calls", e, "operation", "read", "subject", denied=False),
    records.MemoryWritten: _written,
    records.MemoryCorrected: _written,
    oversight.AnswerOverridden: _overseen,
    oversight.CitationsChecked: _overseen,
    oversight.VersionsQuarantined: _quarantined,
    oversight.QuarantineLifted: _quarantine_lifted,
    erasure.RecordsWithdrawn: _withdrawn,
    oversight.RegisterSet: lambda t, e: t.registers.update({e.event.version: e}),
    tokens.TokenIssued: lambda t, e: t.insert("tokens", e, "principal", "expires_at", id=e.event.token),
    tokens.TokenRevoked: lambda t, e: t.update("tokens", e.event.token, ended=e.time),
    tokens.RevokedTokenUsed: _revoked_token_used,
    access.AccessGranted: _granted,
    access.AccessRevoked: lambda t, e: t.update("grants", e.event.grant, ended=e.time),
    access.RoleAssigned: lambda t, e: t.insert("roles", e, "principal", "role"),
    access.RoleRemoved: _role_removed,
    access.SubjectRestricted: _restricted,
    requests.SubjectExcluded: _restricted,
    notices.NoticeIssued: _notice_issued,
    notices.NoticeClosed: _notice_closed,
    access.RestrictionLifted: lambda t, e: t.update("restrictions", e.event.restriction, ended=e.time),
    erasure.HoldPlaced: _hold_placed,
    erasure.HoldReleased: lambda t, e: t.update("holds", e.event.hold, ended=e.time),
    erasure.ErasureRequested: _erasure_requested,
    erasure.ErasureResumed: lambda t, e: t.update("erasures", e.event.erasure, started=e.time),
    erasure.ErasureCertified: _certified,
    schedules.DestructionListed: _destruction_listed,
    schedules.MinimumOverridden: lambda t, e: t.insert(
        "early_erasures", e, "records", "reason_given", id=e.event.erasure
    ),
    requests.RequestReceived: lambda t, e: t.insert(
        "requests", e, "kind", "subject", "received_at", "due_at", id=e.event.request
    ),
    trials.RecallTried: _tried,
    requests.RequestExtended: _extended,
    requests.RequestActedOn: _acted_on,
    requests.RequestCompleted: _completed,
    requests.RequestRefused: _refused,
    requests.SweepCompleted: lambda t, e: t.insert("sweeps", e, *_SWEPT),
    settings.CalibrationSet: _calibrated,
    settings.RetentionPolicySet: _policy_set,
    log.LogRestored: lambda t, e: t.restores.append(e),
    log.SigningKeyRotated: lambda t, e: t.rotations.append(e),
}
