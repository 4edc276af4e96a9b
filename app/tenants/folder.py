"""The folder of tenants. Each store in it is a tenant, named by its own folder: there is no other list."""

import fcntl
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from attestmem.config.store import Config, load_config
from attestmem.ledger.errors import InvalidInput, NotFound, StoreError, StoreLocked
from attestmem.ledger.files import durable
from attestmem.memory import folder_at
from attestmem.runtime.assembly import LEDGER_FILE, is_store
from attestmem.runtime.lock import LOCKS

# A name cannot begin with an underscore, so these are never taken for tenants.
CERTIFICATES, ERASING, SERVER = "_certificates", "_erasing", "_server"
LET_GO_SECONDS = 60.0
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,62}")
_SUSPENDED = "suspended"


class TenantFolder:
    def __init__(self, path: str | os.PathLike[str], *, create: bool = False) -> None:
        self.path = path = folder_at(path)
        if (path / LEDGER_FILE).exists() or (path / "keys" / "slots").exists():
            raise InvalidInput(f"{path} is a store. Move it into a new folder, and name that as the tenants'")
        if not (create or path.is_dir()):
            raise InvalidInput(f"there is no folder {path}. `attestmem tenant create` makes it")
        self.config = config = load_config(path)
        """The server's own settings, which are also those that a new tenant starts with."""
        for name in ("keys_dir", "anchor_dir", "index_dir"):
            usual = path / Config.model_fields[name].default
            if os.environ.get(f"ATTESTMEM_{name.upper()}") or getattr(config, name) != usual:
                raise InvalidInput(f"tenants would share {name}. Set it in a tenant's own config.toml")
        if config.database_schema is not None:
            raise InvalidInput("tenants would share database_schema; `tenant create` gives each its own")

    def names(self) -> list[str]:
        try:
            found = [each for each in self.path.iterdir() if _NAME.fullmatch(each.name)]
        except FileNotFoundError:
            return []
        return sorted(each.name for each in found if _holds_a_store(each))

    def place(self, name: str) -> Path:
        if not _NAME.fullmatch(name):
            raise InvalidInput(
                "a tenant's name has up to 63 ASCII letters, digits, dots, dashes and underscores, and "
                "begins with a letter or a digit"
            )
        return self.path / name

    def existing(self, name: str) -> Path:
        folder = self.place(name)
        if name not in self.names() and not (self.path / ERASING / name).exists():
            raise NotFound("there is no such tenant; `attestmem tenant list` names them")
        return folder

    def state(self, name: str) -> Literal["active", "suspended", "erasing"]:
        if (self.path / ERASING / name).exists():
            return "erasing"
        return "suspended" if is_suspended(self.path / name) else "active"

    def own(self, name: str) -> Path:
        """One of the folders that belong to no tenant."""
        (self.path / name).mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.path / name


def _holds_a_store(folder: Path) -> bool:
    try:
        return is_store(folder)
    except OSError:  # Such as lost+found, or another user's. It must not hide the others.
        return False


def tenant_config(folder: Path) -> Config:
    config = load_config(folder)
    if os.environ.get("ATTESTMEM_DATABASE_URL") and config.database_schema is None:
        raise StoreError(
            "ATTESTMEM_DATABASE_URL applies to every tenant, and this one has no database_schema of its own"
        )
    return config


def is_suspended(folder: Path) -> bool:
    return (folder / _SUSPENDED).exists()


def suspend(folder: Path) -> None:
    """Return once no server has the store open. None opens it again until `resume`."""
    durable.replace(folder / _SUSPENDED, b"No server opens this store while this file is here.\n")
    deadline = time.monotonic() + LET_GO_SECONDS
    while True:
        try:
            with claimed(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
                return
        except BlockingIOError:
            if time.monotonic() > deadline:
                raise StoreLocked("a server is still at work on the tenant. Try again later") from None
            time.sleep(0.05)


def resume(folder: Path) -> None:
    (folder / _SUSPENDED).unlink(missing_ok=True)
    durable.sync(folder)


@contextmanager
def claimed(folder: Path, how: int = fcntl.LOCK_SH) -> Iterator[None]:
    """Each server holds this while it has the store open, and looks for a suspension after taking it."""
    (folder / LOCKS).mkdir(mode=0o700, exist_ok=True)
    descriptor = durable.open_private(folder / LOCKS / "tenant")
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)
