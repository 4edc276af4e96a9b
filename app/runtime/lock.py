"""One process at a time holds a store on SQLite."""

import json
import os
import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from attestmem.ledger.errors import StoreLocked
from attestmem.ledger.files import durable

LOCKS = "locks"
SOCKET = "service.sock"


def holder(folder: Path) -> dict[str, Any]:
    """What the process that holds the store says of itself. A crash leaves this behind."""
    with suppress(OSError, ValueError):
        said = json.loads((folder / LOCKS / "holder.json").read_bytes())
        if isinstance(said, dict):
            return said
    return {}


class StoreLock:
    def __init__(self, folder: Path, wait: float) -> None:
        self._note = folder / LOCKS / "holder.json"
        self._note.parent.mkdir(mode=0o700, exist_ok=True)
        self._lock = FileLock(folder / LOCKS / "store", thread_local=False)
        try:
            self._lock.acquire(timeout=wait)
        except Timeout:
            said = holder(folder)
            who = (
                f"process {said.get('pid')} ({said.get('program')}) on {said.get('host')}"
                if said
                else "a process"
            )
            raise StoreLocked(
                f"the store is held by {who}. To share it, run `attestmem serve` and use Memory.connect, "
                "or put its ledger on PostgreSQL"
            ) from None
        (folder / LOCKS / SOCKET).unlink(missing_ok=True)  # A server that crashed leaves it behind.

    def announce(self, **more: str) -> None:
        # Only the program's name: its arguments may hold a query or a subject.
        program = Path(sys.argv[0]).name if sys.argv else "python"
        said = {"pid": os.getpid(), "host": socket.gethostname(), "program": program, **more}
        durable.replace(self._note, json.dumps(said).encode())

    def release(self) -> None:
        self._note.unlink(missing_ok=True)
        self._lock.release()
