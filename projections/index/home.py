"""Where a store's index is. All processes must keep it in one place, or an erasure would miss a copy.

The place is recorded in the database, which is the one thing that they are sure to share.
"""

import secrets
import socket
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Column, Connection, MetaData, Table, Text, inspect, select

from attestmem.ledger.errors import StoreError
from attestmem.ledger.files import durable
from attestmem.projections.index.edge import remove_index

homes = Table(
    "index_home",
    MetaData(),
    Column("folder", Text, nullable=False),
    Column("host", Text, nullable=False),
    Column("place", Text, nullable=False),
    Column("shown", Text, nullable=False),
)


class Home(NamedTuple):
    folder: str
    """Tells one store folder from another. Empty for a server."""
    host: str
    """Set if the index lies outside the store's folder, where another host would see other files."""
    place: str
    """A server's URL, or a path from the store's folder."""
    shown: str = ""


# A SQLite ledger lies in its store's folder, so that folder needs no name, and may be moved or copied.
_THIS_FOLDER = "."
_USUAL = Home(_THIS_FOLDER, "", "index")


def on_server(url: str) -> Home:
    return Home("", "", url.rstrip("/"), f"on the Qdrant server {url}")


def folder_id(locks: Path, *, shared: bool) -> str:
    if not shared:
        return _THIS_FOLDER
    file = locks / "folder"
    if not file.exists():
        durable.replace(file, secrets.token_hex(16).encode())
    # A copy of the folder has the same token, but not the same inode.
    return f"{file.read_text(errors='replace')} {file.stat().st_ino}"


def in_folder(identity: str, folder: Path, index: Path) -> Home:
    host, inside = socket.gethostname(), index.is_relative_to(folder)
    place = str(index.relative_to(folder) if inside else index)
    return Home(identity, "" if inside else host, place, f"in {index} on {host}")


def _stored(connection: Connection) -> Home | None:
    row = connection.execute(select(homes)).first() if inspect(connection).has_table(homes.name) else None
    return None if row is None else Home._make(row)


def forget(connection: Connection) -> str | None:
    """Let the next process choose the place. Gives the old one, in words."""
    stored = _stored(connection)
    if stored is not None:
        connection.execute(homes.delete())
    return stored and stored.shown


def settle(connection: Connection, wanted: Home, identity: str, folder: Path, locks: Path) -> None:
    """Under the append lock: record the place, first removing an idle index within reach, or refuse."""
    stored = _stored(connection) or (_USUAL if identity == _THIS_FOLDER else None)
    if stored is not None and stored[:3] == wanted[:3]:
        return
    if stored is not None:
        reachable = stored.folder == identity and stored.host in ("", socket.gethostname())
        if not (reachable and remove_index(folder / stored.place, locks)):
            raise StoreError(
                f"this store's index is {stored.shown}, where an erasure through this process could not "
                "reach it. Processes on one host must share the store's folder and index_dir, and several "
                "hosts one qdrant_url. To move the index, stop every process, delete it, and run "
                "`attestmem move-index`"
            )
    homes.create(connection, checkfirst=True)
    connection.execute(homes.delete())
    connection.execute(homes.insert(), wanted._asdict())
