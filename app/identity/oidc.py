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

logger = logging.getLogger("attestmem.service.oidc")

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


class Verifier:
    def __init__(self, settings: ServiceSettings, keys: KeySet) -> None:
        self._settings, self.keys = settings, keys

    def principal(self, bearer: str) -> str | None:
        try:
            header = jwt.get_unverified_header(bearer)
        except (jwt.PyJWTError, ValueError, RecursionError):
            return None
        for key, algorithms in self.keys.named(header.get("kid")):
            # A key of another curve, or a time that is no number, raises something other than PyJWT's own.
            with suppress(jwt.PyJWTError, ValueError, TypeError, OverflowError):
                claims = jwt.decode(
                    bearer,
                    key.key,
                    algorithms=list(algorithms),
                    issuer=[self._settings.oidc_issuer or ""],
                    audience=self._settings.oidc_audience,
                    leeway=_LEEWAY_SECONDS,
                    options={"require": ["exp", "iss", "aud"]},
                )
                return self._named(claims.get(self._settings.oidc_claim))
        return None

    def _named(self, claim: object) -> str | None:
        if not isinstance(claim, str) or not claim.strip():
            return None
        try:
            return _PRINCIPAL.validate_python(self._settings.oidc_prefix + claim)  # It refuses "owner".
        except ValidationError:
            return None
