"""The command line. Commands import what they need when they run, so that starting is quick."""

import logging
import os
import sys
from importlib import import_module
from pkgutil import iter_modules
from typing import Annotated

import typer

from attestmem.cli.declare import TOPICS, app
from attestmem.cli.output import printable
from attestmem.ledger.errors import AttestmemError, InvalidInput

# Importing a module declares its commands.
for _topic in TOPICS:
    _module = import_module(f"{__name__}.{_topic}")
    for _inner in iter_modules(getattr(_module, "__path__", [])):
        import_module(f"{_module.__name__}.{_inner.name}")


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
