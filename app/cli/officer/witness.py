"""The commands of a witness, which an auditor runs apart from any store."""

import json
from pathlib import Path
from typing import Annotated

import typer

from attestmem.cli.common import JsonOption, emit, stderr

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The witness's folder.")]


def init(
    folder: Folder,
    name: Annotated[str, typer.Option(help="The witness's name, such as audit.example.org/clinic.")],
    log_key: Annotated[str, typer.Option(metavar="FILE", help="The output of `attestmem key show`.")],
    origin: Annotated[
        str | None, typer.Option(help="The first line of the log's checkpoints. Default: the key's name.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Make a witness for one log in a new folder, and print its verifier key."""
    from attestmem.audit.verify.saved import trusted_keys
    from attestmem.audit.witness.notary import Notary
    from attestmem.ledger.proofs.notes import VerifierKey

    key = str(Notary.create(folder, name, trusted_keys(log_key, VerifierKey), origin).key)
    emit({"key": key}, as_json, key)


def serve(
    folder: Folder,
    port: Annotated[int, typer.Option(min=0, max=65_535, help="With 0, any free port.")] = 8471,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    as_json: Annotated[bool, typer.Option("--json", help="Also print the URL as JSON.")] = False,
) -> None:
    """Cosign the log's checkpoints, for as long as each extends the last."""
    import signal

    from attestmem.audit.witness.notary import Notary
    from attestmem.audit.witness.server import listening, server_of

    server = server_of(Notary(folder))
    listener, url = listening(host, port)
    # The server raises a signal again once it has stopped, which would otherwise end in a failure's code.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, server.handle_exit)
    stderr.print(f"Serving on {url}", soft_wrap=True)
    if as_json:
        print(json.dumps({"url": url}), flush=True)
    server.run([listener])


def show(folder: Folder, as_json: JsonOption = False) -> None:
    """Show the witness's key, and how far it has seen the log."""
    from attestmem.audit.witness.notary import Notary

    notary = Notary(folder)
    state = notary.state()
    lines = [f"Key: {notary.key}", f"It has cosigned {state.seen.size:,} events of {state.origin}."]
    lines += [f"A restore ended {origin}." for origin in state.closed]
    emit({"key": str(notary.key), "size": state.seen.size, **state.model_dump()}, as_json, "\n".join(lines))


def accept_restore(
    folder: Folder,
    origin: Annotated[str, typer.Option(help="The restored log's origin, as `attestmem restore` printed.")],
    log_key: Annotated[
        str | None, typer.Option(metavar="FILE", help="The log's key, if the restore made a new one.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Follow a log that was restored from a backup, and never again the history that it lost."""
    from attestmem.audit.verify.saved import trusted_keys
    from attestmem.audit.witness.notary import Notary
    from attestmem.ledger.proofs.notes import VerifierKey

    Notary(folder).accept_restore(origin, [] if log_key is None else trusted_keys(log_key, VerifierKey))
    show(folder, as_json)


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="Run a witness, which holds a log to one history.", no_args_is_help=True)
    for command in (init, serve, show, accept_restore):
        group.command()(command)
    app.add_typer(group, name="witness", rich_help_panel="Audit")
