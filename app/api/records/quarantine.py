"""The calls of `Memory` that keep doubtful versions out of reads."""

from collections.abc import Sequence
from functools import partial

from attestmem.api.operation import OFFICERS, Group, all_pages, operation
from attestmem.inputs.arguments import Name, Note
from attestmem.ledger.frozen import Frozen
from attestmem.projections.tables.quarantine import quarantined_at
from attestmem.records import quarantine
from attestmem.records.pages import Limit, Page
from attestmem.records.quarantine import QuarantinedVersion, VersionId
from attestmem.retention.erasure.effect import Effect
from attestmem.retention.expiry.changes import changing


class QuarantineChange(Frozen, defer_build=True):
    """The versions that would go into quarantine or come out, and what follows for other records."""

    versions: tuple[VersionId, ...]
    carried: int
    """How many later versions go or come with them, because they copied what these stated."""
    effect: Effect


class QuarantiningCalls(Group):
    def _change(
        self,
        written: Sequence[VersionId],
        reason: str | None,
        expect: str | None,
        *,
        lifting: bool,
        dry_run: bool = False,
    ) -> QuarantineChange:
        with changing(self._store, self._principal, dry_run, expect) as change:
            writing, models = change.writing, self._runtime.models
            changed, before = quarantine.changes(writing, written, lifting=lifting), quarantined_at(writing)
            named = tuple(
                VersionId(id=row.id, version=number) for row, numbers in changed for number in numbers
            )
            log = partial(quarantine.apply, writing, models, change.by, changed, reason, lifting=lifting)
            effect = change.make(("quarantine", lifting, named), log, {row.subject for row, _ in changed})
            carried = len(quarantined_at(writing).carried ^ before.carried)
        return QuarantineChange(versions=named, carried=carried, effect=effect)

    @operation("preview_quarantine", OFFICERS, repeatable=True, log_read=True)
    def preview_quarantine(self, written: Sequence[VersionId], *, lifting: bool = False) -> QuarantineChange:
        """What `quarantine` would do with these versions or, with `lifting`, `unquarantine`."""
        return self._change(written, None, None, lifting=lifting, dry_run=True)

    @operation("quarantine", OFFICERS, pace="write", repeatable=True)
    def quarantine(
        self, written: Sequence[VersionId], reason: Note | None = None, *, expect: Name | None = None
    ) -> int:
        """Undo all effect of these versions, without erasing them. What they replaced is current again.

        `written` is that of an `Exposure`, or any records. A later version that copied what they stated is
        restated without it. The owner's `history`, and a person's own access package, still have them. Gives
        the number that were not in quarantine before. It changes nothing, and raises `NotFound` if one never
        existed, or `InvalidInput` if `expect` is not the digest of its preview.
        """
        return len(self._change(written, reason, expect, lifting=False).versions)

    @operation("unquarantine", OFFICERS, pace="write", repeatable=True)
    def unquarantine(self, written: Sequence[VersionId], *, expect: Name | None = None) -> int:
        """Let these versions be read again. Gives the number that were in quarantine.

        Raises what `quarantine` does.
        """
        return len(self._change(written, None, expect, lifting=True).versions)

    @operation("quarantined", OFFICERS, repeatable=True, log_read=True)
    def quarantined_page(self, *, cursor: Name | None = None, limit: Limit = 200) -> Page[QuarantinedVersion]:
        """One page of the versions in quarantine, in order of writing."""
        with self._store.reading() as reading:
            return quarantine.listed(reading, cursor, limit)

    quarantined = all_pages(quarantined_page)
