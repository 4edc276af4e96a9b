"""One tenant in a server: its store opens when it is needed, and closes only while no one uses it."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from attestmem.ledger.errors import AttestmemError, ServiceUnavailable
from attestmem.memory import Memory
from attestmem.runtime.assembly import is_store
from attestmem.tenants.folder import claimed, is_suspended

REST = 2.0
"""After an opening has failed, calls fail at once for this long, so that they do not pile up."""


class Tenant:
    def __init__(self, folder: Path, opening: Callable[[Path], AbstractContextManager[Memory]]) -> None:
        self.folder, self._opening = folder, opening
        self.memory: Memory | None = None
        self.users, self.last_call = 0, -math.inf
        self._resources, self._turn = ExitStack(), threading.Lock()
        self._failure = (-math.inf, "")

    def is_withdrawn(self) -> bool:
        try:
            return is_suspended(self.folder) or not is_store(self.folder)
        except OSError:
            return True

    @contextmanager
    def used(self, *, by_a_caller: bool = True) -> Iterator[Memory]:
        """The owner's `Memory`. Raises `ServiceUnavailable`, naming the tenant, if there can be none."""
        with self._turn:
            if self.is_withdrawn():
                raise ServiceUnavailable(f"the tenant {self.folder.name} is suspended")
            memory = self.memory or self._open()
            self.users += 1
        try:
            yield memory
        finally:
            with self._turn:
                self.users -= 1
                if by_a_caller:
                    self.last_call = time.monotonic()

    def _open(self) -> Memory:
        if time.monotonic() > self._failure[0]:
            try:
                with ExitStack() as resources:
                    resources.enter_context(claimed(self.folder))
                    if self.is_withdrawn():
                        raise ServiceUnavailable("it is suspended")
                    self.memory = memory = resources.enter_context(self._opening(self.folder))
                    self._resources = resources.pop_all()
                return memory
            except (AttestmemError, OSError) as error:
                cause = f"the tenant {self.folder.name} cannot be opened: {error}"
                self._failure = (time.monotonic() + REST, cause)
        raise ServiceUnavailable(self._failure[1])

    def note_outage(self) -> None:
        if (memory := self.memory) is not None:
            memory._store.outages.note()

    def close_if_unused(self) -> None:
        with self._turn:
            if not self.users:
                self.memory = None
                self._resources.close()
