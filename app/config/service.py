"""The service's settings: arguments first, then ATTESTMEM_SERVICE__ variables, then the [service] table."""

from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from pydantic import Field, ValidationError, model_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict

from attestmem.inputs.arguments import describe
from attestmem.ledger.addresses import is_loopback
from attestmem.ledger.errors import InvalidInput

MIB = 2**20


class ServiceSettings(BaseSettings):
    # Two underscores, because Kubernetes sets ATTESTMEM_SERVICE_HOST and ATTESTMEM_SERVICE_PORT itself.
    model_config = SettingsConfigDict(
        env_prefix="ATTESTMEM_SERVICE__",
        env_ignore_empty=True,
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
    )

    host: str = Field(default="127.0.0.1", min_length=1)
    port: int = Field(default=8470, ge=0, le=65_535)
    tls_cert: Path | None = None
    tls_key: Path | None = None
    tls_client_ca: Path | None = None
    workers: int = Field(default=1, ge=0, le=256)

    max_body_bytes: int = Field(default=2 * MIB, ge=1)
    max_batch_bytes: int = Field(default=16 * MIB, ge=1)
    body_seconds: float = Field(default=30, gt=0)
    # Longer than clients and load balancers keep an idle connection, so that none is closed under a request.
    idle_seconds: int = Field(default=75, ge=1)
    max_connections: int = Field(default=4_096, ge=1)
    rate_per_second: float = Field(default=1_000, gt=0)
    rate_burst: int | None = Field(default=None, ge=1)

    read_workers: int = Field(default=4, ge=1, le=256)
    write_workers: int = Field(default=8, ge=1, le=256)
    long_workers: int = Field(default=4, ge=1, le=256)
    max_waiting: int = Field(default=128, ge=0)
    wait_seconds: float = Field(default=20, gt=0)
    shutdown_seconds: int = Field(default=25, ge=0)
    access_log: bool = True

    oidc_issuer: str | None = Field(default=None, min_length=1)
    oidc_audience: str | None = Field(default=None, min_length=1)
    oidc_keys: str | None = Field(default=None, min_length=1)
    oidc_claim: str = "sub"
    oidc_prefix: str = ""
    oidc_tenant_claim: str | None = Field(default=None, min_length=1)
    oidc_client_id: str | None = Field(default=None, min_length=1)
    oidc_client_secret_file: Path | None = None
    oidc_scope: str = "openid"
    oidc_resource: str | None = Field(default=None, min_length=1)

    console: bool = True
    console_dir: Path | None = None
    console_url: str | None = Field(default=None, pattern=r"^https?://[^/?#]+/console$")
    console_idle_minutes: float = Field(default=30, gt=0)
    console_session_minutes: float = Field(default=480, gt=0)

    max_open_tenants: int = Field(default=64, ge=1)
    tenant_idle_seconds: float = Field(default=300, gt=0)
    tenant_upkeep_seconds: float = Field(default=900, gt=0)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.tls_key or self.tls_client_ca) and not self.tls_cert:
            raise ValueError("tls_key and tls_client_ca need tls_cert")
        if len({each is None for each in (self.oidc_issuer, self.oidc_audience, self.oidc_keys)}) > 1:
            raise ValueError("oidc_issuer, oidc_audience and oidc_keys must be set together")
        if self.oidc_tenant_claim and not self.oidc_keys:
            raise ValueError("oidc_tenant_claim needs oidc_issuer, oidc_audience and oidc_keys")
        if self.oidc_keys and "://" in self.oidc_keys and not _is_private(self.oidc_keys):
            raise ValueError("oidc_keys must be a file or an https URL")
        if self.oidc_client_id and not (self.console_url and _is_private(self.oidc_issuer or "")):
            raise ValueError("oidc_client_id needs console_url, and an https URL in oidc_issuer")
        return self


def _is_private(address: str) -> bool:
    url = urlsplit(address)
    return url.scheme == "https" or (url.scheme == "http" and is_loopback(url.hostname or ""))


def load_settings(folder: Path, table: dict[str, Any], **overrides: Any) -> ServiceSettings:
    """Relative paths are taken from the store's folder. An override of None is no override."""
    given = {name: value for name, value in overrides.items() if value is not None}
    try:
        settings = ServiceSettings(**{**table, **EnvSettingsSource(ServiceSettings)(), **given})
    except ValidationError as error:
        raise InvalidInput(f"a setting of [service] is wrong: {describe(error)}") from None
    paths: dict[str, object] = {
        name: folder / value.expanduser() for name, value in settings if isinstance(value, Path)
    }
    if settings.oidc_keys and "://" not in settings.oidc_keys:
        paths["oidc_keys"] = str(folder / Path(settings.oidc_keys).expanduser())
    return settings.model_copy(update=paths)
