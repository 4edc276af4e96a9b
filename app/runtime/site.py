"""The place into which a restore goes, which one restore holds at a time."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from attestmem.config.store import Config
from attestmem.ledger.errors import StoreLocked
from attestmem.ledger.files.anchor import Anchor
from attestmem.ledger.storage.database import postgres_engine
from attestmem.recovery.backup import installation
from attestmem.recovery.backup.installation import Site


def site_of(folder: Path, config: Config) -> Site:
    url = config.database_url
    server = url and partial(postgres_engine, url.get_secret_value())
    return Site(folder, config.keys_dir, Anchor(config.anchor_dir), server or None)


@contextmanager
def locked(path: Path, wait: float, refusal: str) -> Iterator[None]:
    lock = FileLock(path)
    try:
        lock.acquire(timeout=wait)
    except Timeout:
        raise StoreLocked(refusal) from None
    try:
        yield
    finally:
        lock.release()


def restoring_alone(site: Site, config: Config) -> AbstractContextManager[None]:
    site.anchor.create()
    return locked(
        site.anchor.folder / "restoring.lock", config.lock_wait_seconds, "the store is being restored"
    )


def settle(folder: Path, config: Config) -> None:
    """Before a store is opened: finish a restore that was killed, or clear away what it had staged."""
    site = site_of(folder, config)
    if site.unsettled():
        with restoring_alone(site, config):
            installation.settle(site)
