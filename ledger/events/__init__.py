"""The facts of every type of event. Importing this package registers them all.

Facts hold handles, codes and integers: never a name, free text or a float. Stored events are never
rewritten, so a field that is added later needs a default, which is how older events are upcast on reading.
"""

from attestmem.ledger.events import access, erasure, log, reads, records, requests, settings, tokens
from attestmem.ledger.events.base import EVENT_TYPES, Event

__all__ = [
    "EVENT_TYPES",
    "Event",
    "access",
    "erasure",
    "log",
    "reads",
    "records",
    "requests",
    "settings",
    "tokens",
]
