"""The commands of a witness, which an auditor runs apart from any store."""

import json
from pathlib import Path
from typing import Annotated

from attestmem.cli.declare import Output, Shared, command
from attestmem.cli.options import argument, option
from attestmem.cli.output import stderr

Folder = Annotated[Path, argument("The witness's folder.", "DIR")]


@command("witness init", takes=["--json"])
def init(
    folder: Folder,
    name: Annotated[str, option("The witness's name, such as audit.example.org/clinic.")],
    log_key: Annotated[str, option("The output of `attestmem key show`.", "FILE")],
    origin: Annotated[
        str | None, option("The first line of the log's checkpoints. Default: the key's name.")
    ] = None,
) -> Output:
    """Make a witness for one log in a new folder, and print its verifier key."""
    from attestmem.audit.verify.saved import trusted_keys
    from attestmem.audit.witness.notary import Notary
    from attestmem.ledger.proofs.notes import VerifierKey

    key = str(Notary.create(folder, name, trusted_keys(log_key, VerifierKey), origin).key)
    return {"key": key}, key


@command("witness serve", takes=["--json"])
def serve(
    shared: Shared,
    folder: Folder,
    port: Annotated[int, option("With 0, any free port.", min=0, max=65_535)] = 8471,
    host: Annotated[str, option("The address to listen on.")] = "127.0.0.1",
) -> None:
    """Cosign the log's checkpoints, for as long as each extends the last. --json prints the URL."""
    import signal

    from attestmem.audit.witness.notary import Notary
    from attestmem.audit.witness.server import listening, server_of

    server = server_of(Notary(folder))
    listener, url = listening(host, port)
    # The server raises a signal again once it has stopped, which would otherwise end in a failure's code.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, server.handle_exit)
    stderr.print(f"Serving on {url}", soft_wrap=True)
    if shared.as_json:
        print(json.dumps({"url": url}), flush=True)
    server.run([listener])


@command("witness show", takes=["--json"])
def show(folder: Folder) -> Output:
    """Show the witness's key, and how far it has seen the log."""
    from attestmem.audit.witness.notary import Notary

    notary = Notary(folder)
    state = notary.state()
    lines = [f"Key: {notary.key}", f"It has cosigned {state.seen.size:,} events of {state.origin}."]
    lines += [f"A restore ended {origin}." for origin in state.closed]
    return {"key": str(notary.key), "size": state.seen.size, **state.model_dump()}, "\n".join(lines)


@command("witness accept-restore", takes=["--json"])
def accept_restore(
    folder: Folder,
    origin: Annotated[str, option("The restored log's origin, as `attestmem restore` printed.")],
    log_key: Annotated[str | None, option("The log's key, if the restore made a new one.", "FILE")] = None,
) -> Output:
    """Follow a log that was restored from a backup, and never again the history that it lost."""
    from attestmem.audit.verify.saved import trusted_keys
    from attestmem.audit.witness.notary import Notary
    from attestmem.ledger.proofs.notes import VerifierKey

    Notary(folder).accept_restore(origin, [] if log_key is None else trusted_keys(log_key, VerifierKey))
    return show(folder)
