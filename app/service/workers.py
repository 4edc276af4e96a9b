"""More processes on a server's port, since one Python process cannot use more than about one core."""

import json
import logging
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from attestmem.config.service import ServiceSettings

logger = logging.getLogger(__name__)

RESTART_SECONDS = 1.0
_LONGEST_PAUSE = 60.0


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Worker:
    """Started again whenever it ends. Its standard input closes when this process dies, and that ends it."""

    def __init__(self, orders: bytes, listener: socket.socket, stopping: threading.Event) -> None:
        self._orders, self._listener, self._stopping = orders, listener, stopping
        self._thread = threading.Thread(target=self._keep_running, name="attestmem-worker", daemon=True)
        self._thread.start()

    def _keep_running(self) -> None:
        pause = RESTART_SECONDS
        while True:
            began = time.monotonic()
            try:
                cause: object = self._run()
            except OSError as error:
                cause = error
            if self._stopping.is_set():
                return
            pause = RESTART_SECONDS if time.monotonic() - began > _LONGEST_PAUSE else pause
            logger.warning("A worker ended (%s), and is started again in %g s.", cause, pause)
            if self._stopping.wait(pause):
                return
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _run(self) -> int:
        # -P, or a folder called attestmem where the server was started would be imported.
        command = [sys.executable, "-P", "-m", "attestmem.service.worker"]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, pass_fds=[self._listener.fileno()], bufsize=0, process_group=0
        ) as process:
            assert process.stdin is not None
            process.stdin.write(self._orders)
            while process.poll() is None and not self._stopping.wait(0.1):
                pass
            process.terminate()
            return process.wait()

    def join(self) -> None:
        self._thread.join()


@contextmanager
def workers(
    count: int, folder: Path, settings: ServiceSettings, listener: socket.socket, stopping: threading.Event
) -> Iterator[None]:
    """They finish the calls that they have taken once `stopping` is set, which the block's end does."""
    with ExitStack() as running:
        # A copy, since the server closes its own as soon as it stops.
        shared = running.enter_context(socket.socket(fileno=os.dup(listener.fileno())))
        orders = {
            "folder": str(folder),
            "settings": settings.model_dump(mode="json"),
            "socket": shared.fileno(),
        }
        for _ in range(count):
            running.callback(_Worker(json.dumps(orders).encode() + b"\n", shared, stopping).join)
        running.callback(stopping.set)
        yield
