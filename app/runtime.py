"""An open store, with its models and the upkeep that runs beside the calls."""

import atexit
import logging
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from attestmem import assembly
from attestmem.audit.attribution import Attributor
from attestmem.config import load_config
from attestmem.ledger import opening, signing
from attestmem.ledger.clock import Clock
from attestmem.ledger.errors import AttestmemError, InvalidInput, StoreError
from attestmem.locking import StoreLock
from attestmem.projections import retiring
from attestmem.projections.store import Store
from attestmem.recall.models import Models
from attestmem.retention.erasure import Eraser

logger = logging.getLogger(__name__)

# How soon a process drops partitions that another one's erasure has replaced.
_TICK = 0.25


class Runtime:
    def __init__(
        self, folder: Path, *, create: bool, clock: Clock, models: Models | None, settings: dict[str, Any]
    ) -> None:
        self.folder = folder = folder.expanduser().absolute()
        self.config = config = load_config(folder, settings)
        if not create and not assembly.is_store(folder):
            raise InvalidInput(f"there is no store at {folder}. Name one with --store or ATTESTMEM_STORE")
        self.models = models or Models(config.embedder, config.reranker, config.reader, config.threads)
        self._stopping = threading.Event()
        self._closing = threading.Lock()
        try:
            self._resources = self._open(clock)
        except OSError as error:
            raise StoreError(f"the store cannot be opened: {error}") from None
        self._upkeep = threading.Thread(target=self._keep_up, name="attestmem-upkeep", daemon=True)
        self._upkeep.start()
        atexit.register(self.close)

    def _open(self, clock: Clock) -> ExitStack:
        folder, config = self.folder, self.config
        with ExitStack() as resources:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.lock = None if config.database_url else StoreLock(folder, config.lock_wait_seconds)
            if self.lock:
                resources.callback(self.lock.release)
            ledger = assembly.open_ledger(folder, config, clock)
            resources.callback(ledger.database.close)
            opening.prepare(ledger)
            assembly.write_config(folder)
            if self.lock:
                self.lock.announce()
            self.store = Store(ledger, lambda: assembly.open_index(folder, config))
            resources.callback(self.store.index.close)
            self.attributor = Attributor(self.store, self.models)
            self.eraser = Eraser(self.store, lambda: self.attributor.drain(force=True))
            with self.store.reading() as reading:
                self.store.index.drop_untrusted(reading)
                self._epoch = reading.epoch
            self._retired = retiring.finish(self.store)
            _attempt("finish an erasure", self.eraser.finish)
            return resources.pop_all()

    def _keep_up(self) -> None:
        config = self.config
        jobs: list[tuple[str, Callable[[], object], float]] = [
            ("drop old partitions", self._drop_old_partitions, _TICK if config.database_url else 5.0),
            ("attribute causes", self._attribute, config.attribution_seconds),
            (
                "sign a checkpoint",
                lambda: signing.advance_anchor(self.store.ledger),
                config.checkpoint_seconds,
            ),
        ]
        due = [time.monotonic() + interval for _, _, interval in jobs]
        while not self._stopping.wait(max(0.0, min(due) - time.monotonic())):
            for place, (what, job, interval) in enumerate(jobs):
                if due[place] <= time.monotonic():
                    done = _attempt(what, job)
                    due[place] = time.monotonic() + (interval if done else max(interval, 2.0))

    def _drop_old_partitions(self) -> None:
        with self.store.reading() as reading:
            if reading.epoch != self._epoch:
                self.store.index.retire(reading)
                self._epoch = reading.epoch

    def _attribute(self) -> None:
        self.attributor.drain()
        self._retired = retiring.finish(self.store, self._retired)

    def close(self) -> None:
        with self._closing:
            if self._stopping.is_set():
                return
            self._stopping.set()
            atexit.unregister(self.close)
            with self._resources:
                self._upkeep.join()
                # Whatever fails here stays in the log, and is done at the next opening.
                _attempt("attribute causes", self.attributor.drain)
                _attempt("drop old partitions", self._drop_old_partitions)
                _attempt("sign a checkpoint", lambda: signing.advance_anchor(self.store.ledger))


def _attempt(what: str, job: Callable[[], object]) -> bool:
    try:
        job()
    except Exception as error:
        # Only our own messages are known to quote no text.
        logger.warning(
            "Could not %s: %s", what, error if isinstance(error, AttestmemError) else type(error).__name__
        )
        return False
    return True
