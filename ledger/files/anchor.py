"""What must not go back in time when a backup is put back: kept out of backups, perhaps on another volume.

It holds the latest signed checkpoint, the journal of the events that must survive a restore, the keys of the
names in that journal, and the tombstones of what was erased. The marks, which are authenticated, say what the
journal holds and repeat the checkpoint. They are written after the journal and before the checkpoint.
"""

import json
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from attestmem.ledger import volumes
from attestmem.ledger.errors import IntegrityError, ServiceUnavailable
from attestmem.ledger.files import durable
from attestmem.ledger.files.tombstone_files import TombstoneFiles
from attestmem.ledger.files.vault import Vault

LOCK_SECONDS = 30.0

_CHECKPOINT, _JOURNAL, _MARKS, _PROGRESS = "checkpoint", "journal.jsonl", "marks.json", "progress"
_FORMAT_1_MARKS = {"store", "slots", "journal"}


class Marks(NamedTuple):
    store: str = ""
    slots: int = 0
    """How many key slots were handed out."""
    journal: int = 0
    """How many bytes the journal has."""
    digest: str = ""
    checkpoint: str | None = None
    """The journal is complete up to here. Marks of format 1 have neither this nor a digest."""
    time: int = 0


def _chained(digest: str, line: bytes) -> str:
    return sha256(digest.encode() + line).hexdigest()


def _tag(vault: Vault, what: str, value: object) -> str:
    return vault.tag(what, json.dumps(value)).hex()


