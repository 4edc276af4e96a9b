"""The commands that serve a store."""

import typer


def register(app: typer.Typer) -> None:
    pass
