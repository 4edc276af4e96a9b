"""The commands for auditors."""

import sys
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from attestmem.cli.common import AsOption, JsonOption, StoreOption, emit, one_line, opened, printable, stderr
from attestmem.cli.officer import incidents, witness
from attestmem.cli.officer.period import Since, UntilOption
from attestmem.ledger.errors import IntegrityError, InvalidInput

if TYPE_CHECKING:
    from attestmem.audit.trail.entry import AuditEntry

Out = Annotated[Path, typer.Option("--out", metavar="DIR", help="A new or empty folder.")]


def _verify_store(store: Path | None, principal: str | None, as_json: bool) -> None:
    with opened(store, principal) as memory:
        report = memory.verify()
    lines = [f"The log is intact: {report.events:,} events."]
    lines += [
        f"A backup was restored at position {position}. What had been logged after that backup is lost."
        for position in report.restores
    ]
    emit(report, as_json, "\n".join(lines))


def _verify_files(path: Path, key: str, since: Path | None, witnesses: list[str], as_json: bool) -> None:
    from attestmem.audit.verify.offline import verify_offline
    from attestmem.audit.wording import moment

    result = verify_offline(path, key=key, since=since, witnesses=witnesses)
    if path.is_dir() and Path(key).parent.resolve() == path.resolve():
        own = f"The key came with the {result.kind}. Compare it with one that you got from the store's owner."
        result = result.model_copy(update={"warnings": (*result.warnings, own)})
    lines = [f"The {result.kind} is verified: log {result.origin}"]
    if result.since and result.until:
        lines.append(f"It covers {moment(result.since)} up to {moment(result.until)} UTC.")
    lines += [f"  ok    {each}" for each in result.checked] + [f"  note  {each}" for each in result.warnings]
    emit(result, as_json, "\n".join(lines))


