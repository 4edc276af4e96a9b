"""The acts that erase nothing by name, but change what erasures and retention reach.

They are a release, a lift, an unlink, a link, a mark, a quarantine and its lifting, and the dismissal of a
mention. Each goes the same way:

1. It is logged.
2. Each record of the people concerned that had not ended before and has ended now, whether or not it is
   preserved, is put in doubt up to this moment: while it is due by then, it waits for an officer's approval.
3. The waiting erasures are revisited (`erasure/reach.py`). Only a release, a lift and an unlink destroy.

A dry run does the same in a commit that is then undone, so that it cannot differ from the act.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from sqlalchemy import select

from attestmem.access.sight import acting, limits
from attestmem.ledger.events.schedules import ApprovalRequired
from attestmem.ledger.log import END
from attestmem.ledger.storage.database import chunks
from attestmem.projections.session import Writing
from attestmem.projections.store import Store
from attestmem.projections.tables.people import subject_links
from attestmem.projections.tables.record_tables import RecordRow
from attestmem.retention.erasure import request, supposed
from attestmem.retention.erasure.effect import Effect, effect_of, require_expected
from attestmem.retention.erasure.reach import Revisit, reach
from attestmem.retention.erasure.state import State
from attestmem.retention.expiry.due import Outlook


class _Undo(Exception):
    pass


@dataclass(frozen=True)
class Change:
    """One such act, under the append lock. `by` is the handle of whoever does it."""

    writing: Writing
    by: str
    dry_run: bool = False
    expect: str | None = None

    def _unended(self, subjects: Iterable[str], at: int = END) -> list[RecordRow]:
        now = limits(self.writing, at)
        if not now.policy.has_schedules:
            return []
        people = {each for subject in subjects for each in now.graph.person(subject)}
        return [row for row in now.graph.about(people) if now.term(row).ends > self.writing.now]

    def _doubt(self, unended: Iterable[RecordRow]) -> list[RecordRow]:
        writing, now = self.writing, limits(self.writing)
        rows = now.graph.rows([row.id for row in unended]).values()
        ended = sorted(row for row in rows if now.term(row).ends <= writing.now)
        for chunk in chunks([row.id for row in ended]):
            writing.append(ApprovalRequired(records=tuple(chunk), due_by=writing.now))
        return ended

    def make(
        self,
        terms: object,
        log: Callable[[], object],
        subjects: Iterable[str] = (),
        *,
        destroys: bool = False,
    ) -> Effect:
        """`log` appends the act's events, and `subjects` are those whose records it may make due."""
        writing = self.writing
        before, unended = Outlook.of(State.of(writing)) if destroys else None, self._unended(subjects)
        since = writing.transaction.size
        log()
        # A link can put a record's day off to one that is past its doubt, and has passed all the same.
        joined = select(subject_links.c.subject).where(subject_links.c.began >= since)
        if linked := writing.connection.scalars(joined).all():
            unended += self._unended(linked, since)
        doubted, state = self._doubt(unended), State.of(writing)
        own = reach(state, Revisit(destroys))
        if before:
            effect = Outlook.of(supposed.after(state, own)).beyond(before, terms, own, doubted)
        else:
            held = [row for row in own.held if row.erasure is None]
            effect = effect_of(terms, held=held, reinstated=own.reinstated, awaiting_review=doubted)
        require_expected(effect, self.expect)
        if not self.dry_run:
            request.apply(writing, self.by, own)
        return effect


@contextmanager
def changing(
    store: Store, principal: str, dry_run: bool = False, expect: str | None = None
) -> Iterator[Change]:
    with suppress(_Undo), store.writing() as writing:
        yield Change(writing, acting(writing, principal).principal, dry_run, expect)
        if dry_run:
            raise _Undo
