"""How a server finds the principal of a request."""

from collections.abc import Callable

from attestmem.config.service import ServiceSettings
from attestmem.identity.bearer import Authenticator, is_well_formed
from attestmem.memory import Memory


def identifier(memory: Memory, settings: ServiceSettings | None = None) -> Callable[[str], str | None]:
    """From a bearer token to its principal. A server in front of another one asks that one."""
    if memory._local is not None:
        return Authenticator(memory._runtime, settings).principal
    return lambda bearer: memory.tokens.identify(bearer) if is_well_formed(bearer) else None
