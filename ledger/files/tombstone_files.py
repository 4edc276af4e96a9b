"""The tombstones on disk: one file that is appended to, and written anew when some of them expire.

The log says which file it is, how far it counts and what its digest is. So what a failed commit has written
counts for nothing, and damage is noticed. The file starts with random bytes, so once it is gone its digests
in the log lead to no tag. Lookups are answered from memory.
"""

import hashlib
import os
import re
import threading
from pathlib import Path

from attestmem.ledger.errors import IntegrityError
from attestmem.ledger.events.upkeep import TombstonesRecorded
from attestmem.ledger.files import durable
from attestmem.ledger.files.tags import ENTRY_SIZE, TagTable, split

_NUMBERED, _FORMAT_1 = re.compile(r"(\d{8})-[0-9a-f]{8}"), re.compile("[0-9a-f]{2}")


class TombstoneFiles:
    """Where the log has recorded nothing, `recorded` is None, and any files of format 1 count."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._files = durable.SlotFiles(folder, ENTRY_SIZE)
        self._lock = threading.RLock()
        self._loaded: TombstonesRecorded | None = None
        self._hash, self._table = hashlib.sha256(), TagTable()

    def damaged(self) -> IntegrityError:
        return IntegrityError(
            f"the tombstones in {self.folder} are not those that the log recorded, so a late retry could "
            "store an erased record again. Put back the current ones, or run `attestmem repair`"
        )

    def _named(self, pattern: re.Pattern[str]) -> list[Path]:
        return sorted(path for path in self.folder.glob("*") if pattern.fullmatch(path.name))

    def has_format_1(self) -> bool:
        return bool(self._named(_FORMAT_1))

    def _counted(self, recorded: TombstonesRecorded, start: int = 0) -> bytes:
        """The entries from `start` on, without those of commits that failed."""
        stretches = zip((0, *recorded.skipped[1::2]), (*recorded.skipped[::2], recorded.length), strict=True)
        due = [(max(first, start), end) for first, end in stretches if end > start]
        return b"".join(self._files.read(recorded.file, first, end - first) for first, end in due)

    def unchecked(self, recorded: TombstonesRecorded | None) -> list[bytes]:
        """Every whole entry that is there, damaged or not."""
        if recorded is None:
            found = [entry for path in self._named(_FORMAT_1) for entry in split(path.read_bytes())]
        else:
            found = split(self._counted(recorded))[1:]
        return [entry for entry in found if len(entry) == ENTRY_SIZE and any(entry)]

    def read(self, recorded: TombstonesRecorded | None) -> bytes:
        """Every entry, from the disk."""
        if recorded is None:
            return b"".join(self.unchecked(None))
        data = self._counted(recorded)
        if hashlib.sha256(data).hexdigest() != recorded.digest:
            raise self.damaged()
        return data[ENTRY_SIZE:]

    def table(self, recorded: TombstonesRecorded) -> TagTable:
        with self._lock:
            if (before := self._loaded) != recorded:
                grown = (
                    before
                    and before.file == recorded.file
                    and self._load(recorded, before.length, self._table)
                )
                if not grown and not self._load(recorded, 0, TagTable()):
                    raise self.damaged()
            return self._table

    def _load(self, recorded: TombstonesRecorded, start: int, table: TagTable) -> bool:
        data, digest = self._counted(recorded, start), self._hash.copy() if start else hashlib.sha256()
        digest.update(data)
        if digest.hexdigest() != recorded.digest:
            return False
        for entry in split(data)[0 if start else 1 :]:
            table.add(entry)
        self._loaded, self._hash, self._table = recorded, digest, table
        return True

    def append(self, recorded: TombstonesRecorded, entries: bytes) -> TombstonesRecorded:
        """Gives the event that makes them count."""
        with self._lock:
            self.table(recorded)
            digest = self._hash.copy()
        digest.update(entries)
        if self._files.count(recorded.file) < recorded.length:
            raise self.damaged()
        start = self._files.append(recorded.file, None, entries)
        self._files.sync()
        return TombstonesRecorded(
            file=recorded.file,
            length=start + len(entries) // ENTRY_SIZE,
            skipped=(*recorded.skipped, *((recorded.length, start) if start > recorded.length else ())),
            digest=digest.hexdigest(),
        )

    def write_anew(self, entries: bytes) -> TombstonesRecorded:
        """Gives the event that makes them count. Once the anchor has it, call `remove_others`."""
        self.folder.mkdir(mode=0o700, exist_ok=True)
        number = max((int(path.name[:8]) for path in self._named(_NUMBERED)), default=0) + 1
        name, data = f"{number:08d}-{os.urandom(4).hex()}", os.urandom(ENTRY_SIZE) + entries
        durable.overwrite(self.folder / name, data)
        durable.sync(self.folder)
        digest = hashlib.sha256(data).hexdigest()
        return TombstonesRecorded(file=name, length=len(data) // ENTRY_SIZE, digest=digest)

    def remove_others(self, recorded: TombstonesRecorded) -> None:
        """Wipe the earlier files. A later one may be about to be recorded."""
        earlier = [path for path in self._named(_NUMBERED) if path.name[:8] < recorded.file[:8]]
        for path in (others := [*earlier, *self._named(_FORMAT_1)]):
            durable.overwrite(path)
            path.unlink(missing_ok=True)
        if others:
            durable.sync(self.folder)
