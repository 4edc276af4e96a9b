"""Deciding at once whether a call may run: a rate for each principal, and bounded lanes of workers."""

import asyncio
import contextvars
import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from attestmem.service import problems

T = TypeVar("T")

_MOST_BUCKETS = 50_000


class RateLimit:
    """A token bucket for each principal. It is used from the event loop alone."""

    def __init__(
        self, per_second: float, burst: int | None, now: Callable[[], float] = time.monotonic
    ) -> None:
        self._rate, self._burst, self._now = per_second, burst or math.ceil(2 * per_second), now
        self._buckets: dict[str, tuple[float, float]] = {}

    def take(self, principal: str) -> None:
        now = self._now()
        level, then = self._buckets.pop(principal, (self._burst, now))
        level = min(self._burst, level + (now - then) * self._rate)
        if len(self._buckets) >= _MOST_BUCKETS:
            del self._buckets[next(iter(self._buckets))]  # The one that has been quiet for longest.
        self._buckets[principal] = (level - 1 if level >= 1 else level, now)
        if level < 1:
            raise problems.rate_limited(math.ceil((1 - level) / self._rate))


class Lane:
    """Threads for one kind of call, so that a crowd of another kind cannot take them."""

    def __init__(self, name: str, workers: int, waiting: int, wait_seconds: float) -> None:
        self._pool = ThreadPoolExecutor(workers, f"attestmem-{name}")
        self._room, self._wait_seconds = workers + waiting, wait_seconds

    @contextmanager
    def place(self) -> Iterator[None]:
        """Taken before the body is read, so that the lanes bound the memory in use as well."""
        if self._room <= 0:
            raise problems.overloaded()
        self._room -= 1
        try:
            yield
        finally:
            self._room += 1

    async def run(self, work: Callable[[], T]) -> T:
        job = self._pool.submit(contextvars.copy_context().run, work)
        # Cancelling succeeds only for a job that no worker has begun.
        giving_up = asyncio.get_running_loop().call_later(self._wait_seconds, job.cancel)
        try:
            return await asyncio.wrap_future(job)
        except asyncio.CancelledError:
            if job.cancelled():
                raise problems.overloaded() from None
            raise
        finally:
            giving_up.cancel()

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
