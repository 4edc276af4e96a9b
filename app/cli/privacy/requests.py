"""The commands for privacy requests."""

from typing import TYPE_CHECKING, Annotated, Any

from attestmem.audit.wording import counted
from attestmem.cli.declare import Output, Shared, command
from attestmem.cli.effects import DryRun, Expect, agreed, show_preview
from attestmem.cli.options import Yes, argument, flag, option
from attestmem.cli.output import one_line
from attestmem.cli.privacy.notices import delivery_text
from attestmem.cli.privacy.previews import near_text, preview_text, reason_for, warn_if_unexplained
from attestmem.cli.prompts import confirm
from attestmem.ledger.errors import InvalidInput, NotFound

if TYPE_CHECKING:
    from attestmem.access.lineage import Record
    from attestmem.memory import Memory
    from attestmem.privacy.coverage import ReachingGrant
    from attestmem.privacy.mentions import Mention
    from attestmem.privacy.requests import PrivacyRequest


RequestId = Annotated[str, argument("The request's id.", "ID")]
RecordIds = Annotated[list[str], argument("The ids of records under review.", "RECORD...")]
Reason = Annotated[str, option("Why, as the person is to be told.")]
NoteOption = Annotated[str | None, option("A note for the request's history.")]

_NO_MENTION = "No other record that seems to name the person is left to review."
_DONE = {
    "rectification": "Corrected",
    "restriction": "Restricted",
    "erasure": "Erased",
    "objection": "The objection covers",
}


def _row(found: "PrivacyRequest") -> str:
    who = one_line(found.subject or ("(name erased)" if found.erased else "(name not kept)"))
    state = "OVERDUE" if found.overdue else found.state
    return f"{found.id}  {found.kind:13}  {state:9}  received {found.received_on}  due {found.due_on}  {who}"


def reasons_by_record(pairs: list[str] | None, option: str) -> dict[str, str]:
    split = [pair.partition("=") for pair in pairs or ()]
    if not all(equals for _, equals, _ in split):
        raise InvalidInput(f"{option} takes RECORD=REASON")
    return {record.strip(): reason for record, _, reason in split}


def _grant_text(grant: "ReachingGrant") -> str:
    scope = "all scopes" if grant.scope is None else f"scope {one_line(grant.scope)}"
    purpose = "no purpose" if grant.purpose is None else f"purpose: {one_line(grant.purpose)}"
    return f"{one_line(grant.principal)}, {'all subjects, ' if grant.all_subjects else ''}{scope}, {purpose}"


def _summary(found: "PrivacyRequest") -> str:
    lines, records = [_row(found)], counted(found.records or 0, "record")
    terms = {"Scope": found.scope, "Purpose": found.purpose, "Records": ", ".join(found.named_records)}
    lines += [f"{label}: {one_line(value)}" for label, value in terms.items() if value]
    if found.subject is not None and not found.known:
        lines.append("The store has nothing under this name. Names are compared exactly.")
        lines.append("To look for the person: attestmem people find NAME")
    if found.answered_at and found.answered_at.date() > found.due_on:
        lines.append(f"Answered late, on {found.answered_at.date()}.")
    if found.state == "held":
        lines.append("A legal hold keeps records. They are restricted, and erased when it is released.")
        lines += [
            f"  Hold {each.hold} keeps {counted(len(each.records), 'record')}, on the ground {each.ground}."
            for each in found.kept
        ]
    elif found.state == "completed":
        lines.append(f"{_DONE.get(found.kind, 'Exported')} {records}.")
    elif found.refusal:
        lines.append(f"Ground: {found.refusal}.")
    if found.package_outdated and found.answered_at:
        lines.append("It was closed with a package that was out of date.")
    if found.unlinked:
        lines.append(f"Not covered: {counted(found.unlinked, 'unlinked subject')} called as the person is.")
    if found.unreviewed:
        lines.append(f"Not reviewed: {counted(found.unreviewed, 'record')} that may name the person.")
    if (
        found.kind in ("restriction", "objection")
        and found.records
        and not (found.restricted or found.outlives_erasure)
    ):
        lines.append(f"The {found.kind} has ended.")
    lines += [f"  Matched: {_grant_text(grant)}" for grant in found.matched_grants]
    lines += [f"  Not matched: {_grant_text(grant)}" for grant in found.unmatched_grants]
    if found.warning:
        lines.append(f"Warning: {one_line(found.warning)}")
    lines += near_text(found.near_matches)
    if found.outlives_erasure:
        lines.append("The objection binds whatever is written under the person's subjects again.")
    lines += [f"Certificate {each}." for each in found.certificates]
    if found.notify:
        lines.append(f"Recipients to notify: {', '.join(map(one_line, found.notify))}.")
    lines += [f"  Notice {delivery_text(each)}" for each in found.notices]
    return "\n".join(lines)


