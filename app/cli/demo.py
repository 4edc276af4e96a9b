"""`attestmem demo`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console


def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the report goes.")] = Path(
        "attestmem-report"
    ),
) -> None:
    """See it answer, refuse, forget and prove it, on a throwaway store."""
    from attestmem.demo import tell

    tell(Console(highlight=False), out)


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Start here")(demo)
