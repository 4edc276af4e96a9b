"""The commands that read the audit trail, and add an override to it."""

import sys
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any

from attestmem.cli.audit.incidents import TokenOption
from attestmem.cli.declare import Output, Shared, command
from attestmem.cli.options import Since, Until, argument, flag, option
from attestmem.cli.output import one_line, stderr

if TYPE_CHECKING:
    from attestmem.audit.trail.entry import AuditEntry
    from attestmem.memory import Memory


@command("audit explain")
def explain(
    memory: "Memory", receipt: Annotated[str, argument("From a recall's result, or `audit list`.", "RECEIPT")]
) -> Output:
    """Tell one read in plain words, with the true cause if it was an abstention."""
    told = memory.audit.explain(receipt)
    return told, told.text


def _row(entry: "AuditEntry") -> str:
    how: str = entry.cause or entry.outcome
    if entry.operation == "check":
        how = "supported" if entry.checks[0].supported else "not supported"
    ending = f"{how}{' EMERGENCY' if entry.emergency else ''}"
    user = f" for {one_line(entry.user)}" if entry.user else ""
    start = f"{entry.time:%Y-%m-%d %H:%M:%S}  {entry.receipt}  {entry.operation:<7}"
    return f"{start}  {ending:<19}  {one_line(entry.principal)}{user}"


@command("audit list")
def list_reads(
    memory: "Memory",
    shared: Shared,
    by: Annotated[str | None, option("Whose reads.", "NAME", names=["--principal"])] = None,
    operation: Annotated[str | None, option("Such as recall, brief, check, get or list.")] = None,
    outcome: Annotated[str | None, option("Such as found, no_match or unavailable.")] = None,
    cause: Annotated[
        str | None, option("not_permitted, was_erased, below_threshold or nothing_stored.")
    ] = None,
    handle: Annotated[str | None, option("The handle of a subject, record or grant, or its start.")] = None,
    emergency: Annotated[bool, flag("--emergency", "Only reads under emergency access.")] = False,
    token: TokenOption = None,
    user: Annotated[str | None, option("Reads made for this end user.", "NAME")] = None,
    reference: Annotated[str | None, option("Recalls with this reference.")] = None,
    answer: Annotated[str | None, option("The checks of this very answer.", "TEXT")] = None,
    since: Since = None,
    until: Until = None,
    limit: Annotated[int | None, option("Only the newest N.", "N", min=1)] = None,
) -> None:
    """List the reads in the audit trail, oldest first. With --json, as JSON Lines."""
    filters: dict[str, Any] = {"principal": by, "operation": operation, "outcome": outcome, "cause": cause}
    filters.update(handle=handle, emergency=emergency, since=since, until=until, newest_first=bool(limit))
    filters.update(token=token, user=user, reference=reference, answer=answer)
    listed = False
    entries = memory.audit.reads(**filters, limit=min(limit or 1_000, 1_000))
    for entry in reversed(list(islice(entries, min(limit, sys.maxsize)))) if limit else entries:
        shared.emit(entry, _row(entry))
        listed = True
    if not listed:
        stderr.print("No read matches.")


@command("audit activity")
def activity(
    memory: "Memory",
    by: Annotated[str | None, option("Whose recalls.", "NAME", names=["--principal"])] = None,
    since: Since = None,
    until: Until = None,
) -> Output:
    """Count each day's recalls by how they ended."""
    period: dict[str, Any] = {"since": since, "until": until}
    days = memory.audit.activity(principal=by, **period)
    lines = [f"{each.day}  " + ", ".join(f"{how} {n:,}" for how, n in each.endings.items()) for each in days]
    return days, "\n".join(lines) or "No recall matches."


@command("override")
def override(
    memory: "Memory",
    receipt: Annotated[str, argument("Of a recall that found an answer.", "RECEIPT")],
    ground: Annotated[str, option("wrong, outdated, incomplete, not_applicable or other.")] = "other",
    user: Annotated[str | None, option("The person who overrode it.", "NAME")] = None,
) -> Output:
    """Report that a person set aside a found answer."""
    memory.acting_for(user=user).override(receipt, ground)  # type: ignore[arg-type]
    return {"overridden": receipt}, "The override is logged."
