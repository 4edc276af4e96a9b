"""The calls of `Memory` that erase, verify and rebuild."""

from collections.abc import Callable
from contextlib import suppress

from pydantic import BaseModel, ConfigDict

from attestmem.api.operation import Facet, operation
from attestmem.ledger import verification
from attestmem.ledger.errors import ErasureHeld, InvalidInput
from attestmem.ledger.verification import Verification
from attestmem.projections.arguments import Ids, Name
from attestmem.projections.folds import placement
from attestmem.projections.index.protocol import Moved
from attestmem.projections.sight import acting
from attestmem.recall import reembed
from attestmem.retention.erasure.certificate import Certificate
from attestmem.retention.erasure.eraser import certificate_of
from attestmem.retention.erasure.request import request_erasure


class Rebuilt(BaseModel):
    model_config = ConfigDict(frozen=True)

    events: int
    partitions: int
    passages: int


class UpkeepCalls(Facet):
    @operation("erase")
    def erase(
        self,
        *,
        subject: Name | None = None,
        records: Ids | None = None,
    ) -> Certificate:
        """Erase a subject, or some records, with all that derives from them. `ErasureHeld` under a hold."""
        if (subject is None) == (records is None):
            raise InvalidInput("give either subject or records")
        with self._store.writing() as writing:
            by = acting(writing, self._principal, "privacy_officer").principal
            requested = request_erasure(writing, by, subject=subject, ids=records or ())
        self._runtime.eraser.finish()
        if requested.held or requested.started is None:
            rest = (
                f" The other records are erased: certificate {requested.started}."
                if requested.started
                else ""
            )
            raise ErasureHeld(
                "a legal hold keeps records that this erasure covers. Only the owner can read them now, and "
                f"they are erased when the hold is released.{rest}"
            )
        with self._store.reading() as reading:
            return certificate_of(reading, requested.started)

    @operation("verify", repeatable=True)
    def verify(self) -> Verification:
        """Check the whole log. `IntegrityError` names the first bad position."""
        self._require("auditor", "privacy_officer")
        return verification.verify(self._store.ledger)

    @operation("rebuild", repeatable=True)
    def rebuild(self) -> Rebuilt:
        """Replay every projection and the index from the log. No model is loaded."""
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
        """Embed every record anew with the configured embedder. Gives the number of versions."""
        by, runtime = self._require().principal, self._runtime
        runtime.eraser.finish()
        done = reembed.reembed(self._store, runtime.models, by, progress or (lambda done, total: None))
        with self._store.reading() as reading:
            self._store.index.retire(reading)
        return done
