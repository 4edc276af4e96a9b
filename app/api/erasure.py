"""The call of `Memory` that erases."""

from attestmem.api.operation import Facet, operation
from attestmem.ledger.errors import InvalidInput
from attestmem.projections.arguments import Ids, Name
from attestmem.retention.erasure import steps
from attestmem.retention.erasure.certificate import Certificate


class ErasingCalls(Facet):
    @operation("erase")
    def erase(self, *, subject: Name | None = None, records: Ids | None = None) -> Certificate:
        """Erase a subject, or some records by id, with all that mentions or derives from them.

        Gives the signed certificate, which counts 0 for a name that the store does not know. For privacy
        officers. Raises `ErasureHeld` if a hold keeps some of the records, and `ErasureIncomplete` if a check
        failed. Either way no agent can read them any longer.
        """
        if (subject is None) == (records is None):
            raise InvalidInput("give either subject or records")
        return steps.erase(self._store, self._runtime.eraser, self._principal, subject, records or ())