@command("request receive")
def receive(
    memory: "Memory",
    kind: Annotated[str, argument("access, portability, rectification, restriction, objection or erasure.")],
    subject: Annotated[str, option("Whom the request is about.")],
    received_on: Annotated[
        str | None, option("The day it arrived. Default: today in UTC.", "YYYY-MM-DD")
    ] = None,
    scope: Annotated[str | None, option("It is about this scope only.")] = None,
    purpose: Annotated[str | None, option("It is to stop the grants with this purpose.")] = None,
    record: Annotated[list[str] | None, option("It is about this record. Repeatable.", "ID")] = None,
    note: NoteOption = None,
) -> Output:
    """Log a request. It is due in one calendar month."""
    terms: dict[str, Any] = {"kind": kind.lower(), "received_on": received_on}
    found = memory.privacy.receive(
        subject=subject, note=note, scope=scope, purpose=purpose, records=record or None, **terms
    )
    return found, _summary(found)


@command("request list")
def list_requests(
    memory: "Memory",
    subject: Annotated[str | None, option("Only this person's.")] = None,
    overdue: Annotated[bool, flag("--overdue", "Only those past their deadline.")] = False,
    closed: Annotated[bool, flag("--all", "Closed ones too.")] = False,
) -> Output:
    """List the pending requests, earliest deadline first."""
    found = memory.privacy.requests(subject=subject, closed=closed, overdue=overdue)
    none = f"No request is {'overdue' if overdue else 'on record' if closed else 'pending'}."
    return found, "\n".join(map(_row, found)) or none


@command("request show")
def show(memory: "Memory", id: RequestId) -> Output:
    """Show a request and its history."""
    found = memory.privacy.request(id)
    steps = [
        f"  {step.time:%Y-%m-%d %H:%M} UTC  {step.action} by {one_line(step.by)}"
        + (f": {one_line(step.note)}" if step.note else "")
        for step in found.steps
    ]
    return found, "\n".join([_summary(found), *steps])


@command("request extend")
def extend(
    memory: "Memory", id: RequestId, reason: Reason, months: Annotated[int, option("1 or 2.")] = 2
) -> Output:
    """Put the deadline back, within the first month."""
    found = memory.privacy.extend(id, reason=reason, months=months)
    return found, _summary(found)


@command("request refuse")
def refuse(
    memory: "Memory",
    id: RequestId,
    ground: Annotated[str, option("identity_not_shown, unfounded, excessive, legal_exception or withdrawn.")],
    reason: Reason,
) -> Output:
    """Close a request without doing what it asks."""
    code: Any = ground.replace("-", "_")
    found = memory.privacy.refuse(id, ground=code, reason=reason)
    return found, _summary(found)


def unreviewed_text(request: str, count: int) -> str:
    return f"{counted(count, 'other record')} may name the person: attestmem request review {request}"


def _mention_text(mention: "Mention") -> str:
    return (
        f"{mention.record}  {mention.why.replace('_', ' ')} in {mention.field}: {one_line(mention.matched)}"
    )


def _version_text(record: "Record") -> str:
    where = f"{one_line(record.subject)}/{one_line(record.scope)}"
    return f"  {record.id} v{record.version}  {record.recorded_at:%Y-%m-%d}  {where}: {one_line(record.text)}"


