"""The commands for backups and keys."""

import typer


def register(app: typer.Typer) -> None:
    pass