class Anchor:
    def __init__(self, folder: Path, names: Path | None = None) -> None:
        self.folder = folder
        self.names = names or folder / "names"
        self.tombstones = TombstoneFiles(folder / "tombstones")
        self.installing = folder / "installing"
        """Exists from the moment a restore is decided until all of it is in place."""

    def create(self) -> None:
        if not self.tombstones.folder.exists():
            for path in (self.folder, self.tombstones.folder):
                path.mkdir(mode=0o700, parents=True, exist_ok=True)
                durable.sync(path.parent)

    def name_keys(self, vault: Vault) -> Vault:
        """Wrapped copies of the keys of names, in their own slots, for a restore that has lost `vault`."""
        return vault.copy_in(self.names)

    def keep_keys(self, vault: Vault, slots: Sequence[int]) -> None:
        if found := [(slot, wrapped) for slot, wrapped in vault.stored(slots) if any(wrapped)]:
            self._make_room_for_keys()
            copies = self.name_keys(vault)
            for slot, wrapped in found:
                copies.put_back(slot, wrapped)
            copies.sync()

    def _make_room_for_keys(self) -> None:
        for path in (self.names, self.names / "slots"):
            path.mkdir(mode=0o700, exist_ok=True)
            durable.sync(path.parent)

    @contextmanager
    def lock(self) -> Iterator[None]:
        with volumes.writing_to(self.folder):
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
            "Run `attestmem repair`, which writes it anew from the ledger. If the ledger is lost too, delete "
            f"the anchor's files {_CHECKPOINT}, {_JOURNAL} and {_MARKS}, and run "
            "`attestmem restore --without-anchor`"
        )

    def store(self) -> str:
        """Whose anchor this claims to be. Empty if it does not say."""
        with suppress(ValueError, TypeError, KeyError):
            return str(json.loads(durable.read(self.folder / _MARKS))["store"])
        return ""

    def marks(self, vault: Vault) -> Marks:
        begun = self.checkpoint() is not None
        try:
            fields = json.loads((self.folder / _MARKS).read_bytes())
            if fields.keys() == _FORMAT_1_MARKS:
                return Marks(str(fields["store"]), int(fields["slots"]), int(fields["journal"]))
            tag, marks = fields.pop("tag"), Marks(**fields)
            if tag == _tag(vault, "marks", marks):
                return marks
        except FileNotFoundError:
            if not begun:
                return Marks()
        except (ValueError, TypeError, KeyError, AttributeError):
            pass
        raise self.damaged()

    def advance(
        self, vault: Vault, before: Marks, checkpoint: str, lines: Sequence[dict[str, Any]], time: int
    ) -> None:
        """Journal the events since the marks `before`, and replace the checkpoint. It needs the lock."""
        length, digest = before.journal, before.digest
        if before.store and before.checkpoint is None:
            whole = [line for line in durable.read(self.folder / _JOURNAL).splitlines(True) if line[-1] == 10]
            # A journal that has lost lines stays shorter than its mark, however much is added.
            length = max(length, sum(map(len, whole)))
            for line in whole:
                digest = _chained(digest, line)
        added = [json.dumps(line).encode() + b"\n" for line in lines]
        if added or not length:
            with durable.opened(self.folder / _JOURNAL) as descriptor:
                os.ftruncate(descriptor, length)
                durable.put(descriptor, b"".join(added), length)
                durable.flush(descriptor)
            if not length:
                durable.sync(self.folder)
        for line in added:
            length, digest = length + len(line), _chained(digest, line)
        marks = Marks(vault.id, max(vault.size(), before.slots), length, digest, checkpoint, time)
        fields = {**marks._asdict(), "tag": _tag(vault, "marks", marks)}
        durable.replace(self.folder / _MARKS, json.dumps(fields).encode())
        durable.replace(self.folder / _CHECKPOINT, checkpoint.encode())

    def take_over(self, other: "Anchor") -> None:
        """Take another's journal, keys and checkpoint in place of these. The tombstones stay."""
        self._make_room_for_keys()
        for name in {path.name for each in (self, other) for path in each.names.glob("slots/*")}:
            durable.overwrite(self.names / "slots" / name, durable.read(other.names / "slots" / name))
        durable.sync(self.names / "slots")
        (self.folder / _PROGRESS).unlink(missing_ok=True)
        for name in (_JOURNAL, _MARKS, _CHECKPOINT):
            durable.replace(self.folder / name, (other.folder / name).read_bytes())

    def journal(self, marks: Marks) -> Iterator[dict[str, Any]]:
        """The journal's lines in order, which can repeat. Damage may show only after the last."""
        path, unread, digest = self.folder / _JOURNAL, marks.journal, ""
        with suppress(FileNotFoundError), path.open("rb") as file:
            for line in file:
                if marked := unread > 0:
                    unread, digest = unread - len(line), _chained(digest, line)
                try:
                    yield json.loads(line)
                except (ValueError, RecursionError):
                    # Past the mark, a crash may have left anything.
                    if marked:
                        raise self.damaged() from None
        if unread > 0 or (marks.checkpoint is not None and digest != marks.digest):
            raise self.damaged()

    def progress(self, vault: Vault) -> int:
        """The log has had at least this many events, by the note that `Progress` keeps."""
        size, _, tag = durable.read(self.folder / _PROGRESS).decode(errors="replace").partition(" ")
        return int(size) if tag == _tag(vault, "progress", size) else 0

    @contextmanager
    def noting_progress(self, vault: Vault) -> Iterator["Progress"]:
        with closing(Progress(self.folder / _PROGRESS, vault)) as progress:
            yield progress


class Progress:
    """The log's size, noted after each commit, so that the loss of events since the last checkpoint shows.

    It is never flushed: a note that is old, or damaged, only proves less.
    """

    def __init__(self, path: Path, vault: Vault) -> None:
        self._path, self._vault, self._size = path, vault, 0
        self._lock = threading.Lock()
        self._descriptor: int | None = None
        with suppress(OSError):
            self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o600)

    def note(self, size: int) -> None:
        with self._lock, suppress(OSError):
            if size > self._size and self._descriptor is not None:
                self._size, text = size, f"{size:020d}"
                os.pwrite(self._descriptor, f"{text} {_tag(self._vault, 'progress', text)}".encode(), 0)

    def close(self) -> None:
        with self._lock:
            descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.close(descriptor)