@command("request search")
def search(memory: "Memory", subject: Annotated[str, option("The person to look for.")]) -> Output:
    """List other people's records that seem to name the person, and were not reviewed. It shows no text."""
    found = memory.privacy.search(subject)
    lines = list(map(_mention_text, found))
    try:
        memory.people.get(subject)
    except NotFound:
        lines.append(
            "The store knows no names of this subject, perhaps after an erasure. Search by each name as well."
        )
    return found, "\n".join(lines) or _NO_MENTION


@command("request review")
def review(memory: "Memory", id: RequestId) -> Output:
    """Read the person's records, and the others that seem to name them. Each read is logged."""
    found = memory.privacy.review(id)
    versions = sorted((*found.records, *found.earlier_versions), key=lambda each: each.recorded_at)
    lines = [f"The person has {counted(len(found.records), 'record')}.", *map(_version_text, versions)]
    for mention in found.mentions:
        lines += [f"To review: {_mention_text(mention)}", *map(_version_text, mention.history)]
    decide = f"For each: attestmem request confirm {id} RECORD, or dismiss in place of confirm."
    return found, "\n".join([*lines, decide if found.mentions else _NO_MENTION])


@command("request confirm")
def confirm_mentions(memory: "Memory", id: RequestId, records: RecordIds) -> Output:
    """Say that these records do name the person, so that erasures and holds reach them."""
    memory.privacy.confirm(id, records)
    return {"confirmed": records}, f"Confirmed {counted(len(records), 'record')}."


@command("request dismiss")
def dismiss(memory: "Memory", id: RequestId, records: RecordIds) -> Output:
    """Say that these records are not about the person."""
    memory.privacy.dismiss(id, records)
    return {"dismissed": records}, f"Dismissed {counted(len(records), 'record')}."


@command("request fulfil")
def fulfil(
    memory: "Memory",
    shared: Shared,
    id: RequestId,
    note: NoteOption = None,
    refuse: Annotated[
        list[str] | None,
        option("Why a record of a rectification stays as it is. Repeatable.", "RECORD=REASON"),
    ] = None,
    reason: Annotated[
        str | None, option("Why an erasure takes records inside their minimum keep time.")
    ] = None,
    yes: Annotated[bool, flag("--yes", "Do not ask before an erasure.")] = False,
    expect: Expect = None,
) -> Output:
    """Stop a use or erase; or close a request whose package or corrections have been made."""
    found = memory.privacy.request(id)
    if (
        found.kind == "erasure"
        and found.answered_at is None
        and found.subject is not None
        and not (yes or expect)
    ):
        extent: dict[str, Any] = {"subject": found.subject, "scope": found.scope}
        preview = memory.retention.preview(
            **({"records": found.named_records} if found.named_records else extent)
        )
        open_mentions = len(memory.privacy.search(found.subject))
        warning = [unreviewed_text(id, open_mentions)] if open_mentions else []
        shared.emit(preview, "\n".join([preview_text(preview), *warning]))
        reason = reason_for(preview, reason)
        confirm("Erase?", needs_yes="nothing was erased. An erasure cannot be undone, so it needs --yes")
        expect = preview.effect.digest
    found = memory.privacy.fulfil(
        id, note=note, refused=reasons_by_record(refuse, "--refuse"), reason=reason, expect=expect
    )
    for certificate in found.certificates:
        warn_if_unexplained(memory, certificate)
    return found, _summary(found)


@command("request lift")
def lift(
    memory: "Memory",
    shared: Shared,
    id: RequestId,
    yes: Yes = False,
    dry_run: DryRun = False,
    expect: Expect = None,
) -> Output | None:
    """End the restriction or the objection that a request brought about."""
    if dry_run or not (yes or expect):
        preview = memory.privacy.lift(id, dry_run=True)
        assert preview.effect is not None
        if dry_run:
            show_preview(shared, preview, preview.effect, _row(preview))
            return None
        expect = agreed(shared, preview, preview.effect, _row(preview), "Lift it?")
    found = memory.privacy.lift(id, expect=expect or None)
    return found, _summary(found)
