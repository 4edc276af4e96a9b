"""The commands for erasure, holds, retention and privacy requests."""

from typing import Annotated

import typer

from attestmem.cli.common import AsOption, JsonOption, StoreOption, emit, opened
from attestmem.ledger.errors import InvalidInput


def erase(
    subject: Annotated[str | None, typer.Option(help="Erase everything about this subject.")] = None,
    record: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Erase this record. Repeatable.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Erase a subject or some records for good, and print the certificate."""
    if not yes:
        raise InvalidInput("an erasure cannot be undone, so it needs --yes")
    with opened(store, principal) as memory:
        certificate = memory.erase(subject=subject, records=record or None)
    emit(certificate, as_json, certificate.note)


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Erasure and privacy")(erase)
