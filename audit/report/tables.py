"""The tables of a report. Each has what happened in the period or stood during it, as at the period's end."""

from collections.abc import Callable, Iterator
from typing import Any

from attestmem.audit.report import released
from attestmem.audit.report.tally import Tally
from attestmem.audit.wording import ENDINGS
from attestmem.ledger.clock import DAY, SECOND, format_micros
from attestmem.ledger.events.base import PPM

_STOOD = "coalesce(ended, :stop) >= :start"
_MONTH = "printf('%04d-%02d', {0} / 100, {0} % 100) as {0}".format
_VERSION = "subject, scope, scope as scope_label, token, user, purpose from versions"
_BY_ENDING = ", ".join(f"sum(ending = '{ending}') as {ending}" for ending in (*ENDINGS, "denied"))

QUERIES = {
    "reads": """
        select position, time, receipt, by as principal, operation, outcome, cause, basis, possibly_erased,
            resolution, subject, returned, grants, emergency, profile, confidence, answerability, threshold,
            min_trust, calibration as calibration_version, rules as rules_version, policy as policy_version,
            as_of, token, user, purpose, tried_by is not null as trial
        from reads order by position""",
    "disclosures": """
        select position, time, receipt, by as principal, operation, record, version, d.subject, role,
            d.answerability, trust, emergency, token, user, purpose
        from disclosures as d cross join reads using (position) order by d.rowid""",
    "principals": f"""
        select by as principal, sum(ending != 'denied') as reads, {_BY_ENDING}
        from (select coalesce(tried_by, by) as by, coalesce(cause, outcome) as ending from reads
            union all select by, 'denied' from calls where denied)
        group by by order by by""",
    "denied-calls": "select position, time, by as principal, operation from calls where denied order by 1",
    "log-outages": """
        select position, time, recalls, first as first_at, last as last_at
        from log_outages order by position""",
    "trail-reads": """
        select position, time, by as principal, operation, read, subject
        from calls where not denied order by position""",
    "grants": f"""
        select position, time as granted_at, by, id, principal, coalesce(subject, 'all') as subject,
            coalesce(scope, 'all') as scope, actions, emergency, expires_at, ended as revoked_at, reads,
            case when ended < coalesce(expires_at, :stop) then 'revoked'
                when expires_at < :stop then 'expired' else 'in_force' end as state
        from grants where time >= :start or ({_STOOD} and coalesce(expires_at, :stop) > :start) or reads
        order by position""",
    "roles": f"""
        select position, time as assigned_at, by, principal, role, ended as removed_at
        from roles where {_STOOD} order by position""",
    "erasures": f"""
        select position, time as requested_at, by, id, subject, ground, held as was_held,
            started as started_at, ended as certified_at, certified as certificate_position, records,
            ended - time as seconds, ended - started as seconds_unheld,
            case when ended then 'certified' when started then 'under_way' else 'held' end as state
        from erasures where {_STOOD} order by position""",
    "early-erasures": f"""
        select m.position, m.time as requested_at, m.by, id as erasure, subject,
            m.records as within_min_keep, reason_given, ended as certified_at
        from early_erasures as m join erasures using (id) where {_STOOD} order by m.position""",
    "destructions": f"""
        select d.position, d.time, scope, class, {_MONTH("first_month")}, {_MONTH("last_month")}, d.records,
            authority, approvers, policy as policy_version, iif(ended, id, null) as certificate,
            ended as certified_at
        from destructions as d join erasures using (id) where {_STOOD} order by d.position""",
    "awaiting-events": """
        select record, subject, scope, scope as scope_label, event from awaiting order by rowid""",
    "holds": f"""
        select position, time as placed_at, by, id, 'legal_hold' as kind, subject, ground, ended as ended_at,
            scope, records as named_records, review_on, ended is null and review_on < :stop as review_due
        from holds where {_STOOD}
        union all select position, time, by, id, kind, subject, null, ended, null, null, null, null
        from restrictions where {_STOOD} order by position""",
    "requests": f"""
        select position, id, kind, subject, received_at as received_on, due_at - {DAY} as due_on,
            months as extended_months, answered as answered_at, ended as closed_at, state, refusal, erasure,
            notified as recipients_to_notify,
            case when answered < due_at then 'on_time' when answered then 'late'
                when due_at < :stop then 'overdue' else 'not_yet_due' end as deadline,
            unreviewed as unreviewed_mentions
        from requests where {_STOOD} order by position""",
    "notices": f"""
        select position, id, by as principal, kind, subject, cause, issued_at, due_at, lapsed as lapsed_at,
            ended as confirmed_at,
            case when ended < due_at then 'on_time' when ended then 'late'
                when due_at < :stop then 'overdue' else 'not_yet_due' end as deadline
        from notices where {_STOOD} order by position""",
    "sweeps": """
        select position, time, by, policy as policy_version, erasure, records, held, queries, tombstones,
            audit_days, names
        from sweeps where time >= :start order by position""",
    "writes": f"select position, time, by as principal, record, {_VERSION} where version = 1 order by 1",
    "corrections": f"""
        select position, time, by as principal, record, version, {_VERSION} where version > 1 order by 1""",
    "tokens": f"""
        select id, null as issuer, principal, time as issued_at, t.by, expires_at, ended as revoked_at,
            case when ended < expires_at then 'revoked' when expires_at < :stop then 'expired'
                else 'in_force' end as state,
            coalesce(events, 0) as events, tries as tries_after_revocation
        from tokens as t left join (select * from token_uses where issuer = '') using (id)
        where ({_STOOD} and expires_at > :start) or tries or events
        union all select id, issuer, by, null, null, null, null, null, events, 0
        from token_uses where issuer != '' order by issuer, issued_at, id""",
    "quarantines": f"""
        select position, time as placed_at, by, id as record, version, subject, ended as ended_at
        from quarantines where {_STOOD} order by position, version""",
    "oversight": """
        select position, time, by as principal, iif(ground is null, 'citation_check', 'override') as kind,
            read, ground, supported, token, user, purpose
        from oversight order by position""",
    "users": """
        select by as principal, user, purpose,
            sum(act = 'read') as reads, sum(act = 'write') as writes, sum(act = 'override') as overrides
        from (select by, user, purpose, 'read' as act from reads
            union all select by, user, purpose, 'write' from versions
            union all select by, user, purpose, 'override' from oversight where ground is not null)
        where coalesce(user, purpose) is not null group by 1, 2, 3 order by 1, 2, 3""",
    "answers": f"""
        select date(time / {SECOND}, 'unixepoch') as day, by as principal, operation, count(*) as reads,
            count(every) as checked, coalesce(sum(not every), 0) as failed,
            coalesce(sum(not last), 0) as failed_at_last
        from (select time, by, operation,
                (select min(supported) from checked where read = r.position) as every,
                (select supported from checked where read = r.position order by position desc) as last
            from reads as r where operation in ('recall', 'brief') and outcome != 'unavailable')
        group by 1, 2, 3 order by 1, 2, 3""",
    "answer-checks": """
        select position, time, receipt, by as principal,
            (select group_concat(read, ' ') from checked where position = c.position) as read_positions,
            supported, (select count(*) from claims where position = c.position) as claims, confidence,
            threshold, calibration as calibration_version, digest, grants, emergency, token, user, purpose
        from checks as c order by position""",
    "claims": """
        select position, time, receipt, by as principal, start, end, verdict, c.confidence,
            records as record_ids
        from claims as c cross join checks using (position) order by c.rowid""",
    "processing": "select * from processing order by label, scope",
}


