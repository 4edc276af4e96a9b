"""Whose bearer token this is."""

from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING

from attestmem.ledger.errors import InvalidInput, ServiceUnavailable
from attestmem.operations import Facet
from attestmem.projections import tokens
from attestmem.service.settings import ServiceSettings, load_settings
from attestmem.tokens import Tokens

if TYPE_CHECKING:
    from attestmem.service.oidc import Verifier

MAX_BEARER = 16_384


@lru_cache(maxsize=8)
def _provider(settings: ServiceSettings, source: str) -> "Verifier":
    from attestmem.service.oidc import KeySet, Verifier

    verifier = Verifier(settings, KeySet(source))
    with suppress(ServiceUnavailable):
        # A wrong file is a mistake to report at once, but a provider may be down for a while.
        if "://" in source or verifier.keys.named(None):
            return verifier
    raise InvalidInput(f"{source} must be a JSON key set with a public signing key")


class Authenticator:
    """Knows the store's own tokens and the identity provider's. Over a connection, it asks the server."""

    def __init__(self, memory: Facet, settings: ServiceSettings | None = None) -> None:
        self._memory, self._provider = memory, None
        if runtime := memory._local:
            settings = settings or load_settings(runtime.folder, runtime.config.service)
            self._provider = _provider(settings, settings.oidc_keys) if settings.oidc_keys else None

    def principal(self, bearer: str) -> str | None:
        """None for a token that is not in force. It may block, or raise `ServiceUnavailable`."""
        if len(bearer) > MAX_BEARER or not bearer.isascii():
            return None
        if self._memory._local is None:
            return self._memory._facet(Tokens).identify(bearer)
        if bearer.startswith(tokens.PREFIX):
            with self._memory._store.reading() as reading:
                return tokens.holder(reading, bearer)
        return self._provider.principal(bearer) if self._provider else None
