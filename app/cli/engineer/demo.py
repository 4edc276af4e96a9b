"""`attestmem demo`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from attestmem.cli.common import JsonOption, emit


def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the report goes.")] = Path(
        "attestmem-report"
    ),
    store: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep the demo's store in this new folder.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """See it answer, refuse, forget and prove it, on a throwaway store."""
    from attestmem.demo import tell
    from attestmem.memory import folder_at

    steps = tell(Console(highlight=False, quiet=as_json), out, store and folder_at(store))
    if as_json:
        emit(steps, as_json, "")


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Start here")(demo)
