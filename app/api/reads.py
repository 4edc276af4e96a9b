"""The calls of `Memory` that read records."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from attestmem.api.operation import Facet, operation
from attestmem.ledger.errors import InvalidInput
from attestmem.ledger.events.reads import Resolution
from attestmem.projections.arguments import Links, Name, QueryText, Time
from attestmem.projections.lineage import Record
from attestmem.projections.pages import Limit
from attestmem.projections.sight import acting, sight_of
from attestmem.recall import followups, recall
from attestmem.recall.calibration.parameters import Profile
from attestmem.recall.followups import CitationCheck
from attestmem.recall.results import Result
from attestmem.records import read
from attestmem.records.read import RecordPage

MAX_LIMIT = 100


class ReadingCalls(Facet):
    @operation("recall", repeatable=True)
    def recall(
        self,
        query: QueryText,
        *,
        subject: Name | None = None,
        limit: Annotated[int, Field(strict=True, ge=1, le=MAX_LIMIT)] = 5,
        as_of: Time | None = None,
        leads: Annotated[bool, Field(strict=True)] = False,
        profile: Profile | None = None,
        task: Name | None = None,
    ) -> Result:
        """Evidence that answers the query, or a typed abstention. `task` picks a configured profile."""
        config = self._runtime.config
        if task is not None and task not in config.tasks:
            raise InvalidInput("task is not one of those under [tasks] in the store's configuration")
        chosen = profile or config.tasks.get(task or "", config.profile)
        question = recall.Question(
            query, subject, limit, as_of, leads, chosen, config.min_trust, config.keep_queries
        )
        return recall.recall(self._store, self._runtime.models, self._principal, question)

    @operation("get", repeatable=True)
    def get(self, id: Name) -> Record:
        """A record's latest version. `NotFound` alike for one that is absent, forbidden or erased."""
        return read.fetch(self._store, self._principal, id, history=False)[0]

    @operation("history", repeatable=True)
    def history(self, id: Name) -> list[Record]:
        """Every version, oldest first, with the values that the same source gave for the same key."""
        return read.fetch(self._store, self._principal, id, history=True)

    @operation("records", repeatable=True)
    def records_page(
        self,
        subject: Name | None = None,
        *,
        cursor: Name | None = None,
        limit: Limit = 200,
    ) -> RecordPage:
        """One page of the current records that the caller may see, in order of writing."""
        return read.page(self._store, self._principal, subject, cursor, limit)

    def records(self, subject: str | None = None) -> Iterator[Record]:
        """Every current record that the caller may see."""
        return self._pages(subject, self._withdrawals(), self.records_page(subject))

    def _withdrawals(self) -> int:
        return self._local.store.withdrawals if self._local else 0

    def _pages(self, subject: str | None, seen: int, page: RecordPage) -> Iterator[Record]:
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
            seen, page = self._withdrawals(), self.records_page(subject, cursor=cursor)

    @operation("check_citations", repeatable=True)
    def check_citations(self, receipt: Name, ids: Links) -> CitationCheck:
        """Whether the ids that an answer cites were all in the evidence of the caller's own recall."""
        with self._store.reading() as reading:
            return followups.check_citations(reading, sight_of(reading, self._principal), receipt, ids)

    @operation("resolve", repeatable=True)
    def resolve(self, receipt: Name, resolution: Resolution) -> None:
        """Report how an abstention was dealt with."""
        with self._store.writing() as writing:
            followups.resolve(writing, acting(writing, self._principal), receipt, resolution)
