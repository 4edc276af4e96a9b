"""What a process does for as long as it serves: its log, its limits and its signals."""

import gc
import logging
import resource
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from attestmem.ledger.errors import ServiceUnavailable
from attestmem.service.server import Service


@contextmanager
def stop_signals() -> Iterator[list[int]]:
    signals: list[int] = []

    def note(number: int, _: object) -> None:
        signals.append(number)
        signal.signal(number, signal.SIG_DFL)  # A second one ends the process at once.

    former = {number: signal.signal(number, note) for number in (signal.SIGTERM, signal.SIGINT)}
    try:
        yield signals
    finally:
        for number, handler in former.items():
            signal.signal(number, handler)


def allow_many_files() -> None:
    """The usual soft limit of 1,024 is there for programs that call select()."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def log_as_a_server() -> None:
    stamped = logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%SZ")
    stamped.converter = time.gmtime
    for handler in logging.getLogger().handlers:
        handler.setFormatter(stamped)
    logging.getLogger("attestmem").setLevel(logging.INFO)


def serve_until(signals: list[int], service: Service) -> None:
    gc.freeze()  # Else each full collection walks every imported module, and stalls all calls.
    while not signals:
        if service.ended.wait(0.1):
            raise ServiceUnavailable("the server has stopped listening")
