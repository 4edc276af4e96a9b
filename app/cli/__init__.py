"""The command line. Commands import what they need when they run, so that starting is quick."""

import logging
import os
import sys
from typing import Annotated

import typer

from attestmem.cli.common import printable
from attestmem.cli.engineer import agents, demo, quality, records
from attestmem.cli.officer import audit, erasure, notices
from attestmem.cli.owner import access, database, maintenance, rebuild, repair, server
from attestmem.ledger.errors import AttestmemError, InvalidInput

app = typer.Typer(
    help="Memory for AI agents that says when it does not know, forgets when it must, and proves both.",
    no_args_is_help=True,
    add_completion=False,
    context_settings={"help_option_names": ["--help", "-h"]},
    # A traceback with locals would print records.
    pretty_exceptions_enable=False,
)
for _module in (
    demo,
    records,
    access,
    erasure,
    notices,
    audit,
    quality,
    rebuild,
    repair,
    maintenance,
    server,
    database,
    agents,
):
    _module.register(app)


def _version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("attestmem"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Show the version.")] = False,
) -> None:
    pass


def main() -> None:
    """Exit 0 on success, 1 on a failed check or operation, and 2 on bad usage or input."""
    logging.basicConfig(format="%(levelname)s: %(message)s")
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="backslashreplace")
    try:
        app(prog_name="attestmem")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (AttestmemError, OSError) as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InvalidInput) else 1)
