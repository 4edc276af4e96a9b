"""`memory.audit`: for owners, auditors and privacy officers. Every call is itself logged."""

from attestmem.audit.trail import NO_SUCH_RECEIPT, AuditEntry, audit_entry
from attestmem.ledger.errors import NotFound
from attestmem.ledger.events.reads import AuditRead
from attestmem.operations import Facet, operation
from attestmem.projections.drafts import Name
from attestmem.projections.receipts import by_receipt
from attestmem.projections.sight import acting


class Audit(Facet):
    @operation("audit.recall", repeatable=True)
    def recall(self, receipt: Name) -> AuditEntry:
        """The audit entry of one read, with the true cause if it was an abstention."""
        self._require("auditor", "privacy_officer")
        self._runtime.attributor.drain()
        with self._store.writing() as writing:
            sight = acting(writing, self._principal, "auditor", "privacy_officer")
            row = by_receipt(writing, receipt)
            writing.append(
                AuditRead(by=sight.principal, operation="recall", read=row.position if row else None)
            )
            entry = audit_entry(writing, sight, row) if row else None
        if entry is None:
            raise NotFound(NO_SUCH_RECEIPT)
        return entry
