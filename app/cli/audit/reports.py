"""The commands that write and verify reports and proofs, and set the register that reports use."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from attestmem.cli.declare import Output, Shared, command
from attestmem.cli.options import Since, Until, argument, option
from attestmem.cli.output import one_line, printable, stderr
from attestmem.ledger.errors import IntegrityError, InvalidInput

if TYPE_CHECKING:
    from attestmem.memory import Memory

Out = Annotated[Path, option("A new or empty folder.", "DIR")]


def _verify_store(shared: Shared) -> Output:
    with shared.open() as memory:
        report = memory.verify()
    lines = [f"The log is intact: {report.events:,} events."]
    lines += [
        f"A backup was restored at position {position}. What had been logged after that backup is lost."
        for position in report.restores
    ]
    return report, "\n".join(lines)


def _verify_files(path: Path, key: str, since: Path | None, witnesses: list[str]) -> Output:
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
    return result, "\n".join(lines)


@command("verify")
def verify(
    shared: Shared,
    path: Annotated[
        Path | None, argument("A report's folder or zip, a proof's folder, or a certificate.", "[BUNDLE]")
    ] = None,
    key: Annotated[str | None, option("The public key that you trust.", "FILE.vkey")] = None,
    since: Annotated[
        Path | None, option("An earlier checkpoint or bundle that history must extend.", "CHECKPOINT")
    ] = None,
    witnesses: Annotated[
        list[str] | None,
        option("A witness that must have cosigned. Repeatable.", "FILE.vkey", names=["--witness"]),
    ] = None,
) -> Output:
    """Check that no history was altered: the store's, or a bundle's with no store at all."""
    if path is None and (key is not None or since is not None or witnesses):
        raise InvalidInput("--key, --since and --witness need a bundle, which `attestmem report` writes")
    if path is not None and key is None:
        raise InvalidInput("give --key with the key that you trust. To check a store, give it as --store")
    try:
        if path is None or key is None:
            return _verify_store(shared)
        return _verify_files(path, key, since, witnesses or [])
    except IntegrityError as error:
        if shared.as_json:
            shared.emit({"ok": False, "error": str(error), "position": error.position}, "")
        where = "" if error.position is None else f" at position {error.position}"
        print(printable(f"Error: verification failed{where}: {error}"), file=sys.stderr)
        raise typer.Exit(1) from None


@command("report")
def report(
    shared: Shared,
    out: Out,
    since: Since = None,
    until: Until = None,
    min_count: Annotated[
        int | None, option("Write a summary for a wider audience, with counts below N hidden.", "N")
    ] = None,
) -> Output:
    """Write the audit report, as a signed bundle. By default it covers everything."""
    with shared.open() as memory, stderr.status("Writing the report"):
        written = memory.audit.report(out, since=since, until=until, min_count=min_count)
    return written, str(written.index)


@command("proof")
def proof(
    memory: "Memory",
    position: Annotated[int, argument("The event's place in the log, from 0.", "POSITION")],
    out: Out,
) -> Output:
    """Write the proof that one event is in the log, in the C2SP formats."""
    written = memory.audit.write_proof(position, out)
    return written, f"Wrote leaf, proof.tlog-proof and key.vkey to {out}"


@command("register")
def processing_register(
    shared: Shared,
    file: Annotated[Path | None, argument("Put this register in force.", "[FILE.toml]")] = None,
) -> Output:
    """Show or set the register of processing (GDPR Art. 30), which reports and access packages use."""
    from attestmem.api.audit import read_register

    given = None if file is None else read_register(file)
    with shared.open() as memory:
        current = memory.audit.register() if given is None else memory.audit.set_register(given)
    text = "No register of processing has been set."
    if current:
        heading = f"Version {current.version}, set on {current.set_at:%Y-%m-%d} by {one_line(current.set_by)}"
        text = f"{heading}\n{current.document.model_dump_json(indent=2, exclude_defaults=True)}"
    return current, text
