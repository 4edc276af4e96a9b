"""The commands for legal holds, policies and sweeps."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from attestmem.audit.wording import counted
from attestmem.cli.common import AsOption, JsonOption, StoreOption, emit, one_line, opened, printable, stderr
from attestmem.cli.officer.schedules import DUE, CsvOption, UntilOption, show, table_text
from attestmem.cli.prompts import ask, confirm, on_terminal
from attestmem.ledger.errors import Denied, InvalidInput

if TYPE_CHECKING:
    from attestmem.memory import Memory
    from attestmem.retention.erasure.preview import Preview
    from attestmem.retention.expiry.policy_versions import PolicyVersion
    from attestmem.retention.holds import Hold
    from attestmem.retention.sweep import Sweep


def near_text(subjects: Sequence[str]) -> list[str]:
    return (
        ["Subjects are compared exactly. Did you mean:", *(f"  {one_line(each)}" for each in subjects)]
        if subjects
        else []
    )


def preview_text(preview: "Preview") -> str:
    versions = f" ({counted(preview.versions, 'version')})" if preview.records else ""
    lines = [f"Would erase {counted(len(preview.records), 'record')}{versions}."]
    lines += near_text(preview.near_matches)
    if len(preview.subjects) > 1:
        lines.append(f"The person is stored as: {'; '.join(map(one_line, preview.subjects))}.")
    if preview.principals:
        called = "; ".join(map(one_line, preview.principals))
        lines.append(f"Principals that would lose their access and get a pseudonym: {called}.")
    notes = {
        "Of those, linked by a mention or derived from an erased record": preview.linked,
        "Inside the minimum keep time, which calls for a reason": preview.within_min_keep,
        "Grants that would be revoked": preview.grants,
        "Ids that match no record": preview.not_found,
    }
    lines += [f"{note}: {count:,}." for note, count in notes.items() if count]
    if preview.holds:
        lines.append(
            f"On legal hold: {counted(len(preview.held), 'record')}, to be restricted now and erased on the "
            f"release of {', '.join(preview.holds)}."
        )
    lines += [
        f"  {each.hold} keeps {counted(len(each.records), 'record')}: {each.ground}" for each in preview.kept
    ]
    lines.append("Received by:" if preview.recipients else "No one is on record as having received them.")
    lines += [
        f"  {one_line(each.principal)}: {counted(each.records, 'record')} in {counted(each.reads, 'read')}, "
        f"last on {each.last_read_at:%Y-%m-%d}"
        for each in preview.recipients
    ]
    return "\n".join(lines)


def reason_for(preview: "Preview", given: str | None) -> str | None:
    """On a terminal, an erasure inside the minimum keep time asks for the reason that was not given."""
    if given is None and preview.within_min_keep and on_terminal():
        return ask("Reason for erasing records inside their minimum keep time:") or None
    return given


def warn_if_unexplained(memory: "Memory", certificate: str) -> None:
    with suppress(Denied):  # The caller may have been the person, and has then lost the role.
        for each in memory.retention.erasures_page(newest_first=True, limit=10).items:
            if each.id == certificate and each.within_min_keep and each.reason is None:
                stderr.print(
                    f"Warning: erased {counted(each.within_min_keep, 'record')} inside the minimum keep time "
                    "with no --reason. The report flags this."
                )


def _hold_text(held: "Hold") -> str:
    late = f"\nToo late for {counted(held.too_late_for, 'record')} being erased." if held.too_late_for else ""
    terms = f"{held.ground}, since {held.placed_at:%Y-%m-%d}, keeps {counted(held.records, 'record')}"
    terms += f" of the scope {one_line(held.scope)}" if held.scope else " by id" if held.named else ""
    terms += f", to be reviewed on {held.review_on}" if held.review_on else ""
    return f"{held.id}  {one_line(held.subject or '')}  {terms}: {one_line(held.reason or '')}{late}"


def _release(
    id: str, store: Path | None, principal: str | None, as_json: bool, *, dry_run: bool, yes: bool
) -> None:
    # A script is not asked, as it never was.
    if dry_run or (on_terminal() and not yes):
        with opened(store, principal) as memory:
            foreseen = memory.retention.release(id, dry_run=True)
        lines = [
            _hold_text(foreseen),
            f"Its release would erase {counted(len(foreseen.erases), 'record')} at once.",
            *(f"  {each}" for each in foreseen.erases),
            *([f"{foreseen.expires:,} more would go in the next sweep."] if foreseen.expires else []),
        ]
        emit(foreseen, as_json, "\n".join(lines))
        if dry_run:
            return
        confirm("Release?", needs_yes="the hold was not released")
    with opened(store, principal) as memory:
        before = {each.id for each in memory.retention.erasures() if each.state == "certified"}
        released = memory.retention.release(id)
        lines = [
            f"Erased {counted(each.records_erased or 0, 'record')}. Certificate {each.id}."
            for each in memory.retention.erasures()
            if each.id not in before and each.state == "certified"
        ]
    emit(released, as_json, "\n".join(["Released.", *lines]))


def hold(
    subject: Annotated[str | None, typer.Option(help="Place a hold on this person.")] = None,
    reason: Annotated[str | None, typer.Option(help="Why, such as a case number.")] = None,
    ground: Annotated[
        str | None,
        typer.Option(help="legal_claims (default), legal_obligation, public_health, research or expression."),
    ] = None,
    scope: Annotated[str | None, typer.Option(help="Hold only this scope.")] = None,
    record: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Hold only this record. Repeatable.")
    ] = None,
    review_on: Annotated[
        str | None, typer.Option(metavar="DATE", help="When to review it. Default: in a year.")
    ] = None,
    release: Annotated[
        str | None,
        typer.Option(metavar="ID", help="End this hold, and finish the erasures that it kept back."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show what the release would erase.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask before a release.")] = False,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Place or release a legal hold, or list those in force."""
    placing = bool(record) or any(each is not None for each in (subject, reason, ground, scope, review_on))
    if placing and ((subject is None and not record) or reason is None or release is not None):
        raise InvalidInput("give --subject and --reason to place a hold, or --release alone to end one")
    if release is not None:
        _release(release, store, principal, as_json, dry_run=dry_run, yes=yes)
        return
    if dry_run:
        raise InvalidInput("--dry-run goes with --release")
    with opened(store, principal) as memory:
        if reason is not None:
            terms: dict[str, Any] = {
                "ground": (ground or "legal_claims").replace("-", "_"),
                "review_on": review_on,
            }
            placed = memory.retention.hold(
                subject=subject, reason=reason, scope=scope, records=record or None, **terms
            )
            emit(placed, as_json, _hold_text(placed))
            if not placed.records:
                where = "" if scope is None else " in this scope"
                stderr.print(f"Warning: this subject has no records{where} now. Names are compared exactly.")
        else:
            found = memory.retention.holds()
            emit(found, as_json, "\n".join(map(_hold_text, found)) or "No hold is in force.")


