"""Sweeping in the background. The scheduler keeps no state: what is due comes from the ledger."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from apscheduler.schedulers.background import BackgroundScheduler

from attestmem.ledger.errors import AttestmemError

logger = logging.getLogger(__name__)


@contextmanager
def scheduled(sweep: Callable[[], object], interval: Callable[[], int]) -> Iterator[None]:
    """Sweep at once and then every `interval()` seconds, which is asked anew at each sweep."""
    scheduler = BackgroundScheduler(timezone=UTC)
    every, stopping = interval(), threading.Event()
    running = threading.Lock()

    def run() -> None:
        nonlocal every
        try:
            with running:
                if stopping.is_set():
                    return
                sweep()
                if every != (wanted := interval()):
                    every = wanted
                    job.reschedule("interval", seconds=every)
        except Exception as error:
            # Only our own messages are known to quote no text.
            cause = error if isinstance(error, AttestmemError) else type(error).__name__
            logger.warning("Could not sweep: %s", cause)

    # However late a run is, it is made, and several that were missed are made as one.
    late = {"misfire_grace_time": None, "coalesce": True}
    job = scheduler.add_job(
        run, "interval", seconds=every, name="sweep", next_run_time=datetime.now(UTC), **late
    )
    scheduler.start()
    try:
        yield
    finally:
        # Shutting down takes a lock that rescheduling needs, so a sweep under way is awaited first.
        stopping.set()
        with running:
            scheduler.shutdown(wait=False)
