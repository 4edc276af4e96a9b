"""An open store, with its models and the upkeep that runs beside the calls."""

import atexit
import logging
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, get_args

from attestmem import telemetry
from attestmem.audit.attribution import Attributor
from attestmem.audit.witness.client import Witnesses
from attestmem.config.store import Config, load_config
from attestmem.ledger import opening, signing, volumes
from attestmem.ledger.clock import Clock
from attestmem.ledger.errors import AttestmemError, InvalidInput, StoreError
from attestmem.ledger.events.log import OWNER
from attestmem.ledger.files import durable
from attestmem.ledger.files.vault import Vault
from attestmem.ledger.log import Ledger
from attestmem.ledger.storage.database import damaged
from attestmem.models import recogniser
from attestmem.models.inference import Models
from attestmem.projections import retirement
from attestmem.projections.store import Store
from attestmem.records.people import lookup
from attestmem.retention.erasure.eraser import Eraser
from attestmem.retention.notices.courier import Courier
from attestmem.runtime import assembly, checksum, claims, site, upgrade
from attestmem.runtime.attention import Attention, AttentionKind, attention
from attestmem.runtime.lock import StoreLock

logger = logging.getLogger(__name__)

# How soon a process drops partitions that another one's erasure has replaced.
_TICK = 0.25
_TIDY_SECONDS = 5.0
_RESUME_SECONDS = 10.0
_SEND_SECONDS = 1.0
_ATTENTION_SECONDS = 60.0
_SAVE_SECONDS = 60.0

Job = tuple[str, Callable[[], object], float]


def models_for(config: Config) -> Models:
    return Models(config.embedder, config.reranker, config.reader, config.threads)


