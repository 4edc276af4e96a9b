"""The calls of `Memory` that read records."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from attestmem.access.lineage import Record
from attestmem.api.operation import ANYONE, Group, composite, operation
from attestmem.inputs.arguments import Name
from attestmem.inputs.filters import Where
from attestmem.records import read
from attestmem.records.pages import Limit, Page
from attestmem.records.read import RecordPage

MAX_LIMIT = 100


class ReadingCalls(Group):
    @operation("get", ANYONE, pace="read", repeatable=True)
    def get(self, id: Name) -> Record:
        """A record's latest version. `NotFound` alike for one that is absent, forbidden or erased."""
        return read.fetch(self._store, self._principal, id, history=False)[0]

    @operation("history", ANYONE, pace="read", repeatable=True)
    def history(self, id: Name) -> list[Record]:
        """Every version, oldest first, with the values that the same source gave for the same key.

        Raises `NotFound` as `get` does.
        """
        return read.fetch(self._store, self._principal, id, history=True)

    @operation("history_page", ANYONE, pace="read", repeatable=True)
    def history_page(self, id: Name, *, cursor: Name | None = None, limit: Limit = 200) -> Page[Record]:
        """One page of `history`. Only the versions on it are logged as disclosed."""
        return read.history_page(self._store, self._principal, id, cursor, limit)

    @operation("records", ANYONE, pace="read", repeatable=True)
    def records_page(
        self,
        subject: Name | None = None,
        *,
        where: Where | None = None,
        cursor: Name | None = None,
        limit: Limit = 200,
    ) -> RecordPage:
        """One page of the current records that the caller may see, in order of writing.

        `where` keeps those whose metadata matches, as in `{"Status": "shipped", "Total": {"$gt": 100}}`.
        """
        return read.page(self._store, self._principal, subject, where, cursor, limit)

    @composite
    def records(self, subject: str | None = None, *, where: dict[str, Any] | None = None) -> Iterator[Record]:
        """Every current record that the caller may see.

        With `subject`, only that one's, and with `where`, only those whose metadata matches. They come in
        order of writing, and each page is logged when it is reached. Without a grant there is nothing to see,
        and no error.
        """
        fetch = partial(self.records_page, subject, where=where)
        return self._pages(fetch, self._withdrawals(), fetch())

    def _withdrawals(self) -> int:
        return self._local.store.withdrawals if self._local else 0

    def _pages(self, fetch: Callable[..., RecordPage], seen: int, page: RecordPage) -> Iterator[Record]:
        cursor: str | None = None
        given: set[str] = set()
        while True:
            for record in page.records:
                if self._withdrawals() != seen:
                    break  # An erasure or a revocation came in between, so the page is read again.
                if record.id not in given:
                    given.add(record.id)
                    yield record
            else:
                if page.next_cursor is None:
                    return
                cursor, given = page.next_cursor, set()
            seen, page = self._withdrawals(), fetch(cursor=cursor)
