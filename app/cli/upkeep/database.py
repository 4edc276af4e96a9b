"""The commands that set up a database, and move the index."""

from typing import Annotated

from attestmem.cli.declare import Output, Shared, command
from attestmem.cli.options import flag, option
from attestmem.ledger.errors import InvalidInput


@command("migrate", takes=["--store", "--json"])
def migrate(
    shared: Shared,
    grant_to: Annotated[str | None, option("The PostgreSQL role that the application uses.", "ROLE")] = None,
) -> Output:
    """Make or upgrade the ledger's tables. On PostgreSQL, run it as the role that owns the schema."""
    from attestmem.config.store import load_config
    from attestmem.runtime import setup

    folder = shared.folder.expanduser().absolute()
    revision = setup.migrate(folder, load_config(folder), grant_to)
    granted = f" {grant_to} can append events, and cannot alter them." if grant_to else ""
    return {"revision": revision, "granted_to": grant_to}, f"The ledger is at {revision}.{granted}"


@command("move-index", takes=["--store", "--json"])
def move_index(
    shared: Shared,
    old_one_deleted: Annotated[
        bool, flag("--old-one-deleted", "Every process is stopped, and the old index is gone.")
    ] = False,
) -> Output:
    """Let the next process keep the index in another place: another folder, host or Qdrant server."""
    from attestmem.config.store import load_config
    from attestmem.runtime import setup

    if not old_one_deleted:
        raise InvalidInput(
            "later erasures will not reach the old index. Stop every process, delete that index, and "
            "confirm with --old-one-deleted"
        )
    folder = shared.folder.expanduser().absolute()
    old = setup.forget_index(folder, load_config(folder))
    was = f"The index was {old}. " if old else ""
    return {"was": old}, f"{was}The next process to open the store chooses its place."
