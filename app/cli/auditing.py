"""The commands for auditors."""

import typer

from attestmem.cli.common import AsOption, JsonOption, StoreOption, emit, opened


def verify(store: StoreOption = None, principal: AsOption = None, as_json: JsonOption = False) -> None:
    """Check that no history was altered."""
    with opened(store, principal) as memory:
        report = memory.verify()
    emit(report, as_json, f"The log is intact: {report.events:,} events.")


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Audit")(verify)
