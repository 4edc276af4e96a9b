"""Events about the systems downstream, and the notices that they are sent (GDPR Article 19)."""

from typing import Literal

from attestmem.ledger.events.base import Event

NoticeKind = Literal["erasure", "expiry", "rectification", "restriction", "objection", "lifted"]


class ConsumerSet(Event):
    """Part `url`, under the principal's key, if it is sent webhooks. Their secret derives from `endpoint`."""

    after_restore = "repeated"
    consumer: str
    by: str
    keep_days: int
    endpoint: str | None = None


class ConsumerRemoved(Event):
    after_restore = "repeated"
    consumer: str
    by: str


class NoticeIssued(Event):
    """Part `identifiers`, under a key of its own that goes when the notice is closed."""

    after_restore = "consulted"
    notice: str
    consumer: str
    kind: NoticeKind
    subject: str
    cause: str
    """The id of the erasure, the restriction or the corrected record."""
    records: tuple[str, ...]
    whole: bool
    """It is about the person, and not only about these records."""
    scope: str | None
    issued_at: int
    due_at: int
    lapses_at: int


class NoticeClosed(Event):
    """The consumer confirmed it, or else it lapsed."""

    after_restore = "repeated"
    notice: str
    confirmed: bool


class DeliveryFailed(Event):
    after_restore = "lost"
    notice: str
    status: int | None
    """The HTTP status, or None if there was no answer."""
    retry_at: int
