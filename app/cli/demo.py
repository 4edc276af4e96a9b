"""`attestmem demo`."""

import sys
from pathlib import Path
from typing import Annotated

from rich.console import Console

from attestmem.cli.declare import Shared, command
from attestmem.cli.options import flag, option
from attestmem.cli.output import stderr


def _serve_console(shared: Shared, keep: Path | None, port: int) -> None:
    from attestmem.demo import sample_bank
    from attestmem.service import process
    from attestmem.service.server import Service

    stderr.print("Making some weeks of activity in an invented bank…")
    with (
        sample_bank(keep) as (memory, tokens),
        process.stop_signals() as signals,
        Service(memory, host="127.0.0.1", port=port, workers=1, console=True) as service,
    ):
        url = f"{service.url}/console"
        lines = [
            f"Open {url} and sign in with a token:",
            *(f"  {role:<16} {tokens[role]}" for role in tokens),
        ]
        shared.emit({"url": url, "tokens": tokens}, "\n".join([*lines, "Ctrl-C stops it."]))
        sys.stdout.flush()
        process.serve_until(signals, service)


@command("demo", takes=["--json"])
def demo(
    shared: Shared,
    out: Annotated[Path, option("Where the report goes.", "DIR")] = Path("attestmem-report"),
    store: Annotated[Path | None, option("Keep the demo's store in this new folder.", "DIR")] = None,
    console: Annotated[
        bool, flag("--console", "Serve the web console on some weeks of invented activity.")
    ] = False,
    port: Annotated[int, option("The console's. Default: any free one.", min=0, max=65_535)] = 0,
) -> None:
    """See it answer, refuse, forget and prove it, on a throwaway store."""
    from attestmem.demo import tell
    from attestmem.memory import folder_at

    if console:
        _serve_console(shared, store and folder_at(store), port)
        return
    steps = tell(Console(highlight=False, quiet=shared.as_json), out, store and folder_at(store))
    if shared.as_json:
        shared.emit(steps, "")
