"""The commands for a breach: what a token touched, and keeping what it wrote out of reads."""

import sys
from operator import attrgetter
from typing import TYPE_CHECKING, Annotated

from attestmem.audit.wording import counted, moment
from attestmem.cli.declare import Output, Shared, command
from attestmem.cli.effects import DryRun, Expect, digest_line, effect_lines
from attestmem.cli.options import Since, Until, argument, flag, option
from attestmem.cli.output import one_line, table
from attestmem.ledger.errors import InvalidInput

if TYPE_CHECKING:
    from attestmem.audit.trail.exposure import Exposure
    from attestmem.memory import Memory
    from attestmem.records.quarantine import VersionId

TokenOption = Annotated[str | None, option("The calls made with this token.", "ID")]
PrincipalOption = Annotated[str | None, option("The calls of this principal.", "NAME", names=["--principal"])]
Versions = Annotated[list[str] | None, argument("Single versions of records.", "[ID:VERSION]...")]


def _exposure_text(found: "Exposure") -> str:
    people = counted(len(found.subjects) + found.erased_subjects, "person", "people")
    written = counted(len(found.written) + found.erased_written, "version")
    notes = {
        "People since erased": found.erased_subjects,
        "Versions since erased": found.erased_written,
        "Others mentioned in what was read": one_line(", ".join(found.mentioned)),
        "Other events": ", ".join(f"{kind} {count:,}" for kind, count in found.other_events.items()),
        "Tries after revocation": found.tries_after_revocation,
        "Events of its principal that name no token, which --principal covers": found.events_without_token,
        "Events of the period that have expired, and could not be examined": found.expired_events,
    }
    lines = [f"It touched {people}, made {counted(found.reads, 'read')} and wrote {written}."]
    lines += [f"{note}: {value}." for note, value in notes.items() if value]
    if found.people:
        touched = attrgetter("reads", "records_read", "versions_written")
        rows = [
            (e.subject, e.scope or "-", *touched(e), moment(e.first), moment(e.last)) for e in found.people
        ]
        lines += [
            "",
            table([("Person", "Scope", "Reads", "Records", "Written", "First (UTC)", "Last"), *rows]),
        ]
    if found.written:
        versions = [(f"{e.id}:{e.version}", e.subject, e.scope, moment(e.time)) for e in found.written]
        lines += ["", table([("Version written", "Person", "Scope", "Time (UTC)"), *versions])]
    return "\n".join(lines)


@command("audit exposure")
def exposure(
    shared: Shared,
    token: TokenOption = None,
    by: PrincipalOption = None,
    since: Since = None,
    until: Until = None,
    csv: Annotated[bool, flag("--csv", "Print the table of people as CSV.")] = False,
    written_csv: Annotated[
        bool, flag("--written-csv", "Print the table of versions written as CSV.")
    ] = False,
) -> None:
    """Show whose data a token or a principal read, and what it wrote or changed."""
    if csv + written_csv + shared.as_json > 1:
        raise InvalidInput("give only one of --csv, --written-csv and --json")
    with shared.open() as memory:
        found = memory.audit.exposure(token=token, principal=by, since=since, until=until)  # type: ignore[arg-type]
    if csv or written_csv:
        sys.stdout.write(found.people_csv() if csv else found.written_csv())
    else:
        shared.emit(found, _exposure_text(found))


def _chosen(memory: "Memory", versions: list[str] | None, **calls: str | None) -> list["VersionId"]:
    from attestmem.records.quarantine import VersionId

    if bool(versions) == any(calls.values()):
        raise InvalidInput("give either versions as ID:VERSION, or --token or --principal")
    if not versions:
        return list(memory.audit.exposure(**calls).written)  # type: ignore[arg-type]
    try:
        return [
            VersionId(id=id, version=int(number)) for id, number in (each.split(":") for each in versions)
        ]
    except ValueError:
        raise InvalidInput("a version must have the form ID:VERSION, with a number from 1") from None


def _preview(memory: "Memory", chosen: list["VersionId"], *, lifting: bool) -> Output:
    found = memory.preview_quarantine(chosen, lifting=lifting)
    lines = [
        f"It would {'let out' if lifting else 'keep out'} {counted(len(found.versions), 'version')}.",
        *(f"  {each.id}:{each.version}" for each in found.versions),
        *([f"Later versions that copied from these: {found.carried:,}."] if found.carried else []),
    ]
    return found, "\n".join([*lines, *effect_lines(found.effect), digest_line(found.effect)])


@command("quarantine")
def quarantine(
    memory: "Memory",
    versions: Versions = None,
    token: TokenOption = None,
    by: PrincipalOption = None,
    since: Since = None,
    until: Until = None,
    reason: Annotated[str | None, option("Why, such as an incident's number.")] = None,
    dry_run: DryRun = False,
    expect: Expect = None,
) -> Output:
    """Keep versions out of every read, such as all that a token wrote. With nothing given, list them."""
    if any((versions, token, by, since, until, reason, dry_run, expect)):
        chosen = _chosen(memory, versions, token=token, principal=by, since=since, until=until)
        if dry_run:
            return _preview(memory, chosen, lifting=False)
        count = memory.quarantine(chosen, reason=reason, expect=expect)
        return {"quarantined": count}, f"Put {counted(count, 'version')} in quarantine."
    listed = memory.quarantined()
    rows = [
        f"{e.id}:{e.version}  {moment(e.since)}  {'(copied)' if e.carried else one_line(e.reason or '')}"
        for e in listed
    ]
    return listed, "\n".join(rows) or "Nothing is in quarantine."


@command("unquarantine")
def unquarantine(
    memory: "Memory",
    versions: Versions = None,
    token: TokenOption = None,
    by: PrincipalOption = None,
    since: Since = None,
    until: Until = None,
    dry_run: DryRun = False,
    expect: Expect = None,
) -> Output:
    """Let versions in quarantine be read again."""
    chosen = _chosen(memory, versions, token=token, principal=by, since=since, until=until)
    if dry_run:
        return _preview(memory, chosen, lifting=True)
    count = memory.unquarantine(chosen, expect=expect)
    return {"unquarantined": count}, f"Let {counted(count, 'version')} out of quarantine."
