"""Putting a store together from its settings: the vault, the ledger and the index."""

from pathlib import Path

from filelock import FileLock

from attestmem.config import CONFIG_FILE, NEW_CONFIG, Config
from attestmem.ledger import durable
from attestmem.ledger.anchor import Anchor
from attestmem.ledger.clock import Clock
from attestmem.ledger.database import postgres_engine, sqlite_engine
from attestmem.ledger.errors import MasterKeyError, StoreError
from attestmem.ledger.log import Ledger
from attestmem.ledger.vault import Vault, new_master_key, parse_master_key
from attestmem.locking import LOCKS
from attestmem.projections.edge_index import EdgeIndex
from attestmem.projections.index import Index

LEDGER_FILE = "ledger.db"


def is_store(folder: Path) -> bool:
    return (folder / CONFIG_FILE).exists() or (folder / LEDGER_FILE).exists()


def master_key_path(config: Config) -> Path:
    return config.master_key_file or config.keys_dir / "master.key"


def master_key(config: Config) -> bytes:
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
        return Ledger(postgres_engine(config.database_url.get_secret_value()), vault, anchor, clock)
    if not file.exists():
        if anchor.checkpoint() is not None or any(vault.directory.files.folder.iterdir()):
            raise StoreError(f"{file} is missing; put it back, or run `attestmem restore`")
        file.touch(mode=0o600)
    return Ledger(sqlite_engine(file), vault, anchor, clock)


def write_config(folder: Path) -> None:
    if not (folder / CONFIG_FILE).exists():
        durable.replace(folder / CONFIG_FILE, NEW_CONFIG.encode())


def open_index(folder: Path, config: Config) -> Index:
    (folder / LOCKS).mkdir(mode=0o700, exist_ok=True)
    return EdgeIndex(config.index_dir, folder / LOCKS, config.open_partitions)
