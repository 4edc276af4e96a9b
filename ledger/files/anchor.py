"""What must not go back in time when a backup is put back: kept out of backups, perhaps on another volume.

It holds the latest signed checkpoint, a journal of the events that take something away (erasures,
revocations, holds), and the tombstones of what was erased.
"""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from attestmem.ledger.errors import IntegrityError, ServiceUnavailable
from attestmem.ledger.files import durable
from attestmem.ledger.files.directory import Directory

LOCK_SECONDS = 30.0

_CHECKPOINT, _JOURNAL, _MARKS = "checkpoint", "journal.jsonl", "marks.json"


class Marks(NamedTuple):
    """Whose anchor this is, how many key slots were handed out, and how many bytes the journal has."""

    store: str = ""
    slots: int = 0
    journal: int = 0


class Anchor:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.tombstones = Directory(folder / "tombstones", buckets=16)
        self.installing = folder / "installing"
        """Exists from the moment a restore is decided until all of it is in place."""

    def create(self) -> None:
        for path in (self.folder, self.tombstones.files.folder):
            path.mkdir(mode=0o700, parents=True, exist_ok=True)

    @contextmanager
    def lock(self) -> Iterator[None]:
        try:
            held = FileLock(self.folder / "lock").acquire(timeout=LOCK_SECONDS)
        except Timeout:
            raise ServiceUnavailable("another process holds the anchor's lock, and has stalled") from None
        with held:
            yield

    def erasing(self) -> FileLock:
        """Held by whoever takes erasures through their steps."""
        return FileLock(self.folder / "erasing.lock")

    def checkpoint(self) -> str | None:
        try:
            return (self.folder / _CHECKPOINT).read_bytes().decode(errors="replace")
        except FileNotFoundError:
            return None

    @staticmethod
    def damaged() -> IntegrityError:
        return IntegrityError(
            "the anchor's journal is damaged, so a restore could bring back what was erased or revoked. "
            f"Delete the anchor's files {_CHECKPOINT}, {_JOURNAL} and {_MARKS}, and run "
            "`attestmem restore --without-anchor`, which writes the journal anew from the ledger"
        )

    def marks(self) -> Marks:
        try:
            store, slots, journal = Marks(**json.loads((self.folder / _MARKS).read_bytes()))
            return Marks(str(store), int(slots), int(journal))
        except FileNotFoundError:
            return Marks()
        except (ValueError, TypeError):
            raise self.damaged() from None

    def advance(
        self, checkpoint: str, lines: Sequence[dict[str, Any]], store: str = "", slots: int = 0
    ) -> None:
        """Journal the events since the last checkpoint, then replace it. The caller holds the lock."""
        before = self.marks()
        length = before.journal
        if lines:
            data = b"".join(json.dumps(line).encode() + b"\n" for line in lines)
            with os.fdopen(durable.open_private(self.folder / _JOURNAL), "r+b") as file:
                self._drop_torn_line(file.fileno())
                # A journal that has lost lines stays shorter than its mark, however much is added.
                length = max(length, file.seek(0, os.SEEK_END)) + len(data)
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
        if (marks := Marks(store or before.store, max(slots, before.slots), length)) != before:
            durable.replace(self.folder / _MARKS, json.dumps(marks._asdict()).encode())
        durable.replace(self.folder / _CHECKPOINT, checkpoint.encode())

    def take_over(self, other: "Anchor") -> None:
        """Take another's journal and checkpoint in place of these. The tombstones stay."""
        for name in (_JOURNAL, _MARKS, _CHECKPOINT):
            durable.replace(self.folder / name, (other.folder / name).read_bytes())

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
        path, unread = self.folder / _JOURNAL, self.marks().journal
        if path.exists():
            with path.open("rb") as file:
                for line in file:
                    if not line.endswith(b"\n"):
                        break
                    unread -= len(line)
                    try:
                        yield json.loads(line)
                    except (ValueError, RecursionError):
                        raise self.damaged() from None
        if unread > 0:
            raise self.damaged()
