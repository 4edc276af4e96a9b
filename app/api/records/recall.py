"""The calls of `Memory` that ask a question, and follow up on its receipt."""

from typing import Annotated

from pydantic import Field

from attestmem.api.operation import (
    ANYONE,
    Group,
    operation,
)
from attestmem.api.records.reads import MAX_LIMIT
from attestmem.inputs.arguments import Links, Name, QueryText, Time
from attestmem.inputs.filters import Where
from attestmem.ledger.errors import InvalidInput
from attestmem.ledger.events.oversight import OverrideGround
from attestmem.ledger.events.reads import Resolution
from attestmem.recall import followups, recall
from attestmem.recall.brief import Brief, brief
from attestmem.recall.calibration.parameters import Profile
from attestmem.recall.followups import CitationCheck
from attestmem.recall.question import Bounds, Conversation, Question, Subjects, UpperBound, said_in
from attestmem.recall.results import Result


class RecallingCalls(Group):
    @operation("recall", ANYONE, pace="read", repeatable=True)
    def recall(
        self,
        query: QueryText,
        *,
        subject: Subjects | None = None,
        limit: Annotated[int, Field(strict=True, ge=1, le=MAX_LIMIT)] = 5,
        as_of: UpperBound | None = None,
        leads: Annotated[bool, Field(strict=True)] = False,
        profile: Profile | None = None,
        task: Name | None = None,
        asker: Name | None = None,
        scope: Name | None = None,
        since: Time | None = None,
        until: UpperBound | None = None,
        reference: Name | None = None,
        where: Where | None = None,
        conversation: Conversation | None = None,
    ) -> Result:
        """Evidence that answers the query, or a typed abstention.

        It searches what the caller may see, and gives up to `limit` records. `subject` is one name, a list
        (such as a customer and the shared policy), or None for all. `scope`, `since` and `until` narrow the
        search, by `occurred_at` or else the time of writing. `as_of` asks what the store knew then, under
        today's grants. A bare date in `until` or `as_of` is the end of that day. `where` keeps to records
        whose metadata matches, as in `records`.

        `conversation` has the turns before the query, oldest first, each with `role` and `content`. By them
        "it" or "and in April?" is understood. They are never evidence, and are kept only as the query is.

        `asker` is the speaker whom "I" means; it grants nothing. `reference` is the caller's own ticket or
        conversation id, by which an officer finds the read again. With `leads`, the best candidates that are
        no evidence come too. `profile` trades speed for care, and `task` picks a configured one.

        Gives `Found`, `NoMatch`, `Contested`, `Stale`, `NeedsClarification` or, for an outage, `Unavailable`.
        Raises `ModelMismatch` if the models are not those of the store's vectors or calibration.
        """
        config = self._runtime.config
        if task is not None and task not in config.tasks:
            raise InvalidInput("task is not one of those under [tasks] in the store's configuration")
        if since and until and since > until:
            raise InvalidInput("since must not be later than until")
        question = Question(
            query,
            subjects=(subject,) if isinstance(subject, str) else tuple(dict.fromkeys(subject or ())),
            asker=asker,
            bounds=Bounds(scope, since, until, where or None),
            limit=limit,
            as_of=as_of,
            leads=leads,
            reference=reference,
            profile=profile or config.tasks.get(task or "", config.profile),
            min_trust=config.min_trust,
            keep=config.keep_queries,
            conversation=said_in(conversation or (), query),
        )
        return recall.recall(self._store, self._runtime.models, self._principal, question)

    @operation("brief", ANYONE, pace="read", repeatable=True)
    def brief(
        self, subject: Name, *, max_chars: Annotated[int, Field(strict=True, ge=1, le=1_000_000)] = 4000
    ) -> Brief:
        """What the caller may see of a subject, for a prompt: current keyed facts, then the newest records.

        `text` has whole records, in at most `max_chars` characters, and does not name the subject. Each is a
        line with its date and who said it, and all that a writer wrote is quoted. No model runs, and it makes
        no claim to answer anything. An unknown subject's is empty.
        """
        return brief(self._store, self._principal, subject, max_chars, self._runtime.config.min_trust)

    @operation("check_citations", ANYONE, pace="read", repeatable=True)
    def check_citations(self, receipt: Name, ids: Links) -> CitationCheck:
        """Whether the ids that an answer cites were all in the evidence of the caller's own recall or brief.

        It does not show that they say what the answer does. `check_answer` does.

        Raises `NotFound` for a receipt that is unknown or another principal's.
        """
        with self._store.writing() as writing:
            return followups.check_citations(writing, self._acting(writing), receipt, ids)

    @operation("override", ANYONE, pace="write", repeatable=True)
    def override(self, receipt: Name, ground: OverrideGround = "other") -> None:
        """Report that a person set aside a found answer or a brief. `acting_for` says who.

        Raises `NotFound` for a receipt that is unknown or another principal's, and `InvalidInput` for one
        that found no evidence.
        """
        with self._store.writing() as writing:
            followups.override(writing, self._acting(writing), receipt, ground)

    @operation("resolve", ANYONE, pace="read", repeatable=True)
    def resolve(self, receipt: Name, resolution: Resolution) -> None:
        """Report how an abstention was dealt with.

        Raises `NotFound` for a receipt that is unknown or another principal's, and `InvalidInput` for one
        that found evidence.
        """
        with self._store.writing() as writing:
            followups.resolve(writing, self._acting(writing), receipt, resolution)
