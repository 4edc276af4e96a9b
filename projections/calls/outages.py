"""Recalls that failed while the log itself was down: counted in memory, and logged once it is back."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager

from attestmem.ledger.events.reads import OutagesCounted
from attestmem.projections.session import Writing


class Outages:
    def __init__(
        self, now: Callable[[], int], writing: Callable[[], AbstractContextManager[Writing]]
    ) -> None:
        self._now, self._writing = now, writing
        self._lock = threading.Lock()
        self._waiting: OutagesCounted | None = None

    def note(self) -> None:
        """Count a recall whose `unavailable` could not be logged."""
        now = self._now()
        self._add(OutagesCounted(recalls=1, first=now, last=now))

    def _add(self, more: OutagesCounted) -> None:
        with self._lock:
            if waiting := self._waiting:
                more = OutagesCounted(
                    recalls=waiting.recalls + more.recalls,
                    first=min(waiting.first, more.first),
                    last=max(waiting.last, more.last),
                )
            self._waiting = more

    def log(self) -> None:
        """Log what was counted, if anything. While the log is still down, this raises and keeps the count."""
        with self._lock:
            waiting, self._waiting = self._waiting, None
        if waiting is not None:
            try:
                with self._writing() as writing:
                    writing.append(waiting)
            except BaseException:
                self._add(waiting)
                raise