def _conversion(tally: Tally, column: str) -> Callable[[Any], object] | None:
    if column in ("time", "as_of") or column.endswith("_at"):
        return format_micros
    if column.endswith("_on"):
        return lambda time: format_micros(time)[:10]
    if column in ("by", "principal"):
        return tally.name
    if column == "approvers":
        return lambda handles: [tally.name(each) for each in handles.split()]
    if column in ("user", "purpose"):
        return tally.stated
    if column == "scope_label":
        return tally.label
    if column in (
        "emergency",
        "possibly_erased",
        "was_held",
        "supported",
        "reason_given",
        "trial",
        "review_due",
    ):
        return bool
    if column in ("confidence", "answerability", "threshold", "min_trust", "trust"):
        return lambda score: score / PPM
    if column.startswith("seconds"):
        return lambda micros: micros / SECOND
    if column == "read_positions":
        return lambda positions: sorted(map(int, positions.split()))
    return str.split if column in ("grants", "actions", "record_ids") else None


def table(tally: Tally, name: str, clause: str = "") -> tuple[list[str], Iterator[dict[str, Any]]]:
    """The columns, and the rows one at a time. `clause` filters, orders or limits them."""
    cursor: Any = tally.rows(f"select * from ({QUERIES[name]}) {clause}" if clause else QUERIES[name])
    places = {each[0]: place for place, each in enumerate(cursor.description)}
    columns = released.COLUMNS.get(tally.statement.layout, {}).get(name) or list(places)
    conversions = [(column, convert) for column in columns if (convert := _conversion(tally, column))]

    def rows() -> Iterator[dict[str, Any]]:
        for found in cursor:
            row = {column: found[places[column]] for column in columns}
            for column, convert in conversions:
                if row[column] is not None:
                    row[column] = convert(row[column])
            yield row

    return columns, rows()
