"""The commands that calibrate and evaluate recall."""

import typer


def register(app: typer.Typer) -> None:
    pass
