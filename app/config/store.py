"""A store's settings: arguments of `Memory.open` first, then ATTESTMEM_ variables, then config.toml."""

import difflib
import logging
import os
import tomllib
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from attestmem.audit.witness.settings import WitnessAddress
from attestmem.inputs.arguments import describe
from attestmem.ledger.envelope import FORMAT, require_known_format
from attestmem.ledger.errors import InvalidInput, StoreError
from attestmem.ledger.storage.database import postgres_url
from attestmem.models.pins import DEFAULT_EMBEDDER, DEFAULT_READER, DEFAULT_RERANKER, MULTILINGUAL
from attestmem.recall.calibration.parameters import Profile

logger = logging.getLogger(__name__)

CONFIG_FILE = "config.toml"
NEW_CONFIG = f"""# The settings of this attestmem store. docs/operators/configuration.md lists them all.
format = {FORMAT}
"""


class Config(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="ATTESTMEM_", env_ignore_empty=True, frozen=True, extra="forbid", allow_inf_nan=False
    )

    database_url: SecretStr | None = None
    database_password_file: Path | None = None
    database_schema: str | None = Field(default=None, pattern=r"^[a-z_][a-z0-9_]{0,62}$")
    qdrant_url: str | None = None
    qdrant_api_key: SecretStr | None = None
    qdrant_api_key_file: Path | None = None
    qdrant_collections: int = Field(default=64, ge=1, le=1_000)
    qdrant_max_collections: int = Field(default=1_000, ge=2)
    keys_dir: Path = Path("keys")
    anchor_dir: Path = Path("anchor")
    index_dir: Path = Path("index")
    master_key: SecretStr | None = None
    master_key_file: Path | None = None

    languages: Literal["english", "multilingual"] = "english"
    embedder: str = DEFAULT_EMBEDDER
    reranker: str = DEFAULT_RERANKER
    reader: str = DEFAULT_READER
    recogniser: str | None = None
    threads: int | None = Field(default=None, ge=1, le=256)

    profile: Profile = "careful"
    tasks: dict[str, Profile] = Field(default_factory=dict)
    min_trust: float = Field(default=0.5, ge=0, le=1)
    keep_queries: bool = False

    checkpoint_seconds: float = Field(default=60, gt=0, le=86_400)
    attribution_seconds: float = Field(default=5, gt=0, le=86_400)
    lock_wait_seconds: float = Field(default=5, ge=0)
    max_idle_days: float = Field(default=400, ge=1, le=100_000)
    open_partitions: int = Field(default=512, ge=1)
    witnesses: tuple[WitnessAddress, ...] = ()
    service: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _models_for_languages(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {**MULTILINGUAL, **given} if given.get("languages") == "multilingual" else given

    @field_validator("qdrant_url")
    @classmethod
    def _plain_address(cls, url: str | None) -> str | None:
        if url is None:
            return None
        try:
            parts = urlsplit(url)
            plain = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            plain = False
        if not plain or any(mark in url for mark in "@?# ") or not url.isprintable():
            raise ValueError("must have the form https://HOST:PORT, with any key in qdrant_api_key")
        return url

    @field_validator("*")
    @classmethod
    def _usable_path(cls, value: object) -> object:
        if not isinstance(value, Path):
            return value
        if "\0" in str(value):
            raise ValueError("must not hold a NUL character")
        try:
            os.fsencode(value)
            return value.expanduser()
        except UnicodeError:
            raise ValueError("cannot be spelt in this locale; set PYTHONUTF8=1") from None
        except RuntimeError:
            raise ValueError("names the home of an unknown user") from None


def _wrong(problem: str) -> InvalidInput:
    return InvalidInput(f"a setting is wrong: {problem}")


def _text_of(path: Path) -> str:
    from attestmem.importing.formats.text import read_text

    try:
        return read_text(path)
    except InvalidInput as error:
        raise InvalidInput(f"{path} cannot be read: {error}") from None


def _from_file(path: Path) -> dict[str, Any]:
    try:
        stored = tomllib.loads(_text_of(path)) if path.exists() else {}
    except (ValueError, RecursionError) as error:
        if isinstance(error, InvalidInput):
            raise
        raise InvalidInput(f"{path} is not valid TOML: {error}") from None
    found = stored.pop("format", FORMAT)
    if type(found) is not int or found < 1:
        raise InvalidInput(f"format in {path} must be a whole number from 1, without quotes")
    require_known_format(found)
    return stored


def _likeliest(name: str, cutoff: float) -> str | None:
    return next(iter(difflib.get_close_matches(name.lower(), Config.model_fields, 1, cutoff)), None)


def _check_names(given: dict[str, Any]) -> None:
    for name in [name for name in given if name not in Config.model_fields]:
        meant = _likeliest(name, 0.7)
        hint = f"Did you mean {meant}?" if meant else "docs/operators/configuration.md lists them all"
        raise _wrong(f"{name[:40]!r} is not a setting. {hint}")
    # Other variables share the prefix, so only a near miss is pointed out.
    for variable in os.environ:
        name = variable.removeprefix("ATTESTMEM_").lower()
        if variable.startswith("ATTESTMEM_") and name not in Config.model_fields:
            meant = _likeliest(name, 0.9)
            if meant is not None:
                logger.warning("%s is ignored. Did you mean ATTESTMEM_%s?", variable, meant.upper())


def _secret_in(path: Path) -> str:
    secret = _text_of(path).strip("\n")
    if not secret or not secret.isprintable():
        raise _wrong(f"{path} must hold the secret alone, on one line")
    return secret


def _with_secrets(config: Config) -> Config:
    found: dict[str, SecretStr] = {}
    for name in ("database_password_file", "database_schema"):
        if getattr(config, name) is not None and config.database_url is None:
            raise _wrong(f"{name} needs database_url")
    if config.database_url is not None:
        try:
            url = postgres_url(config.database_url.get_secret_value())
        except StoreError as error:
            raise _wrong(str(error)) from None
        if config.database_password_file is not None:
            password = _secret_in(config.database_password_file)
            url = (
                url.set(password=password) if url.username else url.update_query_dict({"password": password})
            )
        if config.database_schema is not None:
            options = f"{url.query.get('options', '')} -csearch_path={config.database_schema}"
            url = url.update_query_dict({"options": options.strip()})
        found["database_url"] = SecretStr(url.render_as_string(hide_password=False))
    if config.qdrant_api_key_file is not None:
        if config.qdrant_api_key is not None:
            raise _wrong("give either qdrant_api_key or qdrant_api_key_file")
        found["qdrant_api_key"] = SecretStr(_secret_in(config.qdrant_api_key_file))
    return config.model_copy(update=found)


def _check_folders(folder: Path, config: Config) -> None:
    for kept, what in (
        (folder, "the store"),
        (config.keys_dir, "keys_dir"),
        (config.anchor_dir, "anchor_dir"),
    ):
        if kept.resolve().is_relative_to(config.index_dir.resolve()):
            raise _wrong(f"index_dir may be deleted at any time, so it must not hold {what}")


def load_config(folder: Path, overrides: dict[str, Any] | None = None) -> Config:
    """Relative paths are taken from the store's folder, and secrets are read from their files."""
    stored = _from_file(folder / CONFIG_FILE)
    _check_names({**stored, **(overrides or {})})
    try:
        config = Config(**{**stored, **EnvSettingsSource(Config)(), **(overrides or {})})
    except ValidationError as error:
        problem = describe(error)
    except SettingsError as error:
        problem = f"{error}; a table in a variable is written as JSON"
    else:
        config = config.model_copy(
            update={name: folder / value for name, value in config if isinstance(value, Path)}
        )
        _check_folders(folder, config)
        return _with_secrets(config)
    # Raised out here so that the error is not chained to one that holds a password.
    raise _wrong(problem)
