"""The calls of `Memory` that keep doubtful versions out of reads."""

from collections.abc import Sequence

from attestmem.api.operation import OFFICERS, Group, all_pages, operation
from attestmem.inputs.arguments import Name, Note
from attestmem.records import quarantine
from attestmem.records.pages import Limit, Page
from attestmem.records.quarantine import QuarantinedVersion, VersionId


class QuarantiningCalls(Group):
    @operation("quarantine", OFFICERS, pace="write", repeatable=True)
    def quarantine(self, written: Sequence[VersionId], reason: Note | None = None) -> int:
        """Keep these versions out of every read, without erasing them. What they replaced is current again.

        `written` is that of an `Exposure`, or any records. The owner's `history`, and a person's own access
        package, still have them. Gives the number that were not in quarantine before. Raises `NotFound`, and
        changes nothing, if one never existed.
        """
        with self._store.writing() as writing:
            return quarantine.place(writing, self._acting(writing), written, reason)

    @operation("unquarantine", OFFICERS, pace="write", repeatable=True)
    def unquarantine(self, written: Sequence[VersionId]) -> int:
        """Let these versions be read again. Gives the number that were in quarantine.

        Raises `NotFound`, and changes nothing, if one never existed.
        """
        with self._store.writing() as writing:
            return quarantine.lift(writing, self._acting(writing), written)

    @operation("quarantined", OFFICERS, repeatable=True, log_read=True)
    def quarantined_page(self, *, cursor: Name | None = None, limit: Limit = 200) -> Page[QuarantinedVersion]:
        """One page of the versions in quarantine, in order of writing."""
        with self._store.reading() as reading:
            return quarantine.listed(reading, cursor, limit)

    quarantined = all_pages(quarantined_page)