class Runtime:
    def __init__(
        self,
        folder: Path,
        *,
        create: bool,
        clock: Clock,
        models: Models | None,
        settings: dict[str, Any],
        mending: bool = False,
        guest: bool = False,
    ) -> None:
        """With `mending`, it opens a store whose keys end too early, for a repair.

        A `guest` is a worker of the server that holds the store's lock. It opens after it, and closes before.
        """
        durable.require_posix()
        self.folder = folder = folder.expanduser().absolute()
        self.config = config = load_config(folder, settings)
        self.shared = guest or config.database_url is not None
        """Other processes have the store open too."""
        joining = config.database_url is not None and Vault.exists(config.keys_dir)
        if not (create or joining or assembly.is_store(folder)):
            raise InvalidInput(f"there is no store at {folder}. Name one with --store or ATTESTMEM_STORE")
        self.models = models or models_for(config)
        self.recogniser = recogniser.shared(config.recogniser)
        self._stopping = threading.Event()
        self._closing = threading.Lock()
        self._dropped, self._looked = ("", 0.0), time.monotonic()
        try:
            self._resources = self._open(clock, mending)
        except OSError as error:
            raise volumes.shortage(error, folder) or StoreError(
                f"the store cannot be opened: {error}"
            ) from None
        self._upkeep = _keep_doing("attestmem-upkeep", self._jobs(), self._stopping)
        self.courier = Courier(self.store, self._stopping)
        self._sending: Job = ("send notices", self.courier.deliver, _SEND_SECONDS)
        # In a thread of its own, since a webhook can block for long.
        self._resources.callback(_keep_doing("attestmem-notices", [self._sending], self._stopping).join)
        atexit.register(self.close)

    def _open(self, clock: Clock, mending: bool) -> ExitStack:
        folder, config = self.folder, self.config
        with ExitStack() as resources:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.lock = None if self.shared else StoreLock(folder, config.lock_wait_seconds)
            if self.lock:
                resources.callback(self.lock.release)
            site.settle(folder, config)
            suspect = self.lock is not None and checksum.is_suspect(folder)
            once_closed = resources.enter_context(ExitStack())
            ledger = self._open_ledger(resources, clock, suspect=suspect, mending=mending)
            if self.lock:
                self.lock.announce()
            self.store = store = Store(
                ledger, lambda: assembly.open_index(folder, config, ledger), suspect=suspect
            )
            resources.callback(store.indexer.close)
            self.witnesses = Witnesses(ledger, config.witnesses)
            resources.callback(self.witnesses.close)
            self.attributor = Attributor(store, self.models)
            self.eraser = Eraser(store, lambda: self.attributor.drain(force=True))
            self._people = lookup.Upkeep(store)
            self._retired: int | None = None
            if store.damage:
                return resources.pop_all()
            if self.lock and not store.suspect:
                checksum.forget(folder)
            if self.lock:
                once_closed.callback(lambda: None if store.suspect else checksum.note(folder))
            if not ledger.database.shared:
                ledger.on_commit = resources.enter_context(ledger.anchor.noting_progress(ledger.vault)).note
            upgrade.upgrade(store)
            with store.reading() as reading:
                store.index.drop_untrusted(reading)
                self._dropped = (reading.epoch, time.monotonic())
            # In a thread of its own, since another process's erasure waits for it while this one may be
            # waiting for that erasure.
            done = threading.Event()
            job = ("drop old partitions", self._tidy, _TICK)
            resources.callback(_keep_doing("attestmem-index", [job], done).join)
            resources.callback(done.set)
            _attempt("overwrite retired keys", self._finish_retirements)
            _attempt("finish an erasure", self.eraser.finish)
            return resources.pop_all()

    def _open_ledger(self, resources: ExitStack, clock: Clock, *, suspect: bool, mending: bool) -> Ledger:
        folder, config = self.folder, self.config
        with assembly.opening_alone(config):
            ledger = assembly.open_ledger(folder, config, clock)
            resources.callback(ledger.database.close)
            if suspect and not ledger.database.is_whole():
                raise damaged(folder / assembly.LEDGER_FILE)
            opening.migrate(ledger)
            notes = claims.due(folder, ledger)
            opening.prepare(ledger, mending=mending)
            for path, note in notes.items():
                durable.replace(path, note)
            assembly.write_config(folder, config)
        assembly.guard_shared_keys(ledger)
        return ledger

    def _jobs(self) -> list[Job]:
        config = self.config
        jobs: list[Job] = [
            ("attribute causes", self._attribute, config.attribution_seconds),
            (
                "sign a checkpoint",
                lambda: self.witnesses.submit(signing.advance_anchor(self.store.ledger)),
                config.checkpoint_seconds,
            ),
        ]
        # The process that began it may have died, a server been down, or a disk been full.
        jobs.append(("finish an erasure", self.eraser.finish, _RESUME_SECONDS))
        jobs.append(("report what needs attention", self._gauge_attention, _ATTENTION_SECONDS))
        jobs.append(("save the lookup table of people", self._people.run, _SAVE_SECONDS))
        return jobs

    def attention(self, principal: str | None) -> list[Attention]:
        return attention(self.store, self.config, self.models, self.witnesses, principal)

    def _gauge_attention(self) -> None:
        if gauge := telemetry.attention_gauge():
            found = self.attention(OWNER)
            for kind in get_args(AttentionKind):
                count = sum(each.count for each in found if each.kind == kind)
                gauge.set(count, {"attestmem.store": self.folder.name, "attestmem.kind": kind})

    def catch_up(self) -> None:
        """Do each job of the upkeep once, now, in this thread."""
        for what, job, _ in (*self._jobs(), self._sending):
            _attempt(what, job)

    def _tidy(self) -> None:
        if self.shared or time.monotonic() - self._looked > _TIDY_SECONDS:
            self._looked = time.monotonic()
            self._drop_old_partitions()

    def _drop_old_partitions(self) -> None:
        with self.store.reading() as reading:
            epoch, when = self._dropped
            # A search that began before the epoch changed can still make an old partition after it.
            if reading.epoch != epoch or (self.shared and time.monotonic() - when > _TIDY_SECONDS):
                self.store.index.retire(reading)
                self._dropped = (reading.epoch, time.monotonic())

    def _attribute(self) -> None:
        self.store.outages.log()
        self.attributor.drain()
        self._finish_retirements()

    def _finish_retirements(self) -> None:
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
                _attempt("save the lookup table of people", self._people.run)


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
