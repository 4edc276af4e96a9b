"""`attestmem demo`."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from attestmem.cli.common import JsonOption, emit, stderr


def _serve_console(keep: Path | None, port: int, as_json: bool) -> None:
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
        emit({"url": url, "tokens": tokens}, as_json, "\n".join([*lines, "Ctrl-C stops it."]))
        sys.stdout.flush()
        process.serve_until(signals, service)


def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the report goes.")] = Path(
        "attestmem-report"
    ),
    store: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep the demo's store in this new folder.")
    ] = None,
    console: Annotated[
        bool, typer.Option("--console", help="Serve the web console on some weeks of invented activity.")
    ] = False,
    port: Annotated[int, typer.Option(min=0, max=65_535, help="The console's. Default: any free one.")] = 0,
    as_json: JsonOption = False,
) -> None:
    """See it answer, refuse, forget and prove it, on a throwaway store."""
    from attestmem.demo import tell
    from attestmem.memory import folder_at

    if console:
        _serve_console(store and folder_at(store), port, as_json)
        return
    steps = tell(Console(highlight=False, quiet=as_json), out, store and folder_at(store))
    if as_json:
        emit(steps, as_json, "")


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Start here")(demo)
