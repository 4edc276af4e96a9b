"""The call of `Memory` that erases."""

from attestmem.api.operation import OFFICERS, Group, operation
from attestmem.inputs.arguments import Ids, Name, Note
from attestmem.retention.erasure import steps
from attestmem.retention.erasure.certificate import Certificate


class ErasingCalls(Group):
    @operation("erase", OFFICERS, erases=True, any_time=True)
    def erase(
        self,
        *,
        subject: Name | None = None,
        scope: Name | None = None,
        records: Ids | None = None,
        reason: Note | None = None,
        expect: Name | None = None,
    ) -> Certificate:
        """Erase a person, with every linked subject, or only their records in a `scope`, or records by id.

        All that mentions the person or derives from the records goes too. Gives the signed certificate. For a
        subject without records it counts 0, and its `near_matches` are the subjects that may have been meant.
        Records inside their minimum keep time need a `reason`, which outlives the erasure; without one they
        are erased all the same, and the report flags it.

        Another person's record inside its minimum is not erased for a mention, but waits for an approval.

        `expect` is the digest of the preview's `effect`. Raises `InvalidInput`, and erases nothing, if that
        no longer fits, or is left out while the person's request for their data has no package yet. Raises
        `ErasureHeld` if a hold keeps some of the records, and `ErasureIncomplete` if a check failed. Either
        way no agent can read them any longer.
        """
        return steps.erase(
            self._store, self._runtime.eraser, self._principal, subject, records or (), scope, reason, expect
        )
