"""Whose bearer token this is."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING

from attestmem.config.service import ServiceSettings, load_settings
from attestmem.ledger.errors import InvalidInput, ServiceUnavailable
from attestmem.projections.tables import tokens
from attestmem.records.revoked_tokens import note_refusal
from attestmem.runtime.lifetime import Runtime

if TYPE_CHECKING:
    from attestmem.identity.oidc import Verifier

_BEARER = re.compile(r"[!-~]{1,16384}")


@lru_cache(maxsize=8)
def provider(settings: ServiceSettings) -> "Verifier | None":
    if (source := settings.oidc_keys) is None:
        return None
    from attestmem.identity.oidc import KeySet, Verifier

    verifier = Verifier(settings, KeySet(source))
    with suppress(ServiceUnavailable):
        # A wrong file is a mistake to report at once, but a provider may be down for a while.
        if "://" in source or verifier.keys.named(None):
            return verifier
    raise InvalidInput(f"{source} must be a JSON key set with a public signing key")


class Authenticator:
    """Knows the store's own tokens and the identity provider's."""

    def __init__(self, runtime: Runtime, settings: ServiceSettings | None = None) -> None:
        settings = settings or load_settings(runtime.folder, runtime.config.service)
        self._store, self._tenant, self._provider = runtime.store, runtime.folder.name, provider(settings)

    def principal(self, bearer: str) -> str | None:
        """None for a token that is not in force. It may block, or raise `ServiceUnavailable`."""
        if not is_well_formed(bearer):
            return None
        if bearer.startswith(tokens.PREFIX):
            with self._store.reading() as reading:
                principal = tokens.holder(reading, bearer)
            if principal is None:
                note_refusal(self._store, bearer)
            return principal
        return self._provider.principal(bearer, self._tenant) if self._provider else None


def is_well_formed(bearer: str) -> bool:
    return _BEARER.fullmatch(bearer) is not None
