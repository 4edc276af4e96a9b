"""Time as the log keeps it: UTC, in whole microseconds."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta

Clock = Callable[[], datetime]

SECOND = 1_000_000
DAY = 86_400 * SECOND
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def system_clock() -> datetime:
    return datetime.now(UTC)


def to_micros(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


def to_fact(moment: datetime) -> int:
    """A caller's time, kept to the integers that canonical JSON holds exactly: from 1970 to the year 2255."""
    return max(0, min(to_micros(moment), 2**53 - 1))


def from_micros(micros: int) -> datetime:
    return _EPOCH + micros * _MICROSECOND


def format_micros(micros: int) -> str:
    return from_micros(micros).isoformat(timespec="microseconds").replace("+00:00", "Z")
