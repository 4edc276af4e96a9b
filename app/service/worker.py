"""The program of a worker process. Its server sends it one line of orders on standard input."""

import json
import logging
import os
import signal
import socket
import sys
import threading
from contextlib import closing
from pathlib import Path

from attestmem.ledger.clock import system_clock
from attestmem.ledger.errors import AttestmemError
from attestmem.ledger.events.log import OWNER
from attestmem.memory import Memory
from attestmem.runtime.lifetime import Runtime
from attestmem.service import process
from attestmem.service.server import Service

logger = logging.getLogger("attestmem.service.worker")  # It runs as `__main__`.


def _end_with_the_server() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)  # At once, since the store's lock has gone with the server.


def main() -> None:
    orders = json.loads(sys.stdin.readline())
    threading.Thread(target=_end_with_the_server, daemon=True).start()
    logging.basicConfig()
    process.log_as_a_server()
    # A service manager signals every process, and the server then signals its workers too.
    signals: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: signals.append(number))
    try:
        folder = Path(orders["folder"])
        with closing(
            Runtime(folder, create=False, clock=system_clock, models=None, settings={}, guest=True)
        ) as runtime:
            inherited = socket.socket(fileno=orders["socket"])
            with Service(Memory(runtime, OWNER), inherited=inherited, **orders["settings"]) as service:
                logger.info("A worker is serving, as process %d.", os.getpid())
                process.serve_until(signals, service)
    except AttestmemError as error:
        logger.error("A worker failed: %s", error)
        sys.exit(1)


if __name__ == "__main__":
    main()
