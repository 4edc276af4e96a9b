"""The facts of every type of event. Importing this package registers them all.

Facts hold handles, codes and integers: never a name, free text or a float. Stored events are never
rewritten, so a field that is added later needs a default, which is how older events are upcast on reading.
"""

from importlib import import_module
from pkgutil import iter_modules

from attestmem.ledger.events.base import EVENT_TYPES, Event

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")

__all__ = ["EVENT_TYPES", "Event"]
