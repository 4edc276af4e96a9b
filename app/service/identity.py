"""Whose bearer token this is."""

from attestmem.ledger.errors import InvalidInput, ServiceUnavailable
from attestmem.memory import Memory
from attestmem.projections import tokens
from attestmem.service.settings import ServiceSettings, load_settings

MAX_BEARER = 16_384


class Authenticator:
    """Knows the store's own tokens, and those of the configured identity provider."""

    def __init__(self, memory: Memory, settings: ServiceSettings | None = None) -> None:
        runtime = memory._runtime
        settings = settings or load_settings(runtime.folder, runtime.config.service)
        self._runtime, self._provider = runtime, None
        if settings.oidc_keys:
            from attestmem.service.oidc import KeySet, Verifier

            self._provider = Verifier(settings, KeySet(settings.oidc_keys))
            if "://" not in settings.oidc_keys and not self._has_keys():
                raise InvalidInput(f"{settings.oidc_keys} must be a JSON key set with a public signing key")

    def _has_keys(self) -> bool:
        try:
            return bool(self._provider and self._provider.keys.named(None))
        except ServiceUnavailable:
            return False

    def principal(self, bearer: str) -> str | None:
        """None for a token that is not in force. It may block, or raise `ServiceUnavailable`."""
        if len(bearer) > MAX_BEARER or not bearer.isascii():
            return None
        if bearer.startswith(tokens.PREFIX):
            with self._runtime.store.reading() as reading:
                return tokens.holder(reading, bearer)
        return self._provider.principal(bearer) if self._provider else None
