"""`memory.retention`: legal holds, policies, schedules, sweeps, previews and certificates."""

import os
from contextlib import AbstractContextManager
from datetime import date
from functools import partial
from operator import attrgetter
from typing import cast

from attestmem.access.schedules.dated_events import marks_of
from attestmem.access.schedules.deadline import day_of
from attestmem.api.operation import OFFICERS, OVERSEERS, REGISTRARS, Group, all_pages, composite, operation
from attestmem.inputs.arguments import Ids, Name, Note
from attestmem.ledger.durations import Period, seconds
from attestmem.ledger.events.erasure import HoldGround
from attestmem.privacy import answers
from attestmem.projections import retirement
from attestmem.projections.tables import names
from attestmem.records.grants import Principal, set_role
from attestmem.records.pages import Limit, Page, everything
from attestmem.records.people import matches
from attestmem.retention import holds, sweep
from attestmem.retention.erasure import preview, steps
from attestmem.retention.erasure.certificate import Certificate
from attestmem.retention.erasure.eraser import certificate_of
from attestmem.retention.erasure.preview import Erasure, Preview
from attestmem.retention.expiry import destructions, marking, policy_versions, review
from attestmem.retention.expiry.changes import changing
from attestmem.retention.expiry.destructions import Destruction
from attestmem.retention.expiry.marking import Day, EventCode, Mark, MarkCounts, Marks, RealDay
from attestmem.retention.expiry.policy import Policy
from attestmem.retention.expiry.policy_versions import PolicyChange, PolicyVersion
from attestmem.retention.expiry.review import Awaiting, Due
from attestmem.retention.holds import Hold
from attestmem.retention.misses import with_near_matches
from attestmem.retention.sweep import Sweep


def read_policy(path: str | os.PathLike[str]) -> Policy:
    """The policy in a TOML file, in whatever encoding it was saved."""
    from attestmem.importing import read_text

    return Policy.from_toml(read_text(path))


