"""Putting a store together from its settings: the vault, the ledger and the index."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from sqlalchemy import Connection, func, select

from attestmem.config.languages import keep_languages
from attestmem.config.store import CONFIG_FILE, NEW_CONFIG, Config
from attestmem.ledger import migrations
from attestmem.ledger.clock import DAY, Clock
from attestmem.ledger.custody.master_key import MasterKey, new_master_key, parse_master_key
from attestmem.ledger.errors import MasterKeyError, StoreError
from attestmem.ledger.files import durable
from attestmem.ledger.files.anchor import Anchor
from attestmem.ledger.files.vault import Vault
from attestmem.ledger.log import Ledger
from attestmem.ledger.storage.database import postgres_engine, sqlite_engine, turn_to_open
from attestmem.ledger.storage.schema import bodies, events
from attestmem.ledger.timekeeper import Timekeeper
from attestmem.projections.index import home
from attestmem.projections.index.edge import EdgeIndex
from attestmem.projections.index.protocol import Index
from attestmem.runtime.lock import LOCKS

LEDGER_FILE = "ledger.db"

_LAST_SLOT = select(func.max(bodies.c.slot))
_SHARE_KEYS = "Every process on one database must mount the same keys_dir and anchor_dir, not a copy"


def is_store(folder: Path) -> bool:
    return (folder / CONFIG_FILE).exists() or (folder / LEDGER_FILE).exists()


def master_key_path(config: Config) -> Path:
    return config.master_key_file or config.keys_dir / "master.key"


def master_key(config: Config) -> MasterKey:
    if config.master_key is not None:
        return parse_master_key(config.master_key.get_secret_value())
    path = master_key_path(config)
    try:
        return parse_master_key(path.read_text(encoding="utf-8", errors="replace"))
    except OSError as error:
        raise MasterKeyError(
            f"the master key cannot be read from {path} ({error.strerror}). Put it back, or set "
            "ATTESTMEM_MASTER_KEY or ATTESTMEM_MASTER_KEY_FILE"
        ) from None


def _create_vault(config: Config) -> None:
    config.keys_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(config.keys_dir / "creating.lock"):
        if not Vault.exists(config.keys_dir):
            if (
                config.master_key is None
                and config.master_key_file is None
                and not master_key_path(config).exists()
            ):
                durable.replace(master_key_path(config), f"{new_master_key()}\n".encode())
            Vault.create(config.keys_dir, master_key(config))


@contextmanager
def opening_alone(config: Config) -> Iterator[None]:
    """On PostgreSQL, processes open a store one at a time, and one without its keys makes no new ones."""
    if config.database_url is None:
        yield
        return
    engine = postgres_engine(config.database_url.get_secret_value())
    try:
        with turn_to_open(engine) as connection:
            begun = migrations.current_revision(connection) and connection.scalar(
                select(events).exists().select()
            )
            if begun and not Vault.exists(config.keys_dir):
                raise StoreError(
                    f"the keys are missing from {config.keys_dir}, but the database holds a ledger. "
                    f"{_SHARE_KEYS}. If they are lost, run `attestmem restore`"
                )
            yield
    finally:
        engine.dispose()


def guard_shared_keys(ledger: Ledger) -> None:
    """A node with its own copy of the keys would use slots twice, and its copy would outlive erasures."""

    def check(connection: Connection) -> None:
        if (connection.scalar(_LAST_SLOT) or 0) >= ledger.vault.size():
            raise StoreError(f"the ledger uses keys that are not in {ledger.vault.folder}. {_SHARE_KEYS}")

    if ledger.database.shared:
        ledger.database.on_lock = check


def timekeeper(config: Config, clock: Clock) -> Timekeeper:
    return Timekeeper(clock, round(config.max_idle_days * DAY))


def open_ledger(folder: Path, config: Config, clock: Clock) -> Ledger:
    """The ledger, not yet checked or migrated. Keys are made only for a store that has no history."""
    anchor, file = Anchor(config.anchor_dir), folder / LEDGER_FILE
    if not Vault.exists(config.keys_dir):
        if anchor.checkpoint() is not None or file.exists():
            raise StoreError(
                f"the keys are missing from {config.keys_dir}; put them back, or run `attestmem restore`"
            )
        _create_vault(config)
    vault = Vault(config.keys_dir, master_key(config))
    if config.database_url is not None:
        return Ledger(
            postgres_engine(config.database_url.get_secret_value()), vault, anchor, timekeeper(config, clock)
        )
    if not file.exists():
        if anchor.checkpoint() is not None or any(vault.directory.files.folder.glob("*")):
            raise StoreError(f"{file} is missing; put it back, or run `attestmem restore`")
        file.touch(mode=0o600)
    return Ledger(sqlite_engine(file), vault, anchor, timekeeper(config, clock))


def write_config(folder: Path, config: Config) -> None:
    if not (folder / CONFIG_FILE).exists():
        durable.replace(folder / CONFIG_FILE, NEW_CONFIG.encode())
        keep_languages(folder / CONFIG_FILE, config.languages)


def open_index(folder: Path, config: Config, ledger: Ledger) -> Index:
    locks = folder / LOCKS
    locks.mkdir(mode=0o700, exist_ok=True)
    server = None if config.qdrant_url is None else _server_index(config.qdrant_url, config, ledger)
    with ledger.database.writing() as connection:
        identity = home.folder_id(locks, shared=ledger.database.shared)
        if config.qdrant_url is None:
            place = home.in_folder(identity, folder, config.index_dir)
        else:
            place = home.on_server(config.qdrant_url)
        home.settle(connection, place, identity, folder, locks)
        # Claimed under the lock, so that no other process takes this place for idle and moves the index.
        return server or EdgeIndex(config.index_dir, locks, config.open_partitions)


def _server_index(url: str, config: Config, ledger: Ledger) -> Index:
    # Imported here, since qdrant-client is slow to load.
    from attestmem.projections.index.qdrant_connection import Connection
    from attestmem.projections.index.server import ServerIndex

    key = config.qdrant_api_key.get_secret_value() if config.qdrant_api_key else None
    prefix = f"attestmem-{ledger.vault.tag('index')[:6].hex()}"
    return ServerIndex(Connection(url, key), prefix, config.qdrant_collections, config.qdrant_max_collections)
