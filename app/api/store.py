"""The calls of `Memory` on the store as a whole: verifying it, and making anew what derives from the log."""

from collections.abc import Callable
from contextlib import suppress

from pydantic import BaseModel, ConfigDict

from attestmem.api.operation import Facet, operation
from attestmem.ledger import verification
from attestmem.ledger.verification import Verification
from attestmem.projections.folds import placement
from attestmem.projections.index.protocol import Moved
from attestmem.recall import reembed


class Rebuilt(BaseModel):
    model_config = ConfigDict(frozen=True)

    events: int
    partitions: int
    passages: int


class StoreCalls(Facet):
    @operation("verify", repeatable=True)
    def verify(self) -> Verification:
        """Check the whole log. `IntegrityError` names the first bad position.

        Gives the log's size and what was checked. For auditors and privacy officers.
        """
        self._require("auditor", "privacy_officer")
        return verification.verify(self._store.ledger)

    @operation("rebuild", repeatable=True)
    def rebuild(self) -> Rebuilt:
        """Replay every projection and the index from the log. No model is loaded.

        Gives the numbers of events, partitions and passages. For owners.
        """
        self._require()
        store = self._store
        events = store.replay()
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

    @operation("reembed", local=True)
    def reembed(self, progress: Callable[[int, int], None] | None = None) -> int:
        """Embed every record anew with the configured embedder. Gives the number of versions.

        `progress` is called with the numbers done and in all. It can be stopped and run again. For owners, on
        the machine that holds the store.
        """
        by, runtime = self._require().principal, self._runtime
        runtime.eraser.finish()
        done = reembed.reembed(self._store, runtime.models, by, progress or (lambda done, total: None))
        with self._store.reading() as reading:
            self._store.index.retire(reading)
        return done
