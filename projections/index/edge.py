"""The index on Qdrant's embedded engine, a folder for each partition: `index/COPY/PARTITION-GENERATION`.

A delete in the engine leaves the vector on disk, so nothing is ever deleted from a folder. A new
generation is built in a new one, and the old one removed. Each process that shares a ledger claims a
numbered copy with a file lock; a copy that no process holds may be cleaned by any.
"""

import os
import re
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from filelock import FileLock, Timeout
from numpy.typing import NDArray

from attestmem.ledger import volumes
from attestmem.ledger.errors import AttestmemError, ErasureIncomplete, ServiceUnavailable
from attestmem.projections.index.edge_shard import Shard, marked_position, panics_as_errors, remove_folder
from attestmem.projections.index.protocol import Moved, require_current
from attestmem.projections.index.slices import Slice
from attestmem.projections.session import Reading
from attestmem.projections.tables import placement
from attestmem.projections.tables.placement import Partition

if TYPE_CHECKING:
    from filelock import BaseFileLock

T = TypeVar("T")

WAIT_FOR_OTHERS = 20.0
_MOST_UNSEARCHED = 3
"""Shards that are only written to stay open no further back, so an import or rebuild has flat memory."""
# Folders with other names are not the index's, and are never removed.
_COPY, _PARTITION = re.compile(r"[0-9]+"), re.compile(r"[0-9]+-\w+")


def _name(partition: Partition) -> str:
    return f"{partition.id}-{partition.generation}"


def _folders(parent: Path, named: re.Pattern[str] = _PARTITION) -> list[Path]:
    try:
        with os.scandir(parent) as entries:
            return [parent / each.name for each in entries if named.fullmatch(each.name) and each.is_dir()]
    except FileNotFoundError:
        return []


def _number(folder: Path) -> int:
    return int(folder.name.partition("-")[0])


def _try_claim(locks: Path, copy: str) -> "BaseFileLock | None":
    claim = FileLock(locks / f"index-{copy}", thread_local=False)
    try:
        claim.acquire(blocking=False)
    except Timeout:
        return None
    return claim


@contextmanager
def _engine_errors(root: Path) -> Iterator[None]:
    try:
        with panics_as_errors():
            yield
    except (AttestmemError, Moved):
        raise
    except Exception as error:
        if full := volumes.shortage(error, root):
            raise full from None
        volumes.require_room(root, 1 << 20)
        raise ServiceUnavailable(f"the index failed: {str(error).partition(chr(10))[0]}") from error


def remove_index(root: Path, locks: Path) -> bool:
    """Remove every copy, unless a process is using one."""
    with ExitStack() as claims:
        for copy in {path.name.removeprefix("index-") for path in locks.glob("index-[0-9]*")}:
            if (claim := _try_claim(locks, copy)) is None:
                return False
            claims.callback(claim.release)
        for folder in [folder for each in _folders(root, _COPY) for folder in _folders(each)]:
            remove_folder(folder)
    return True


