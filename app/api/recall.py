"""The calls of `Memory` that ask a question, and follow up on its receipt."""

from typing import Annotated

from pydantic import Field

from attestmem.api.operation import Facet, operation
from attestmem.api.reads import MAX_LIMIT
from attestmem.ledger.errors import InvalidInput
from attestmem.ledger.events.reads import Resolution
from attestmem.projections.arguments import Links, Name, QueryText, Time
from attestmem.projections.sight import acting, sight_of
from attestmem.recall import followups, recall
from attestmem.recall.calibration.parameters import Profile
from attestmem.recall.followups import CitationCheck
from attestmem.recall.results import Result


class RecallingCalls(Facet):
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
        """Evidence that answers the query, or a typed abstention.

        It searches what the caller may see, of one `subject` or of all, and gives up to `limit` records.
        `as_of` asks what the store knew then, under today's grants. With `leads`, the best candidates that
        are no evidence come too. `profile` trades speed for care, and `task` picks a configured one.

        Gives `Found`, `NoMatch`, `Contested`, `Stale`, `NeedsClarification` or, for an outage, `Unavailable`.
        Raises `ModelMismatch` if the models are not those of the store's vectors or calibration.
        """
        config = self._runtime.config
        if task is not None and task not in config.tasks:
            raise InvalidInput("task is not one of those under [tasks] in the store's configuration")
        chosen = profile or config.tasks.get(task or "", config.profile)
        question = recall.Question(
            query, subject, limit, as_of, leads, chosen, config.min_trust, config.keep_queries
        )
        return recall.recall(self._store, self._runtime.models, self._principal, question)

    @operation("check_citations", repeatable=True)
    def check_citations(self, receipt: Name, ids: Links) -> CitationCheck:
        """Whether the ids that an answer cites were all in the evidence of the caller's own recall.

        Raises `NotFound` for a receipt that is unknown or another principal's.
        """
        with self._store.reading() as reading:
            return followups.check_citations(reading, sight_of(reading, self._principal), receipt, ids)

    @operation("resolve", repeatable=True)
    def resolve(self, receipt: Name, resolution: Resolution) -> None:
        """Report how an abstention was dealt with.

        Raises `NotFound` for a receipt that is unknown or another principal's, and `InvalidInput` for one
        that found evidence.
        """
        with self._store.writing() as writing:
            followups.resolve(writing, acting(writing, self._principal), receipt, resolution)
