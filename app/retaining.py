"""`memory.retention`: legal holds, policies, sweeps and certificates."""

from attestmem.ledger.events.erasure import HoldGround
from attestmem.operations import Facet, operation
from attestmem.projections.drafts import Name, Note
from attestmem.projections.sight import acting
from attestmem.retention import holds
from attestmem.retention.certificates import Certificate
from attestmem.retention.erasure import certificate_of
from attestmem.retention.holds import Hold


class Retention(Facet):
    @operation("retention.hold")
    def hold(self, *, subject: Name, reason: Note, ground: HoldGround = "legal_claims") -> Hold:
        """Keep a subject's records, whatever a policy or an erasure request says."""
        with self._store.writing() as writing:
            by = acting(writing, self._principal, "privacy_officer").principal
            return holds.place(writing, by, subject, reason, ground)

    @operation("retention.release", repeatable=True)
    def release(self, id: Name) -> Hold:
        """End a hold, and finish the erasures that it kept back."""
        with self._store.writing() as writing:
            released = holds.release(
                writing, acting(writing, self._principal, "privacy_officer").principal, id
            )
        self._runtime.eraser.finish()
        return released

    @operation("retention.holds", repeatable=True)
    def holds(self) -> list[Hold]:
        """The holds in force."""
        self._require("privacy_officer")
        with self._store.reading() as reading:
            return holds.active(reading)

    @operation("retention.certificate", repeatable=True)
    def certificate(self, id: Name) -> Certificate:
        """The certificate of a finished erasure."""
        self._require("auditor", "privacy_officer")
        with self._store.reading() as reading:
            return certificate_of(reading, id)