class EdgeIndex:
    checked: tuple[str, ...] = ()
    unchecked: tuple[str, ...] = ()

    def __init__(self, root: Path, locks: Path, most_open: int) -> None:
        self._root, self._claims, self._most_open = root, locks, most_open
        self._claim, self._copy = next(
            (claim, root / str(n)) for n in count() if (claim := _try_claim(locks, str(n)))
        )
        self._open: dict[int, Shard] = {}
        self._searched: set[int] = set()
        self._prepared: dict[int, Shard] = {}
        self._preparing: dict[str, str] = {}
        """The folder of each next generation, with that of the generation that it follows."""
        self._locks: defaultdict[int, threading.Lock] = defaultdict(threading.Lock)
        self._lock_of_locks = threading.Lock()

    def _lock(self, number: int) -> threading.Lock:
        with self._lock_of_locks:
            return self._locks[number]

    def _use(self, reading: Reading, partition: Partition, work: Callable[[Shard], T]) -> T:
        with _engine_errors(self._root), self._lock(partition.id):
            shard = self._shard(reading, partition)
            try:
                if shard.catch_up(reading, partition.latest):
                    require_current(reading, partition)
                result = work(shard)
            except BaseException:
                self._open.pop(partition.id).close(keep=False)
                raise
        self._evict()
        return result

    def _shard(self, reading: Reading, partition: Partition) -> Shard:
        shard = self._open.get(partition.id)
        if shard is None or shard.generation != partition.generation or not shard.is_intact(reading):
            require_current(reading, partition)
            if shard is not None:
                self._open.pop(partition.id).close(keep=False)
            ready = self._prepared.get(partition.id)
            shard = None
            if ready and ready.generation == partition.generation:
                if self._prepared.pop(partition.id).is_intact(reading):
                    shard = ready
                else:
                    ready.close(keep=False)
            shard = shard or Shard(reading, self._copy / _name(partition), partition)
        # A dict keeps the order of insertion, which makes its first key the least recently used.
        self._open.pop(partition.id, None)
        self._open[partition.id] = shard
        return shard

    def _unsearched(self) -> list[int]:
        return [number for number in list(self._open) if number not in self._searched]

    def _evict(self) -> None:
        for number in {*list(self._open)[: -self._most_open], *self._unsearched()[:-_MOST_UNSEARCHED]}:
            with self._lock(number):
                self._searched.discard(number)
                if shard := self._open.pop(number, None):
                    shard.close(keep=True)

    def nearest(
        self, reading: Reading, part: Slice, vector: NDArray[np.float32], limit: int
    ) -> list[tuple[int, float]]:
        if part.keep_open:
            self._searched.add(part.partition.id)
        return self._use(reading, part.partition, lambda shard: shard.nearest(part, vector, limit))

    def postings(self, reading: Reading, part: Slice, dimensions: Sequence[int]) -> list[dict[int, float]]:
        if part.keep_open:
            self._searched.add(part.partition.id)
        return self._use(reading, part.partition, lambda shard: shard.postings(part, dimensions))

    def _has_room(self, number: int) -> bool:
        """A newer partition displaces an older one, but not the reverse, or spread writes would thrash."""
        unsearched = self._unsearched()
        if len(unsearched) < _MOST_UNSEARCHED:
            return len(self._open) < self._most_open
        return number > max(unsearched)

    def refresh(self, reading: Reading, partition: Partition, *, flush: bool = False) -> None:
        if flush:
            self._use(reading, partition, Shard.flush)
        elif partition.id in self._open or self._has_room(partition.id):
            self._use(reading, partition, lambda _: None)

    def prepare(self, reading: Reading, successor: Partition) -> None:
        current = placement.partition(reading.connection, successor.id) or successor
        self._preparing[_name(successor)] = _name(current)
        with self._lock(successor.id):
            if earlier := self._prepared.pop(successor.id, None):
                earlier.close(keep=False)
        with _engine_errors(self._root):
            shard = Shard(reading, self._copy / _name(successor), successor)
            try:
                shard.catch_up(reading, successor.latest)
                shard.flush()
            except BaseException:
                shard.close(keep=False)
                raise
        if successor.id in self._searched or len(self._prepared) < _MOST_UNSEARCHED:
            self._prepared[successor.id] = shard
        else:
            shard.close(keep=True)

    def retire(self, reading: Reading, *, everywhere: bool = False) -> None:
        if everywhere:
            self._preparing.clear()
            for partition in placement.all_partitions(reading.connection) if self._prepared else ():
                with self._lock(partition.id):
                    ready = self._prepared.get(partition.id)
                    if ready and ready.generation == partition.generation:
                        self._shard(reading, partition)
            self._evict()
        self._clean(reading, self._copy)
        deadline = time.monotonic() + WAIT_FOR_OTHERS
        for copy in _folders(self._root, _COPY) if everywhere else ():
            while copy != self._copy and self._stale(reading, copy):
                if claim := _try_claim(self._claims, copy.name):
                    try:
                        self._clean(reading, copy)
                    finally:
                        claim.release()
                elif time.monotonic() > deadline:
                    raise ErasureIncomplete(
                        f"the records are unreadable, but the process that holds {copy} has not dropped its "
                        "old partitions. The erasure is certified once that process goes on or is stopped"
                    )
                else:
                    time.sleep(0.05)

    def _stale(self, reading: Reading, copy: Path) -> list[Path]:
        # Listed before the generations are read, so that a folder made meanwhile is not taken for stale.
        folders = _folders(copy)
        preparing = dict(self._preparing) if copy == self._copy else {}
        current = {_name(partition) for partition in placement.all_partitions(reading.connection)}
        for following, followed in preparing.items():
            if followed in current:
                current.add(following)
            else:
                self._preparing.pop(following, None)
        return [folder for folder in folders if folder.name not in current]

    def _clean(self, reading: Reading, copy: Path) -> None:
        for folder in self._stale(reading, copy):
            with self._lock(_number(folder)):
                for shards in (self._open, self._prepared):
                    for held in [held for held, shard in list(shards.items()) if shard.folder == folder]:
                        shards.pop(held).close(keep=False)
                remove_folder(folder)

    def drop_untrusted(self, reading: Reading) -> None:
        """On opening: remove stale folders, and those of a crash or of another history, from idle copies."""
        for copy in _folders(self._root, _COPY):
            claim = None if copy == self._copy else _try_claim(self._claims, copy.name)
            if claim or copy == self._copy:
                try:
                    self._clean(reading, copy)
                    for folder in _folders(copy):
                        if marked_position(reading, folder) is None:
                            remove_folder(folder)
                finally:
                    if claim:
                        claim.release()

    def contents(self, reading: Reading, partitions: Sequence[int]) -> Iterator[Path]:
        wanted = set(partitions)
        for copy in _folders(self._root, _COPY):
            for folder in _folders(copy):
                if _number(folder) in wanted:
                    with suppress(FileNotFoundError):
                        yield from [path for path in folder.rglob("*") if path.is_file()]

    def encode(self, vector: NDArray[np.float32]) -> bytes:
        return vector.astype("<f4").tobytes()

    def _close_shards(self, *, keep: bool) -> None:
        for shards in (self._open, self._prepared):
            for number in list(shards):
                with self._lock(number):
                    if shard := shards.pop(number, None):
                        shard.close(keep=keep)

    def clear(self) -> None:
        self._close_shards(keep=False)
        for folder in _folders(self._copy):
            with self._lock(_number(folder)):
                remove_folder(folder)

    def close(self) -> None:
        try:
            self._close_shards(keep=True)
        finally:
            self._claim.release()
