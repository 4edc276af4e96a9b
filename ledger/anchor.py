"""What must not go back in time when a backup is put back: kept out of backups, perhaps on another volume.

It holds the latest signed checkpoint, a journal of the events that take something away (erasures,
revocations, holds), and the tombstones of what was erased.
"""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock

from attestmem.ledger import durable
from attestmem.ledger.directory import Directory


class Anchor:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.tombstones = Directory(folder / "tombstones", buckets=16)

    def create(self) -> None:
        for path in (self.folder, self.tombstones.files.folder):
            path.mkdir(mode=0o700, parents=True, exist_ok=True)

    def lock(self) -> FileLock:
        return FileLock(self.folder / "lock")

    def checkpoint(self) -> str | None:
        try:
            return (self.folder / "checkpoint").read_bytes().decode(errors="replace")
        except FileNotFoundError:
            return None

    def advance(self, checkpoint: str, lines: Sequence[dict[str, Any]]) -> None:
        """Journal the events since the last checkpoint, then replace it. The caller holds the lock."""
        if lines:
            with os.fdopen(durable.open_private(self.folder / "journal.jsonl"), "r+b") as file:
                self._drop_torn_line(file.fileno())
                file.seek(0, os.SEEK_END)
                file.writelines(json.dumps(line).encode() + b"\n" for line in lines)
                file.flush()
                os.fsync(file.fileno())
        durable.replace(self.folder / "checkpoint", checkpoint.encode())

    @staticmethod
    def _drop_torn_line(descriptor: int) -> None:
        end = os.fstat(descriptor).st_size
        while end:
            start = max(0, end - 4096)
            end = start + os.pread(descriptor, end - start, start).rfind(b"\n") + 1
            if end > start:
                break
        os.ftruncate(descriptor, end)

    def journal(self) -> Iterator[dict[str, Any]]:
        """The journal's lines in order. A crash before the checkpoint was replaced can repeat some."""
        path = self.folder / "journal.jsonl"
        if path.exists():
            with path.open("rb") as file:
                yield from (json.loads(line) for line in file if line.endswith(b"\n"))