def _policy_text(current: "PolicyVersion") -> str:
    origin = "the default"
    if current.set_at is not None:
        origin = f"set on {current.set_at:%Y-%m-%d %H:%M} UTC by {one_line(current.set_by or '')}"
    return f"# Version {current.version}, {origin}\n{current.policy.to_toml()}"


def policy(
    file: Annotated[Path | None, typer.Argument(help="TOML that replaces the policy in force.")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask if stored records expire at once.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only check the file and show its effect.")
    ] = False,
    history: Annotated[bool, typer.Option("--history", help="Show every version.")] = False,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show or set how long records, queries, tombstones and audit facts are kept."""
    from attestmem.api.retention import read_policy

    if (history and file) or (file is None and (yes or dry_run)):
        raise InvalidInput("--yes and --dry-run need a FILE, and --history takes none")
    if file is None:
        with opened(store, principal) as memory:
            shown = memory.retention.policies() if history else [memory.retention.policy()]
        text = "\n\n".join(map(_policy_text, shown)) or "No policy was ever set."
        emit(shown if history else shown[0], as_json, text)
        return
    wanted = read_policy(file)
    with opened(store, principal, create=not dry_run) as memory:
        change = memory.retention.set_policy(wanted, dry_run=True)
        for scope in change.empty_scopes:
            stderr.print(printable(f'Warning: no record has the scope "{one_line(scope)}".'))
        expiring = counted(change.records_expiring, "stored record")
        if change.records_expiring and not (yes or dry_run):
            effect = f"{expiring} would expire at once"
            confirm(f"{effect}. Set it?", needs_yes=f"the policy was not set: {effect}, so it needs --yes")
        if not dry_run:
            change = memory.retention.set_policy(wanted, confirm=yes or change.records_expiring > 0)
    if not change.changed:
        text = f"This is the policy in force, version {change.version}."
    elif dry_run:
        text = f"This would be version {change.version}, and {expiring} would expire at once."
    else:
        gone = f" {expiring} expired, for the next sweep to erase." if change.records_expiring else ""
        text = f"Version {change.version} is in force.{gone}"
    emit(change, as_json, text)


def _sweep_text(done: "Sweep") -> str:
    if done.outcome == "busy":
        return "Another sweep is running."
    amounts = [
        (done.records, "record", None),
        (done.queries, "kept query", "kept queries"),
        (done.tombstones, "tombstone", None),
        (done.audit_days, "day of audit facts", "days of audit facts"),
        (done.names, "unused name", None),
    ]
    went = ", ".join(counted(*amount) for amount in amounts if amount[0])
    verb = "Would erase" if done.outcome == "dry_run" else "Erased"
    lines = [f"{verb} {went}." if went else f"{verb} nothing." if done.awaiting_review else "Nothing is due."]
    if done.awaiting_review:
        lines.append(
            f"Due, and waiting for `attestmem retention approve`: {counted(done.awaiting_review, 'record')}."
        )
    if done.certificate:
        lines.append(f"Certificate {done.certificate}.")
    if done.held:
        lines.append(
            f"Legal holds and restrictions keep {counted(done.held, 'record')} that would have gone."
        )
    if done.audit_held_back:
        lines.append("Legal holds keep audit facts past their age.")
    if not done.policy:
        lines.append("No policy is set, so records never expire. Set one with `attestmem policy FILE`.")
    return "\n".join(lines)


def sweep(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what is due.")] = False,
    until: UntilOption = None,
    as_csv: CsvOption = False,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Erase all that the policy says is due. It is safe to run at any time, as from cron."""
    if (until or as_csv) and not dry_run:
        raise InvalidInput("--until and --csv go with --dry-run")
    with opened(store, principal) as memory:
        done = memory.retention.sweep(dry_run=dry_run)
        found = memory.retention.due(until) if dry_run else []
    if not dry_run:
        emit(done, as_json, _sweep_text(done))
    elif as_csv:
        show(found, DUE, as_json, as_csv, "")
    else:
        listed = f"\n\nDue {f'by {until}' if until else 'now'}:\n{table_text(found, DUE)}" if found else ""
        emit({**dict(done), "due": found}, as_json, _sweep_text(done) + listed)
