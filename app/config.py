"""A store's settings: arguments of `Memory.open` first, then ATTESTMEM_ variables, then config.toml."""

import tomllib
from pathlib import Path
from typing import Any

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from attestmem.ledger.envelope import FORMAT, require_known_format
from attestmem.ledger.errors import InvalidInput
from attestmem.projections.drafts import describe
from attestmem.recall.calibration import Profile
from attestmem.recall.model_files import DEFAULT_EMBEDDER, DEFAULT_READER, DEFAULT_RERANKER

CONFIG_FILE = "config.toml"
NEW_CONFIG = f"""# The settings of this attestmem store. docs/configuration.md lists them all.
format = {FORMAT}
"""


class Config(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="ATTESTMEM_", env_ignore_empty=True, frozen=True, extra="forbid"
    )

    database_url: SecretStr | None = None
    qdrant_url: str | None = None
    qdrant_api_key: SecretStr | None = None
    keys_dir: Path = Path("keys")
    anchor_dir: Path = Path("anchor")
    index_dir: Path = Path("index")
    master_key: SecretStr | None = None
    master_key_file: Path | None = None

    embedder: str = DEFAULT_EMBEDDER
    reranker: str = DEFAULT_RERANKER
    reader: str = DEFAULT_READER
    threads: int | None = Field(default=None, ge=1, le=256)

    profile: Profile = "careful"
    tasks: dict[str, Profile] = Field(default_factory=dict)
    min_trust: float = Field(default=0.5, ge=0, le=1)
    keep_queries: bool = False

    checkpoint_seconds: float = Field(default=60, gt=0)
    attribution_seconds: float = Field(default=5, gt=0)
    lock_wait_seconds: float = Field(default=5, ge=0)
    open_partitions: int = Field(default=48, ge=1)
    service: dict[str, Any] = Field(default_factory=dict)


def _from_file(path: Path) -> dict[str, Any]:
    from attestmem.importing.decoding import read_text

    try:
        stored = tomllib.loads(read_text(path)) if path.exists() else {}
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InvalidInput(f"{path} is not valid TOML: {error}") from None
    require_known_format(stored.pop("format", FORMAT))
    return stored


def load_config(folder: Path, overrides: dict[str, Any] | None = None) -> Config:
    """Relative paths are taken from the store's folder."""
    stored = _from_file(folder / CONFIG_FILE)
    try:
        config = Config(**{**stored, **EnvSettingsSource(Config)(), **(overrides or {})})
    except ValidationError as error:
        problem = describe(error)
    except SettingsError as error:
        problem = str(error)
    else:
        paths = {name: folder / value.expanduser() for name, value in config if isinstance(value, Path)}
        return config.model_copy(update=paths)
    raise InvalidInput(f"a setting is wrong: {problem}")
