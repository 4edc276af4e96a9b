"""The commands that set up a database, and move the index."""

from typing import Annotated

import typer

from attestmem.cli.common import DEFAULT_STORE, JsonOption, StoreOption, emit


def migrate(
    grant_to: Annotated[
        str | None, typer.Option(metavar="ROLE", help="The PostgreSQL role that the application uses.")
    ] = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make or upgrade the ledger's tables. On PostgreSQL, run it as the role that owns the schema."""
    from attestmem.config.store import load_config
    from attestmem.runtime import setup

    folder = (store or DEFAULT_STORE).expanduser().absolute()
    revision = setup.migrate(folder, load_config(folder), grant_to)
    granted = f" {grant_to} can append events, and cannot alter them." if grant_to else ""
    emit({"revision": revision, "granted_to": grant_to}, as_json, f"The ledger is at {revision}.{granted}")


def move_index(
    old_one_deleted: Annotated[
        bool, typer.Option("--old-one-deleted", help="Every process is stopped, and the old index is gone.")
    ] = False,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Let the next process keep the index in another place: another folder, host or Qdrant server."""
    from attestmem.config.store import load_config
    from attestmem.ledger.errors import InvalidInput
    from attestmem.runtime import setup

    if not old_one_deleted:
        raise InvalidInput(
            "later erasures will not reach the old index. Stop every process, delete that index, and "
            "confirm with --old-one-deleted"
        )
    folder = (store or DEFAULT_STORE).expanduser().absolute()
    old = setup.forget_index(folder, load_config(folder))
    was = f"The index was {old}. " if old else ""
    emit({"was": old}, as_json, f"{was}The next process to open the store chooses its place.")


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Upkeep")(migrate)
    app.command("move-index", rich_help_panel="Upkeep")(move_index)
