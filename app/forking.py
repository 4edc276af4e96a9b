"""A child of `fork` inherits an open store's files, but not its threads or its right to them."""

import atexit
import os
from typing import TYPE_CHECKING
from weakref import WeakSet

if TYPE_CHECKING:
    from attestmem.runtime import Runtime

opened: WeakSet["Runtime"] = WeakSet()
inherited: list["Runtime"] = []
"""Kept for good, since collecting one would close its files and flush its index under the parent."""


def _disown() -> None:
    for runtime in opened:
        atexit.unregister(runtime.close)
        inherited.append(runtime)
    opened.clear()


os.register_at_fork(after_in_child=_disown)