def verify(
    path: Annotated[
        Path | None,
        typer.Argument(metavar="[BUNDLE]", help="A report's or a proof's folder, or an erasure certificate."),
    ] = None,
    key: Annotated[
        str | None, typer.Option(metavar="FILE.vkey", help="The public key that you trust.")
    ] = None,
    since: Annotated[
        Path | None,
        typer.Option(metavar="CHECKPOINT", help="An earlier checkpoint or bundle that history must extend."),
    ] = None,
    witnesses: Annotated[
        list[str] | None,
        typer.Option("--witness", metavar="FILE.vkey", help="A witness that must have cosigned. Repeatable."),
    ] = None,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check that no history was altered: the store's, or a bundle's with no store at all."""
    if path is None and (key is not None or since is not None or witnesses):
        raise InvalidInput("--key, --since and --witness need a bundle, which `attestmem report` writes")
    if path is not None and key is None:
        raise InvalidInput("give --key with the key that you trust. To check a store, give it as --store")
    try:
        if path is None or key is None:
            _verify_store(store, principal, as_json)
        else:
            _verify_files(path, key, since, witnesses or [], as_json)
    except IntegrityError as error:
        if as_json:
            emit({"ok": False, "error": str(error), "position": error.position}, True, "")
        where = "" if error.position is None else f" at position {error.position}"
        print(printable(f"Error: verification failed{where}: {error}"), file=sys.stderr)
        raise typer.Exit(1) from None


def report(
    out: Out,
    since: Since = None,
    until: UntilOption = None,
    min_count: Annotated[
        int | None,
        typer.Option(metavar="N", help="Write a summary for a wider audience, with counts below N hidden."),
    ] = None,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write the audit report, as a signed bundle. By default it covers everything."""
    with opened(store, principal) as memory, stderr.status("Writing the report"):
        written = memory.audit.report(out, since=since, until=until, min_count=min_count)
    emit(written, as_json, str(written.index))


def proof(
    position: Annotated[
        int, typer.Argument(metavar="POSITION", help="The event's place in the log, from 0.")
    ],
    out: Out,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write the proof that one event is in the log, in the C2SP formats."""
    with opened(store, principal) as memory:
        written = memory.audit.write_proof(position, out)
    emit(written, as_json, f"Wrote leaf, proof.tlog-proof and key.vkey to {out}")


def explain(
    receipt: Annotated[
        str, typer.Argument(metavar="RECEIPT", help="From a recall's result, or `audit list`.")
    ],
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Tell one read in plain words, with the true cause if it was an abstention."""
    with opened(store, principal) as memory:
        told = memory.audit.explain(receipt)
    emit(told, as_json, told.text)


def _row(entry: "AuditEntry") -> str:
    ending = f"{entry.cause or entry.outcome}{' EMERGENCY' if entry.emergency else ''}"
    user = f" for {one_line(entry.user)}" if entry.user else ""
    start = f"{entry.time:%Y-%m-%d %H:%M:%S}  {entry.receipt}  {entry.operation:<7}"
    return f"{start}  {ending:<19}  {one_line(entry.principal)}{user}"


def list_reads(
    by: Annotated[str | None, typer.Option("--principal", metavar="NAME", help="Whose reads.")] = None,
    operation: Annotated[str | None, typer.Option(help="recall, get, history, list or export.")] = None,
    outcome: Annotated[str | None, typer.Option(help="Such as found, no_match or unavailable.")] = None,
    cause: Annotated[
        str | None, typer.Option(help="not_permitted, was_erased, below_threshold or nothing_stored.")
    ] = None,
    handle: Annotated[
        str | None, typer.Option(help="The handle of a subject, record or grant, or its start.")
    ] = None,
    emergency: Annotated[
        bool, typer.Option("--emergency", help="Only reads under emergency access.")
    ] = False,
    token: incidents.TokenOption = None,
    user: Annotated[str | None, typer.Option(metavar="NAME", help="Reads made for this end user.")] = None,
    reference: Annotated[str | None, typer.Option(help="Recalls with this reference.")] = None,
    since: Since = None,
    until: UntilOption = None,
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="Only the newest N.")] = None,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the reads in the audit trail, oldest first. With --json, as JSON Lines."""
    filters: dict[str, Any] = {"principal": by, "operation": operation, "outcome": outcome, "cause": cause}
    filters.update(handle=handle, emergency=emergency, since=since, until=until, newest_first=bool(limit))
    filters.update(token=token, user=user, reference=reference)
    listed = False
    with opened(store, principal) as memory:
        entries = memory.audit.reads(**filters, limit=min(limit or 1_000, 1_000))
        for entry in reversed(list(islice(entries, min(limit, sys.maxsize)))) if limit else entries:
            emit(entry, as_json, _row(entry))
            listed = True
    if not listed:
        stderr.print("No read matches.")


def activity(
    by: Annotated[str | None, typer.Option("--principal", metavar="NAME", help="Whose recalls.")] = None,
    since: Since = None,
    until: UntilOption = None,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Count each day's recalls by how they ended."""
    period: dict[str, Any] = {"since": since, "until": until}
    with opened(store, principal) as memory:
        days = memory.audit.activity(principal=by, **period)
    lines = [f"{each.day}  " + ", ".join(f"{how} {n:,}" for how, n in each.endings.items()) for each in days]
    emit(days, as_json, "\n".join(lines) or "No recall matches.")


def override(
    receipt: Annotated[str, typer.Argument(metavar="RECEIPT", help="Of a recall that found an answer.")],
    ground: Annotated[
        str, typer.Option(help="wrong, outdated, incomplete, not_applicable or other.")
    ] = "other",
    user: Annotated[str | None, typer.Option(metavar="NAME", help="The person who overrode it.")] = None,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Report that a person set aside a found answer."""
    with opened(store, principal) as memory:
        memory.acting_for(user=user).override(receipt, ground)  # type: ignore[arg-type]
    emit({"overridden": receipt}, as_json, "The override is logged.")


def processing_register(
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE.toml]", help="Put this register in force.")
    ] = None,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show or set the register of processing (GDPR Art. 30), which reports and access packages use."""
    from attestmem.api.audit import read_register

    given = None if file is None else read_register(file)
    with opened(store, principal) as memory:
        current = memory.audit.register() if given is None else memory.audit.set_register(given)
    text = "No register of processing has been set."
    if current:
        heading = f"Version {current.version}, set on {current.set_at:%Y-%m-%d} by {one_line(current.set_by)}"
        text = f"{heading}\n{current.document.model_dump_json(indent=2, exclude_defaults=True)}"
    emit(current, as_json, text)


def register(app: typer.Typer) -> None:
    trail = typer.Typer(help="Read the audit trail. Doing so is itself logged.", no_args_is_help=True)
    trail.command()(explain)
    trail.command("list")(list_reads)
    trail.command()(activity)
    trail.command()(incidents.exposure)
    app.add_typer(trail, name="audit", rich_help_panel="Audit")
    for command in (report, verify, proof, override, incidents.quarantine, incidents.unquarantine):
        app.command(rich_help_panel="Audit")(command)
    app.command("register", rich_help_panel="Audit")(processing_register)
    witness.register(app)
