"""A child of `fork` inherits an open store's files, but not its threads or its right to them."""

import atexit
import os
from typing import Protocol
from weakref import WeakSet


class Closable(Protocol):
    def close(self) -> None: ...


opened: WeakSet[Closable] = WeakSet()
inherited: list[Closable] = []
"""Kept for good, since collecting one would close its files and flush its index under the parent."""


def _disown() -> None:
    for runtime in opened:
        atexit.unregister(runtime.close)
        inherited.append(runtime)
    opened.clear()


if hasattr(os, "fork"):
    os.register_at_fork(after_in_child=_disown)
