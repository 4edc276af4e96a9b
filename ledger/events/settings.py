"""Versioned settings. The latest event of each kind is in force."""

from attestmem.ledger.events.base import Event


class _Setting(Event):
    governs = True
    by: str
    version: int


class EmbedderSet(_Setting):
    """Every current vector now comes from this model."""

    embedder: str


class CalibrationSet(_Setting):
    profile: str
    calibration: str
    """As JSON text, since facts hold no floats."""


class FactRulesSet(_Setting):
    """Part `document`, under the store's key."""


class RetentionPolicySet(_Setting):
    """Part `document`, under the store's key. Ages are in seconds, and None means no limit."""

    # Were an older, stricter policy to come back with a backup, the next sweep would erase by it.
    journaled = True
    max_age: int | None = None
    scope_max_age: dict[str, int | None] = {}  # noqa: RUF012
    """By scope handle, in place of `max_age`."""
    min_keep: int = 0
    scope_min_keep: dict[str, int] = {}  # noqa: RUF012
    tombstone_age: int = 365 * 86_400
    query_age: int = 30 * 86_400
    audit_age: int | None = None
