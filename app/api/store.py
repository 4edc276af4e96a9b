"""The calls of `Memory` on the store as a whole: verifying it, and making anew what derives from the log."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Annotated

from pydantic import Field

from attestmem.api.operation import OVERSEERS, OWNERS, Group, operation
from attestmem.config.languages import keep_languages
from attestmem.config.store import CONFIG_FILE
from attestmem.inputs.arguments import Time
from attestmem.ledger.clock import from_micros, to_micros
from attestmem.ledger.errors import IntegrityError, InvalidInput
from attestmem.ledger.events.upkeep import TimeConfirmed
from attestmem.ledger.frozen import Frozen
from attestmem.ledger.timekeeper import TOLERANCE
from attestmem.ledger.verification import Verification
from attestmem.projections.index.protocol import Moved
from attestmem.projections.tables import names, placement
from attestmem.recall import reembed
from attestmem.recovery.backup.backup import locate
from attestmem.recovery.repair import examination
from attestmem.recovery.repair.damage import Repair
from attestmem.runtime.attention import note_verification

_Folder = Annotated[str, Field(min_length=1, max_length=4096, pattern=r"^[^\x00]+$")]


class Rebuilt(Frozen):
    """What a rebuild replayed and indexed."""

    events: int
    partitions: int
    passages: int


class StoreCalls(Group):
    @operation("verify", OVERSEERS, repeatable=True)
    def verify(self) -> Verification:
        """Check the whole log, and against it the keys, the anchor, the tombstones, the tables and the index.

        Gives the log's size and what was checked. `IntegrityError` names the first bad position, or the
        damaged part, and the remedy. An index that differs is built anew. A failure stands in `status`
        until the next success.
        """
        try:
            report = examination.verify(self._store)
        except IntegrityError as error:
            note_verification(self._store.ledger, error)
            raise
        note_verification(self._store.ledger, None)
        return report

    @operation("repair", OWNERS, erases=True, repeatable=True)
    def repair(
        self, *, apply: bool = False, key_backup: _Folder | None = None, accept_loss: bool = False
    ) -> Repair:
        """Find damage to what lies outside the log, and say what mending it would do. With `apply`, do so.

        Missing keys are taken from `key_backup`, an absolute path on the store's machine. Giving
        up keys or tombstones that cannot be put back needs `accept_loss`, or raises `InvalidInput`. What was
        done is logged. Raises `IntegrityError` where only a restore helps.
        """
        backup = None
        if key_backup is not None:
            if not Path(key_backup).is_absolute() or (found := locate(Path(key_backup), "keys")) is None:
                raise InvalidInput("the key backup must be the absolute path of a backup of keys")
            backup = self._store.ledger.vault.copy_in(found)
        store, eraser = self._store, self._runtime.eraser
        return examination.repair(
            store, eraser, self._principal, backup, apply=apply, accept_loss=accept_loss
        )

    @operation("confirm_time", OWNERS, repeatable=True)
    def confirm_time(self, now: Time) -> datetime:
        """Confirm that the store's clock is right, after a `ClockError`. Gives the clock's time.

        `now` is the time as the caller knows it. Raises `InvalidInput` if the clock is more than a day from
        that. From then on, whatever is due by the clock expires. It is logged.
        """
        time = self._store.ledger.time
        reading = time.read()
        if abs(reading - to_micros(now)) > TOLERANCE + TOLERANCE // 12:  # A date anywhere is within 26 hours.
            raise InvalidInput(f"the store's clock says {from_micros(reading):%Y-%m-%d}. Set it right first")
        time.confirm(reading)
        with self._store.writing(any_time=True) as writing:
            writing.append(TimeConfirmed(by=names.principal(writing, self._principal), time=reading))
        time.confirm(reading)  # Again, as the commit took in the log's last date, which may be wrong.
        return from_micros(reading)

    @operation("rebuild", OWNERS, erases=True, repeatable=True)
    def rebuild(self) -> Rebuilt:
        """Remake every projection, the directory of names and the index from the log. No model is loaded.

        Gives the numbers of events, partitions and passages.
        """
        store = self._store
        events = store.replay()
        store.mend_directory()
        store.index.clear()
        with store.reading() as reading:
            partitions = [each for each in placement.all_partitions(reading.connection) if each.points]
            for partition in partitions:
                with suppress(Moved):
                    store.index.refresh(reading, partition, flush=True)
        self._runtime.eraser.finish()
        return Rebuilt(
            events=events, partitions=len(partitions), passages=sum(each.points for each in partitions)
        )

    @operation("reembed", OWNERS, erases=True, local=True)
    def reembed(self, progress: Callable[[int, int], None] | None = None) -> int:
        """Embed every record anew with the configured embedder. Gives the number of versions.

        `progress` is called with the numbers done and in all. It can be stopped and run again. It works on
        the machine that holds the store. After a change of `languages` this converts the store, and keeps the
        setting.
        """
        runtime = self._runtime
        with self._store.reading() as reading:
            by = names.handle(reading, "principal", self._principal)
        runtime.eraser.finish()
        done = reembed.reembed(self._store, runtime.models, by, progress or (lambda done, total: None))
        with self._store.reading() as reading:
            self._store.index.retire(reading)
        keep_languages(runtime.folder / CONFIG_FILE, runtime.config.languages)
        return done
