"""The store's time: the clock's, as long as that can be believed, and never earlier than before.

An event's date cannot be taken back, and expiry destroys. So a reading far from the last believed one dates
nothing, until the clock is set right or an owner confirms it.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from attestmem.ledger.clock import DAY, Clock, format_micros, system_clock, to_micros
from attestmem.ledger.errors import ClockError

TOLERANCE = DAY

_WAY_OUT = "Set the clock right or, if it is right, run `attestmem confirm-time` with today's date"


_AT_ANY_TIME = ContextVar("attestmem_at_any_time", default=False)


@contextmanager
def at_any_time() -> Iterator[None]:
    """For work that someone has asked for and that no date brings about, such as an erasure on request.

    It goes on while the clock is in doubt, and its events are dated at the last time that was believed.
    """
    outer = _AT_ANY_TIME.set(True)
    try:
        yield
    finally:
        _AT_ANY_TIME.reset(outer)


def _uptime() -> int:
    """It counts time asleep, and no one sets it."""
    return time.clock_gettime_ns(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)) // 1000


class Timekeeper:
    def __init__(self, clock: Clock, longest_gap: int) -> None:
        self._clock, self.longest_gap = clock, longest_gap
        self.believed = 0
        """The latest time that is known to have come. It is 0 in a new store."""
        self._reading = 0
        self._believed_at: int | None = None

    def _is_plausible(self, reading: int) -> bool:
        # While a process runs on the system's clock, it knows how much time has passed.
        passed = self.longest_gap if self._believed_at is None else _uptime() - self._believed_at
        return not self.believed or -self.longest_gap <= reading - self.believed <= passed + TOLERANCE

    def _believe(self, reading: int) -> int:
        self.believed = reading
        self._believed_at = _uptime() if self._clock is system_clock else None
        return reading

    def now(self) -> int:
        self._reading = reading = self.read()
        if reading >= self.believed and self._is_plausible(reading):
            self._believe(reading)
        return max(reading, self.believed)

    def date(self) -> int:
        """The time for an event. While the clock is in doubt, that is the last one believed."""
        self.now()
        return self.believed

    def read(self) -> int:
        return to_micros(self._clock())

    def follow(self, logged: int) -> None:
        """Take in the time of the log's last event, which another process may have dated."""
        self.believed = max(self.believed, logged)

    def confirm(self, reading: int) -> None:
        self._reading = self._believe(reading)

    def require_believed(self, *, destroying: bool = False) -> None:
        """Judge the reading that `now` last took. To destroy, the clock must not be behind either."""
        reading = self._reading
        if _AT_ANY_TIME.get() and not destroying:
            return
        if not self._is_plausible(reading) or (destroying and reading < self.believed - TOLERANCE):
            raise ClockError(
                f"the clock says {format_micros(reading)[:16]}Z, but the store last knew the time to be "
                f"{format_micros(self.believed)[:16]}Z. {_WAY_OUT}"
            )