class Retention(Group):
    @operation("retention.hold", OFFICERS, pace="write", any_time=True)
    def hold(
        self,
        *,
        subject: Name | None = None,
        reason: Note,
        ground: HoldGround = "legal_claims",
        scope: Name | None = None,
        records: Ids | None = None,
        review_on: RealDay | None = None,
    ) -> Hold:
        """Keep a person's records and those that mention them, whatever a policy or an erasure request says.

        With `scope` or `records` it keeps only those. `ground` is the exception of GDPR Article 17(3), and
        `review_on` is a year from now unless given. Gives the hold, whose `id` releases it. Raises `NotFound`
        for an unknown record, and `InvalidInput` for one that does not concern the person.

        If it keeps nothing yet, its `warning` says so, and `near_matches` has the subjects that may be meant.
        """
        with self._store.writing() as writing:
            by = self._by(writing)
            placed = holds.place(writing, by, subject, reason, ground, scope, records or (), review_on)
        return with_near_matches(
            self._store, self._principal, placed, placed.warning, subject, "retention.hold"
        )

    @operation("retention.release", OFFICERS, erases=True, repeatable=True, log_read=True)
    def release(self, id: Name, *, dry_run: bool = False, expect: Name | None = None) -> Hold:
        """End a hold. The erasures that it kept back are decided again, and finished.

        Gives the hold, with the `effect` that this had; with `dry_run`, that it would have. With that
        effect's digest as `expect`, it raises `InvalidInput` rather than do anything else. Releasing twice is
        no error. Raises `NotFound` for an unknown id.
        """
        with changing(self._store, self._principal, dry_run, expect) as change:
            released = holds.release(change, id)
        if not dry_run:
            self._runtime.eraser.finish()
            answers.settle(self._store, self._principal)
        return released

    @operation("retention.holds", OFFICERS, repeatable=True, log_read=True)
    def holds_page(
        self, *, subject: Name | None = None, cursor: Name | None = None, limit: Limit = 200
    ) -> Page[Hold]:
        """One page of the holds in force, oldest first. With `subject`, those on that person."""
        with self._store.reading() as reading:
            return holds.active(reading, subject, cursor, limit)

    holds = all_pages(holds_page)

    @operation("retention.preview", OFFICERS, repeatable=True, any_time=True)
    def preview(
        self, *, subject: Name | None = None, scope: Name | None = None, records: Ids | None = None
    ) -> Preview:
        """What `erase` would take, what a hold would keep, and who received it. Nothing is erased.

        For a subject without records, `near_matches` are the subjects that may have been meant. For one with
        records, they are the subjects that match the person's identifiers and are not linked, so would stay.
        """
        found = steps.preview_erasure(self._store, self._principal, subject, scope, records or ())
        if subject is None:
            return found
        alike = matches.find_alike(self._store, self._principal, subject, "retention.preview")
        proposed = dict.fromkeys(
            (*found.near_matches, *(each.subject for each in alike if each.why != "name"))
        )
        return found.model_copy(update={"near_matches": tuple(proposed)})

    @operation("retention.erasures", OVERSEERS, repeatable=True, log_read=True, any_time=True)
    def erasures_page(
        self, *, newest_first: bool = False, cursor: Name | None = None, limit: Limit = 200
    ) -> Page[Erasure]:
        """One page of the erasures, oldest first, whether held, under way or certified."""
        with self._store.reading() as reading:
            return preview.logged_erasures(reading, cursor, limit, newest_first)

    erasures = all_pages(erasures_page)

    @operation("retention.certificate", OVERSEERS, repeatable=True, log_read=True)
    def certificate(self, id: Name) -> Certificate:
        """The certificate of a finished erasure. Raises `NotFound` for any other id."""
        with self._store.reading() as reading:
            return certificate_of(reading, id)

    @operation("retention.set_policy", OFFICERS, erases=True, repeatable=True)
    def set_policy(
        self, policy: Policy, *, confirm: bool = False, dry_run: bool = False, expect: Name | None = None
    ) -> PolicyChange:
        """Put a new version in force. It needs confirming if records or audit facts would expire at once.

        Gives what changed; with `dry_run`, what would. `expect` confirms the preview with that digest and no
        other, and `confirm` any. Raises `InvalidInput` without a confirmation that fits, or if the policy
        cuts short a minimum that is in force.
        """
        if dry_run:
            with self._store.reading() as reading:
                return policy_versions.preview(reading, policy)
        # A new policy may take away the tombstones that a pending cause depends on.
        self._runtime.attributor.drain(force=True)
        with self._store.writing() as writing:
            change = policy_versions.put_in_force(
                writing, self._by(writing), policy, confirmed=confirm, expect=expect
            )
        retirement.finish(self._store, writing.transaction.start)
        self._runtime.eraser.finish()
        return change

    @operation("retention.policy", OVERSEERS, repeatable=True, log_read=True)
    def policy(self) -> PolicyVersion:
        """The policy in force."""
        with self._store.reading() as reading:
            return policy_versions.in_force(reading)

    @operation("retention.policies", OVERSEERS, repeatable=True, log_read=True)
    def policies(self) -> list[PolicyVersion]:
        """Every version that was set, oldest first."""
        with self._store.reading() as reading:
            return everything(partial(policy_versions.history, reading))

    @operation("retention.policies_page", OVERSEERS, repeatable=True, log_read=True)
    def policies_page(self, *, cursor: Name | None = None, limit: Limit = 200) -> Page[PolicyVersion]:
        """One page of `policies`."""
        with self._store.reading() as reading:
            return policy_versions.history(reading, cursor, limit)

    @operation("retention.mark", REGISTRARS, repeatable=True, log_read=True)
    def mark(
        self,
        subject: Name,
        event: EventCode,
        on: RealDay | None = None,
        *,
        dry_run: bool = False,
        expect: Name | None = None,
    ) -> MarkCounts:
        """Record the day of a subject's event, such as `born` or `closed`, that a schedule counts from.

        `on` is today unless given. Marking the event again corrects it. What it makes due at once waits for
        an officer's approval. The result warns of a subject without records, and of an event that no rule
        counts from. An officer can use `dry_run` and `expect`, as for `release`.
        """
        with changing(self._store, self._principal, dry_run, expect) as change:
            row = Mark(subject=subject, event=event, on=on or day_of(change.writing.now))
            done = marking.mark(change, self._acting(change.writing), [row], listed=False)
        return with_near_matches(
            self._store, self._principal, done, " ".join(done.warnings), subject, "retention.mark"
        )

    @operation("retention.mark_many", REGISTRARS, repeatable=True, log_read=True)
    def mark_many(self, rows: Marks, *, dry_run: bool = False, expect: Name | None = None) -> MarkCounts:
        """Mark up to 1,000 events as `mark` does, all or none, leaving out those of erased people.

        Raises `InvalidInput` if two rows give one subject's event different days.
        """
        with changing(self._store, self._principal, dry_run, expect) as change:
            return marking.mark(change, self._acting(change.writing), rows, listed=True)

    @operation("retention.unmark", REGISTRARS, repeatable=True)
    def unmark(self, subject: Name, event: EventCode) -> None:
        """Take a mark back, as when an account reopens. Its records wait again."""
        with changing(self._store, self._principal) as change:
            marking.unmark(change, subject, event)

    @operation("retention.marks", OFFICERS, repeatable=True, log_read=True)
    def marks(self, subject: Name) -> dict[str, date]:
        """The day of each of a subject's events."""
        with self._store.reading() as reading:
            return marks_of(reading, names.handle(reading, "subject", subject))

    @operation("retention.appoint", OFFICERS, repeatable=True)
    def appoint(self, principal: Principal) -> None:
        """Make a principal a registrar, who may mark events, and whose dates need no approval."""
        with self._store.writing() as writing:
            set_role(writing, self._acting(writing), principal, "registrar", held=True)

    @operation("retention.dismiss", OFFICERS, repeatable=True)
    def dismiss(self, principal: Principal) -> None:
        """End a registrar's appointment. Raises `InvalidInput` for an unknown principal."""
        with self._store.writing() as writing:
            set_role(writing, self._acting(writing), principal, "registrar", held=False)

    @operation("retention.due", OFFICERS, repeatable=True, log_read=True)
    def due_page(
        self,
        until: Day | None = None,
        *,
        subject: Name | None = None,
        cursor: Name | None = None,
        limit: Limit = 200,
    ) -> Page[Due]:
        """One page of `due`, in order of writing. Derived records follow their source, beyond `limit`."""
        with self._store.reading() as reading:
            return review.due_page(reading, until, subject, cursor, limit)

    @composite
    def due(self, until: date | str | None = None, *, subject: str | None = None) -> list[Due]:
        """The records that are due now, or by the end of the day `until`, earliest first.

        Those that a hold or a restriction keeps are left out. `subject` narrows it to one person.
        """
        found = everything(partial(self.due_page, cast(date, until), subject=subject))
        # A record that derives from several goes with the first of them.
        once = {each.record: each for each in sorted(found, key=attrgetter("on"), reverse=True)}
        return sorted(once.values(), key=attrgetter("on"))

    @operation("retention.approve", OFFICERS, repeatable=True)
    def approve(self, records: Ids, *, until: Day | None = None) -> int:
        """Consent to the destruction of these records, which the first sweep after their day carries out.

        They must be due now, or by `until`, and include what would go with them because it derives from them.
        An approval lapses if the record is corrected or its day is put off. Gives how many waited for it.
        One that an erasure spared is hidden at once. Raises `NotFound` or `InvalidInput`, and approves none.
        """
        with self._store.writing() as writing:
            return review.approve(writing, self._by(writing), records, until)

    @operation("retention.awaiting", OFFICERS, repeatable=True, log_read=True)
    def awaiting_page(self, *, cursor: Name | None = None, limit: Limit = 200) -> Page[Awaiting]:
        """One page of `awaiting`."""
        with self._store.reading() as reading:
            return review.awaiting_page(reading, cursor, limit)

    awaiting = all_pages(awaiting_page)

    @operation("retention.destructions", OVERSEERS, repeatable=True, log_read=True)
    def destructions_page(self, *, cursor: Name | None = None, limit: Limit = 200) -> Page[Destruction]:
        """One page of `destructions`."""
        with self._store.reading() as reading:
            return destructions.register(reading, cursor, limit)

    destructions = all_pages(destructions_page)

    @operation("retention.sweep", OFFICERS, erases=True, repeatable=True)
    def sweep(self, *, dry_run: bool = False, expect: Name | None = None) -> Sweep:
        """Erase the records, kept queries, tombstones and audit facts that are past their age.

        Gives the counts; with `dry_run`, those of what is due. With the digest of that `effect` as `expect`,
        it raises `InvalidInput` rather than erase anything else.
        """
        if dry_run:
            with self._store.reading() as reading:
                return sweep.preview(reading)
        runtime = self._runtime
        return sweep.sweep(
            self._store,
            runtime.eraser,
            self._principal,
            drain=partial(runtime.attributor.drain, force=True),
            settle=partial(answers.settle, self._store, self._principal),
            expect=expect,
        )

    @operation("retention.schedule", OFFICERS, local=True)
    def schedule(self, every: Period | None = None) -> AbstractContextManager[None]:
        """While the block runs, sweep in the background: at once, then `every` or as the policy says."""
        from attestmem.retention.schedule import scheduled

        return scheduled(self.sweep, lambda: seconds(every or self.policy().policy.sweep_every))
