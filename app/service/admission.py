"""Deciding at once whether a call may run: a rate for each principal, and bounded lanes of workers."""

import asyncio
import contextvars
import math
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from attestmem.api.operation import Operation
from attestmem.config.service import ServiceSettings
from attestmem.service import problems

T = TypeVar("T")

_MOST_BUCKETS = 50_000


class RateLimit:
    """A token bucket for each principal. It is used from the event loop alone."""

    def __init__(
        self, per_second: float, burst: int | None, now: Callable[[], float] = time.monotonic
    ) -> None:
        self._rate, self._burst, self._now = per_second, burst or math.ceil(2 * per_second), now
        self._buckets: dict[Hashable, tuple[float, float]] = {}

    def take(self, principal: Hashable) -> None:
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
        self._places, self._wait_seconds = workers + waiting, wait_seconds
        self.taken = 0

    @contextmanager
    def place(self) -> Iterator[None]:
        """Taken before the body is read, so that the lanes bound the memory in use as well."""
        if self.taken >= self._places:
            raise problems.overloaded()
        self.taken += 1
        try:
            yield
        finally:
            self.taken -= 1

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


def token_lane(settings: ServiceSettings) -> Lane:
    return Lane("token", 2, max(settings.max_waiting, 256), settings.wait_seconds)


class Lanes:
    """Each tenant has lanes of its own, so one that is busy or stuck takes no other's threads or places."""

    def __init__(self, settings: ServiceSettings) -> None:
        self._settings = settings
        self._by_tenant: dict[str, dict[str, Lane]] = {}
        self._erasing: Counter[str] = Counter()

    async def run(self, tenant: str, operation: Operation, work: Callable[[], T]) -> T:
        """While a tenant erases, its reads go one at a time: each thread takes a turn at the interpreter."""
        pace, erases = operation.pace, operation.erases
        lane = self.of(tenant, "narrow" if pace == "read" and self._erasing[tenant] else pace)
        self._erasing[tenant] += erases
        try:
            return await lane.run(work)
        finally:
            self._erasing[tenant] -= erases

    def of(self, tenant: str, kind: str) -> Lane:
        """Take a place in it before the next `await`, or it may be closed as unused."""
        if tenant not in self._by_tenant:
            settings = self._settings
            if len(self._by_tenant) >= settings.max_open_tenants:
                self._close_unused()
            waiting, seconds = settings.max_waiting, settings.wait_seconds
            self._by_tenant[tenant] = {
                "read": Lane("read", settings.read_workers, waiting, seconds),
                "write": Lane("write", settings.write_workers, waiting, seconds),
                "long": Lane("long", settings.long_workers, waiting // 4, seconds),
                "token": token_lane(settings),
                "narrow": Lane("read", 1, 0, seconds),
            }
        return self._by_tenant[tenant][kind]

    def _close_unused(self) -> None:
        for tenant, lanes in list(self._by_tenant.items()):
            if not any(lane.taken for lane in lanes.values()):
                for lane in self._by_tenant.pop(tenant).values():
                    lane.close()

    def close(self) -> None:
        """Wait for the calls that have begun."""
        for lanes in self._by_tenant.values():
            for lane in lanes.values():
                lane.close()
