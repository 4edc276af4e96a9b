"""An open store, with its models and the upkeep that runs beside the calls."""

import atexit
import logging
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from attestmem.audit.attribution import Attributor
from attestmem.config.store import load_config
from attestmem.ledger import opening, signing
from attestmem.ledger.clock import Clock
from attestmem.ledger.errors import AttestmemError, InvalidInput, StoreError
from attestmem.ledger.files.vault import Vault
from attestmem.models.inference import Models
from attestmem.projections import retirement
from attestmem.projections.store import Store
from attestmem.retention.erasure.eraser import Eraser
from attestmem.runtime import assembly, site
from attestmem.runtime.lock import StoreLock

logger = logging.getLogger("attestmem.runtime")

# How soon a process drops partitions that another one's erasure has replaced.
_TICK = 0.25
_TIDY_SECONDS = 5.0
_RESUME_SECONDS = 10.0

Job = tuple[str, Callable[[], object], float]


class Runtime:
    def __init__(
        self, folder: Path, *, create: bool, clock: Clock, models: Models | None, settings: dict[str, Any]
    ) -> None:
        self.folder = folder = folder.expanduser().absolute()
        self.config = config = load_config(folder, settings)
        joining = config.database_url is not None and Vault.exists(config.keys_dir)
        if not (create or joining or assembly.is_store(folder)):
            raise InvalidInput(f"there is no store at {folder}. Name one with --store or ATTESTMEM_STORE")
        self.models = models or Models(config.embedder, config.reranker, config.reader, config.threads)
        self._stopping = threading.Event()
        self._closing = threading.Lock()
        self._dropped = ("", 0.0)
        try:
            self._resources = self._open(clock)
        except OSError as error:
            raise StoreError(f"the store cannot be opened: {error}") from None
        self._upkeep = _keep_doing("attestmem-upkeep", self._jobs(), self._stopping)
        atexit.register(self.close)

    def _open(self, clock: Clock) -> ExitStack:
        folder, config = self.folder, self.config
        with ExitStack() as resources:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.lock = None if config.database_url else StoreLock(folder, config.lock_wait_seconds)
            if self.lock:
                resources.callback(self.lock.release)
            site.settle(folder, config)
            with assembly.opening_alone(config):
                ledger = assembly.open_ledger(folder, config, clock)
                resources.callback(ledger.database.close)
                opening.prepare(ledger)
                assembly.write_config(folder)
            assembly.guard_shared_keys(ledger)
            if self.lock:
                self.lock.announce()
            self.store = Store(ledger, lambda: assembly.open_index(folder, config, ledger))
            resources.callback(self.store.indexer.close)
            self.attributor = Attributor(self.store, self.models)
            self.eraser = Eraser(self.store, lambda: self.attributor.drain(force=True))
            with self.store.reading() as reading:
                self.store.index.drop_untrusted(reading)
                self._dropped = (reading.epoch, time.monotonic())
            # In a thread of its own, since another process's erasure waits for it while this one may be
            # waiting for that erasure.
            done = threading.Event()
            tick = _TICK if config.database_url else _TIDY_SECONDS
            job = ("drop old partitions", self._drop_old_partitions, tick)
            resources.callback(_keep_doing("attestmem-index", [job], done).join)
            resources.callback(done.set)
            self._retired = retirement.finish(self.store)
            _attempt("finish an erasure", self.eraser.finish)
            return resources.pop_all()

    def _jobs(self) -> list[Job]:
        config = self.config
        jobs: list[Job] = [
            ("attribute causes", self._attribute, config.attribution_seconds),
            (
                "sign a checkpoint",
                lambda: signing.advance_anchor(self.store.ledger),
                config.checkpoint_seconds,
            ),
        ]
        if config.database_url or config.qdrant_url:
            # The process that began it may have died, or a server been down.
            jobs.append(("finish an erasure", self.eraser.finish, _RESUME_SECONDS))
        return jobs

    def catch_up(self) -> None:
        """Do each job of the upkeep once, now, in this thread."""
        for what, job, _ in self._jobs():
            _attempt(what, job)

    def _drop_old_partitions(self) -> None:
        with self.store.reading() as reading:
            epoch, when = self._dropped
            # A search that began before the epoch changed can still make an old partition after it.
            if reading.epoch != epoch or (
                self.config.database_url and time.monotonic() - when > _TIDY_SECONDS
            ):
                self.store.index.retire(reading)
                self._dropped = (reading.epoch, time.monotonic())

    def _attribute(self) -> None:
        self.store.outages.log()
        self.attributor.drain()
        self._retired = retirement.finish(self.store, self._retired)

    def close(self) -> None:
        with self._closing:
            if self._stopping.is_set():
                return
            self._stopping.set()
            atexit.unregister(self.close)
            with self._resources:
                self._upkeep.join()
                # Whatever fails here stays in the log, and is done at the next opening.
                _attempt("log outages", self.store.outages.log)
                _attempt("attribute causes", self.attributor.drain)
                _attempt("drop old partitions", self._drop_old_partitions)
                _attempt("sign a checkpoint", lambda: signing.advance_anchor(self.store.ledger))


def _keep_doing(name: str, jobs: list[Job], stopping: threading.Event) -> threading.Thread:
    def run() -> None:
        due, failing = [time.monotonic() + interval for _, _, interval in jobs], [False] * len(jobs)
        while not stopping.wait(max(0.0, min(due) - time.monotonic())):
            for place, (what, job, interval) in enumerate(jobs):
                if due[place] <= time.monotonic() and not stopping.is_set():
                    failing[place] = not _attempt(what, job, again=failing[place])
                    due[place] = time.monotonic() + (max(interval, 2.0) if failing[place] else interval)

    thread = threading.Thread(target=run, name=name, daemon=True)
    thread.start()
    return thread


def _attempt(what: str, job: Callable[[], object], *, again: bool = False) -> bool:
    try:
        job()
    except Exception as error:
        # Only our own messages are known to quote no text.
        cause = error if isinstance(error, AttestmemError) else type(error).__name__
        logger.log(logging.DEBUG if again else logging.WARNING, "Could not %s: %s", what, cause)
        return False
    return True
