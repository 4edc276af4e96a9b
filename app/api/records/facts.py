"""The calls of `Memory` that a key-value store needs: facts by subject and key, and related records."""

from typing import Annotated

from pydantic import Field

from attestmem.access.lineage import Record
from attestmem.access.sight import sight_of
from attestmem.api.operation import ANYONE, OFFICERS, Group, operation
from attestmem.inputs.arguments import Draft, Name, Text
from attestmem.records import facts, related, write
from attestmem.records.facts import FactAddress
from attestmem.records.plan import Write
from attestmem.records.related import Related
from attestmem.retention.erasure import steps
from attestmem.retention.erasure.certificate import Certificate
from attestmem.retention.erasure.request import request_erasure

MAX_RELATED = 1_000


class FactCalls(Group):
    @operation("fact", ANYONE, pace="read", repeatable=True)
    def fact(self, *, subject: Name, key: Name, source: Name | None = None) -> list[Record]:
        """The current value of a fact from each source, or from one, as far as the caller may see."""
        return facts.current(self._store, self._principal, subject, key, source)

    @operation("set_facts", ANYONE, pace="write", repeatable=True)
    def set_facts(self, rows: list[Draft]) -> None:
        """Store records as `remember_many` does: all of them, or none.

        Where a row's `key` already has a value that the caller may see, from the row's `source` if it names
        one, the time of the first goes into the row's metadata as `first_written`.

        Raises `Denied` without a grant to write to each row's subject and scope.
        """
        with self._store.reading() as reading:
            sight = sight_of(reading, self._principal)
            writes = [Write(facts.dated(reading, sight, row), number) for number, row in enumerate(rows, 1)]
        write.remember(self._store, self._runtime.models, self._principal, writes)

    @operation("erase_fact", OFFICERS, erases=True)
    def erase_fact(self, *, subject: Name, key: Name, source: Name | None = None) -> Certificate | None:
        """Erase every value that a fact ever had, from each source or from one. None if it had none."""
        return self._erase_all([FactAddress(subject, key)], source)

    @operation("delete_facts", ANYONE, erases=True, repeatable=True)
    def delete_facts(self, addresses: list[FactAddress], *, source: Name | None = None) -> None:
        """Erase the values of these facts, from each source or from one, in one erasure.

        For the owner and a privacy officer this is `erase_fact` for each, and raises `ErasureHeld` under a
        hold. Anyone else erases only the values that it wrote itself. Under a hold or inside `min_keep`
        those are hidden at once and erased later, and the reply is the same.

        Raises `Denied` if such a caller has no grant to write to an address's subject and scope.
        """
        with self._store.writing() as writing:
            sight = self._acting(writing)
            officer = sight.is_owner or "privacy_officer" in sight.roles
            if not officer and (own := facts.own_values(writing, sight, addresses, source)):
                request_erasure(writing, sight.principal, ids=own, ground="writer")
        if officer:
            self._erase_all(addresses, source)
        else:
            self._runtime.eraser.finish()

    def _erase_all(self, addresses: list[FactAddress], source: str | None) -> Certificate | None:
        with self._store.reading() as reading:
            ids = [
                row.id for each in addresses for row in facts.values(reading, each.subject, each.key, source)
            ]
        return steps.erase(self._store, self._runtime.eraser, self._principal, None, ids) if ids else None

    @operation("related", ANYONE, pace="read", repeatable=True)
    def related(
        self,
        text: Text,
        *,
        subject: Name | None = None,
        source: Name | None = None,
        limit: Annotated[int, Field(strict=True, ge=1, le=MAX_RELATED)] = 10,
    ) -> list[Related]:
        """The current records that are nearest in meaning to `text`, best first, however far that is.

        This finds what a new message may make out of date. It answers no question: for that, use `recall`.
        `subject` and `source` narrow it. It is logged as a read of the kind `related`, and takes a time in
        proportion to the records that the caller may see of the subject, or without one of all subjects.
        """
        return related.related(
            self._store, self._runtime.models, self._principal, text, subject, source, limit
        )
