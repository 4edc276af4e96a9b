"""Checking an identity provider's bearer tokens against its published keys."""

import json
import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx
import jwt
from pydantic import TypeAdapter, ValidationError

from attestmem.config.service import ServiceSettings
from attestmem.ledger.errors import ServiceUnavailable
from attestmem.records.grants import Principal

logger = logging.getLogger(__name__)

# No HMAC: with it, whoever can read the public key could sign.
_ALGORITHMS = {
    "RSA": ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512"),
    "EC": ("ES256", "ES384", "ES512"),
    "OKP": ("EdDSA",),
}
_LEEWAY_SECONDS = 30
_FRESH_SECONDS = 300
_USABLE_SECONDS = 3_600
_SECONDS_BETWEEN_FETCHES = 5
_QUIET_SECONDS = 60
_REASONS: dict[type[Exception], str] = {
    jwt.InvalidAudienceError: "its aud does not name oidc_audience. In Keycloak, add an audience mapper",
    jwt.InvalidIssuerError: "its iss is not oidc_issuer",
    jwt.ExpiredSignatureError: "it has expired",
    jwt.ImmatureSignatureError: "it is not valid yet, so check the clocks",
}
_PRINCIPAL: TypeAdapter[str] = TypeAdapter(Principal)

Key = tuple[jwt.PyJWK, tuple[str, ...]]
"""A public key, and the algorithms that it may be used with."""


def _signing_keys(document: Any) -> list[Key]:
    keys = []
    for entry in document["keys"]:
        allowed = tuple(
            each for each in _ALGORITHMS.get(entry.get("kty"), ()) if entry.get("alg", each) == each
        )
        if allowed and entry.get("use", "sig") == "sig":
            with suppress(jwt.PyJWTError, ValueError):
                keys.append((jwt.PyJWK(entry), allowed))
    return keys


class KeySet:
    """A file is read whenever it changes. A URL is fetched now and then, and when a token names a new key."""

    def __init__(self, source: str, now: Callable[[], float] = time.monotonic) -> None:
        self._source, self._now = source, now
        self._file = None if "://" in source else Path(source)
        self._keys: list[Key] = []
        self._loaded = self._tried = -math.inf
        self._version: object = None
        self._loading = threading.Lock()

    def named(self, key_id: str | None) -> list[Key]:
        def matching() -> list[Key]:
            return [key for key in self._keys if key_id is None or key[0].key_id == key_id]

        age = self._now() - self._loaded
        must_wait = self._file is not None or age > _USABLE_SECONDS or not matching()
        if (must_wait or age > _FRESH_SECONDS) and self._loading.acquire(blocking=must_wait):
            try:
                self._load()
            finally:
                self._loading.release()
        if self._now() - self._loaded > _USABLE_SECONDS:
            raise ServiceUnavailable("the key set of oidc_keys cannot be read")
        return matching()

    def _load(self) -> None:
        try:
            if self._file is not None:
                status = self._file.stat()
                version = (status.st_ino, status.st_mtime_ns, status.st_size)
                if version != self._version:
                    self._keys, self._version = _signing_keys(json.loads(self._file.read_bytes())), version
            elif self._now() - self._tried < _SECONDS_BETWEEN_FETCHES:
                return
            else:
                secure = self._source.startswith("https:")
                reply = httpx.get(self._source, timeout=5, trust_env=secure, verify=secure)
                self._keys = _signing_keys(reply.raise_for_status().json())
            self._loaded = self._now()
        except (OSError, httpx.HTTPError, ValueError, LookupError, TypeError, AttributeError) as error:
            if self._now() - self._tried < _SECONDS_BETWEEN_FETCHES:
                return
            logger.warning("Could not read the key set of oidc_keys: %s", type(error).__name__)
        self._tried = self._now()


def _is_access_token(header: dict[str, Any], claims: dict[str, Any]) -> bool:
    """A provider signs ID and logout tokens with the same key, and their audience is a client's id."""
    declared = str(header.get("typ", "")).lower()
    if declared.endswith("+jwt"):  # RFC 8725, 3.11. RFC 9068 names access tokens at+jwt.
        return declared.endswith("at+jwt")
    stated = str(claims.get("typ", claims.get("token_use", "jwt"))).lower()  # Keycloak's, and Cognito's.
    if stated != "jwt":
        return stated in ("bearer", "access", "at+jwt")
    # OpenID Connect Core, 2 and 3.3.2.11, and Back-Channel Logout, 2.4.
    return not claims.keys() & {"nonce", "at_hash", "c_hash", "events"}


class Verifier:
    """Why a token is refused goes to the log, each reason at most once a minute, and never to the caller."""

    def __init__(self, settings: ServiceSettings, keys: KeySet) -> None:
        self._settings, self.keys = settings, keys
        self._quiet_until: dict[str, float] = {}

    def tenant(self, bearer: str) -> str | None:
        claims = self._claims(bearer)
        if claims is not None and isinstance(name := claims.get(self._settings.oidc_tenant_claim or ""), str):
            return name
        if claims is not None:
            self._refuse("the claim of oidc_tenant_claim is missing, or is not text")
        return None

    def principal(self, bearer: str, tenant: str) -> str | None:
        settings = self._settings
        if (claims := self._claims(bearer)) is None:
            return None
        if settings.oidc_tenant_claim is not None and claims.get(settings.oidc_tenant_claim) != tenant:
            self._refuse("the claim of oidc_tenant_claim does not name this store")
            return None
        if isinstance(name := claims.get(settings.oidc_claim), str) and name.strip():
            with suppress(ValidationError):
                return _PRINCIPAL.validate_python(settings.oidc_prefix + name)  # It refuses "owner".
        self._refuse("the claim of oidc_claim is missing, or cannot name a principal")
        return None

    def _claims(self, bearer: str) -> dict[str, Any] | None:
        try:
            header = jwt.get_unverified_header(bearer)
        except (jwt.PyJWTError, ValueError, RecursionError):
            return None
        reason = "no key of oidc_keys signed it"
        for key, algorithms in self.keys.named(header.get("kid")):
            try:
                claims = jwt.decode(
                    bearer,
                    key.key,
                    algorithms=list(algorithms),
                    issuer=[self._settings.oidc_issuer or ""],
                    audience=self._settings.oidc_audience,
                    leeway=_LEEWAY_SECONDS,
                    options={"require": ["exp", "iss", "aud"]},
                )
            except jwt.MissingRequiredClaimError as error:
                reason = (
                    _REASONS[jwt.InvalidAudienceError] if error.claim == "aud" else f"it has no {error.claim}"
                )
            # A key of another curve, or a time that is no number, raises something other than PyJWT's own.
            except (jwt.PyJWTError, ValueError, TypeError, OverflowError) as error:
                reason = _REASONS.get(type(error), reason)
            else:
                if _is_access_token(header, claims):
                    return claims
                reason = "it is an ID or logout token, and not an access token"
        self._refuse(reason)
        return None

    def _refuse(self, reason: str) -> None:
        if (now := time.monotonic()) >= self._quiet_until.get(reason, -math.inf):
            self._quiet_until[reason] = now + _QUIET_SECONDS
            logger.warning("A token of the identity provider was refused: %s.", reason)
