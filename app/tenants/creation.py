"""Making a tenant: a new store with the folder's settings, a schema of its own, and its first token."""

import json
import secrets
import shutil
import tomllib
from contextlib import ExitStack
from pathlib import Path

from attestmem.config.store import CONFIG_FILE, NEW_CONFIG, load_config
from attestmem.importing.formats.text import read_text
from attestmem.ledger.errors import InvalidInput
from attestmem.ledger.events.log import OWNER
from attestmem.ledger.files import durable
from attestmem.ledger.storage import schemas
from attestmem.memory import Memory
from attestmem.models.inference import Models
from attestmem.records.tokens import IssuedToken
from attestmem.runtime import setup
from attestmem.tenants.folder import ERASING, TenantFolder, resume, suspend

SCHEMA_PREFIX = "attestmem_tenant_"
# So that 300 tenants of any size fit within Qdrant Cloud's 1,000 collections.
_COLLECTIONS = 3


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def _first_settings(tenants: TenantFolder) -> dict[str, object]:
    """Those of the folder's file. A variable is not copied, since it applies to every tenant anyway."""
    file, config = tenants.path / CONFIG_FILE, dict(tenants.config)
    given = tomllib.loads(read_text(file)) if file.exists() else {}
    settings = {
        name: str(tenants.path / Path(value).expanduser()) if isinstance(config[name], Path) else value
        for name, value in given.items()
        if name not in ("format", "service", "keys_dir", "anchor_dir", "index_dir")
    }
    if tenants.config.database_url is not None:
        settings["database_schema"] = SCHEMA_PREFIX + secrets.token_hex(8)
    if tenants.config.qdrant_url is not None:
        settings.setdefault("qdrant_collections", _COLLECTIONS)
    return settings


def create(
    tenants: TenantFolder, name: str, *, grant_to: str | None = None, models: Models | None = None
) -> IssuedToken:
    """Make the tenant, wholly or not at all, and give its first owner's token.

    `grant_to` is the PostgreSQL role that the server uses, where that is not the one given here.
    """
    folder, url = tenants.place(name), tenants.config.database_url
    if grant_to is not None and url is None:
        raise InvalidInput("only a ledger on PostgreSQL has roles; set database_url")
    if (tenants.path / ERASING / name).exists():
        raise InvalidInput("the erasure of a tenant of that name is unfinished. Run `tenant erase` again")
    settings = _first_settings(tenants)
    tenants.path.mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as undo:
        try:
            folder.mkdir(mode=0o700)
        except FileExistsError:
            raise InvalidInput("there is a tenant, or another file, of that name already") from None
        undo.callback(shutil.rmtree, folder)
        suspend(folder)  # So that no server opens it half made.
        lines = "".join(f"{key} = {_toml(value)}\n" for key, value in settings.items())
        durable.replace(folder / CONFIG_FILE, (NEW_CONFIG + lines).encode())
        if url is not None:
            schema = str(settings["database_schema"])
            schemas.create(url.get_secret_value(), schema)
            undo.callback(schemas.drop, url.get_secret_value(), schema)
        with Memory.open(folder, models=models) as memory:
            token = memory.tokens.create(OWNER, label="The tenant's first token")
        if grant_to is not None:
            setup.migrate(folder, load_config(folder), grant_to)
        resume(folder)
        durable.sync(tenants.path)
        undo.pop_all()
    return token
