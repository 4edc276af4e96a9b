"""A clock that a test moves."""

from datetime import UTC, datetime, timedelta


class FakeClock:
    """Each reading is a millisecond after the last, so that events keep apart as they do in life."""

    def __init__(self, now=datetime(2026, 3, 2, 9, tzinfo=UTC)):
        self.now = now

    def __call__(self):
        self.now += timedelta(milliseconds=1)
        return self.now

    def advance(self, **length):
        self.now += timedelta(**length)
