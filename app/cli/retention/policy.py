"""The commands for policies and sweeps."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from attestmem.audit.wording import counted
from attestmem.cli import prompts
from attestmem.cli.declare import Output, Shared, command
from attestmem.cli.effects import Expect, agreed, digest_line, effect_lines
from attestmem.cli.options import argument, flag
from attestmem.cli.output import one_line, warn
from attestmem.cli.retention.schedules import DUE, CsvOption, DueBy, show, table_text
from attestmem.ledger.errors import InvalidInput

if TYPE_CHECKING:
    from attestmem.retention.expiry.policy_versions import PolicyVersion
    from attestmem.retention.sweep import Sweep


def _policy_text(current: "PolicyVersion") -> str:
    origin = "the default"
    if current.set_at is not None:
        origin = f"set on {current.set_at:%Y-%m-%d %H:%M} UTC by {one_line(current.set_by or '')}"
    return f"# Version {current.version}, {origin}\n{current.policy.to_toml()}"


@command("policy")
def policy(
    shared: Shared,
    file: Annotated[Path | None, argument("TOML that replaces the policy in force.")] = None,
    yes: Annotated[bool, flag("--yes", "Do not ask if stored records expire at once.")] = False,
    dry_run: Annotated[bool, flag("--dry-run", "Only check the file and show its effect.")] = False,
    expect: Expect = None,
    history: Annotated[bool, flag("--history", "Show every version.")] = False,
) -> Output:
    """Show or set how long records, queries, tombstones and audit facts are kept."""
    from attestmem.api.retention import read_policy

    if (history and file) or (file is None and (yes or dry_run or expect)):
        raise InvalidInput("--expect, --yes and --dry-run need a FILE, and --history takes none")
    if file is None:
        with shared.open() as memory:
            shown = memory.retention.policies() if history else [memory.retention.policy()]
        text = "\n\n".join(map(_policy_text, shown)) or "No policy was ever set."
        return shown if history else shown[0], text
    wanted = read_policy(file)
    with shared.open(create=not dry_run) as memory:
        change = memory.retention.set_policy(wanted, dry_run=True)
        for scope in change.empty_scopes:
            warn(f'no record has the scope "{one_line(scope)}".')
        if not (dry_run or yes or expect):
            heading = f"{counted(change.records_expiring, 'stored record')} would expire at once."
            expect = agreed(shared, change, change.effect, heading, "Set it?")
        if not dry_run:
            change = memory.retention.set_policy(wanted, confirm=yes, expect=expect)
    lines = effect_lines(change.effect)
    if not change.changed:
        lines = [f"This is the policy in force, version {change.version}."]
    elif dry_run:
        expiring = counted(change.records_expiring, "stored record")
        heading = f"This would be version {change.version}, and {expiring} would expire at once."
        lines = [heading, *lines, digest_line(change.effect)]
    else:
        lines = [f"Version {change.version} is in force.", *lines]
    return change, "\n".join(lines)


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
    lines = [
        f"{verb} {went}."
        if went
        else f"{verb} nothing."
        if done.awaiting_review or done.awaiting_restore
        else "Nothing is due."
    ]
    if done.awaiting_review:
        lines.append(
            f"Due, and waiting for `attestmem retention approve`: {counted(done.awaiting_review, 'record')}."
        )
    if done.awaiting_restore:
        waiting = counted(done.awaiting_restore, "record")
        lines.append(f"Due, and hidden until `attestmem confirm-restore`: {waiting}.")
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


@command("sweep")
def sweep(
    shared: Shared,
    dry_run: Annotated[bool, flag("--dry-run", "Only show what is due.")] = False,
    until: DueBy = None,
    as_csv: CsvOption = False,
    yes: Annotated[bool, flag("--yes", "Do not ask on a terminal.")] = False,
    expect: Expect = None,
) -> None:
    """Erase all that the policy says is due. It is safe to run at any time, as from cron."""
    if (until or as_csv) and not dry_run:
        raise InvalidInput("--until and --csv go with --dry-run")
    with shared.open() as memory:
        # From cron it carries out a policy that an officer has confirmed, as the server's own sweep does.
        if prompts.on_terminal() and not (dry_run or yes or expect):
            planned = memory.retention.sweep(dry_run=True)
            expect = agreed(shared, planned, planned.effect, _sweep_text(planned), "Sweep?")
        done = memory.retention.sweep(dry_run=dry_run, expect=expect)
        found = memory.retention.due(until) if dry_run else []
    if not dry_run:
        shared.emit(done, _sweep_text(done))
    elif as_csv:
        show(shared, found, DUE, as_csv, "")
    else:
        listed = f"\n\nDue {f'by {until}' if until else 'now'}:\n{table_text(found, DUE)}" if found else ""
        bound = f"\n{digest_line(done.effect)}" if done.effect.destroys else ""
        shared.emit({**dict(done), "due": found}, _sweep_text(done) + listed + bound)
