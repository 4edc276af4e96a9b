"""`memory.retention`: legal holds, policies, sweeps, previews and certificates."""

import os
from contextlib import AbstractContextManager
from functools import partial

from attestmem.api.operation import Facet, operation
from attestmem.ledger.durations import Period, seconds
from attestmem.ledger.events.erasure import HoldGround
from attestmem.projections import retirement
from attestmem.projections.arguments import Ids, Name, Note
from attestmem.projections.pages import Limit, Page, everything
from attestmem.projections.sight import acting
from attestmem.retention import holds, sweep
from attestmem.retention.erasure import preview, steps
from attestmem.retention.erasure.certificate import Certificate
from attestmem.retention.erasure.eraser import certificate_of
from attestmem.retention.erasure.preview import Erasure, Preview
from attestmem.retention.expiry import policy_versions
from attestmem.retention.expiry.policy import Policy
from attestmem.retention.expiry.policy_versions import PolicyChange, PolicyVersion
from attestmem.retention.holds import Hold
from attestmem.retention.privacy import answers
from attestmem.retention.sweep import Sweep


def read_policy(path: str | os.PathLike[str]) -> Policy:
    """The policy in a TOML file, in whatever encoding it was saved."""
    from attestmem.importing import read_text

    return Policy.from_toml(read_text(path))


class Retention(Facet):
    """Privacy officers may make every call. Auditors may read erasures, certificates and policies."""

    @operation("retention.hold")
    def hold(self, *, subject: Name, reason: Note, ground: HoldGround = "legal_claims") -> Hold:
        """Keep a person's records and those that mention them, whatever a policy or an erasure request says.

        Gives the hold, whose `id` releases it. `ground` is the exception of GDPR Article 17(3).
        """
        with self._store.writing() as writing:
            by = acting(writing, self._principal, "privacy_officer").principal
            return holds.place(writing, by, subject, reason, ground)

    @operation("retention.release", repeatable=True, view=True)
    def release(self, id: Name) -> Hold:
        """End a hold, and finish the erasures that it kept back.

        Releasing twice is no error. Raises `NotFound` for an unknown id.
        """
        with self._store.writing() as writing:
            released = holds.release(
                writing, acting(writing, self._principal, "privacy_officer").principal, id
            )
        self._runtime.eraser.finish()
        answers.settle(self._store, self._principal)
        return released

    @operation("retention.holds", repeatable=True, view=True)
    def holds_page(self, *, cursor: Name | None = None, limit: Limit = 200) -> Page[Hold]:
        """One page of the holds in force, oldest first."""
        self._require("privacy_officer")
        with self._store.reading() as reading:
            return holds.active(reading, cursor, limit)

    def holds(self) -> list[Hold]:
        """All the holds in force."""
        return everything(self.holds_page)

    @operation("retention.preview", repeatable=True)
    def preview(
        self, *, subject: Name | None = None, scope: Name | None = None, records: Ids | None = None
    ) -> Preview:
        """What `erase` would take, what a hold would keep, and who received it. Nothing is erased.

        For a subject without records, `near_matches` are the subjects that may have been meant.
        """
        return steps.rehearse(self._store, self._principal, subject, scope, records or ())

    @operation("retention.erasures", repeatable=True, view=True)
    def erasures_page(self, *, cursor: Name | None = None, limit: Limit = 200) -> Page[Erasure]:
        """One page of the erasures, oldest first, whether held, under way or certified."""
        self._require("auditor", "privacy_officer")
        with self._store.reading() as reading:
            return preview.logged_erasures(reading, cursor, limit)

    def erasures(self) -> list[Erasure]:
        """Every erasure, oldest first."""
        return everything(self.erasures_page)

    @operation("retention.certificate", repeatable=True, view=True)
    def certificate(self, id: Name) -> Certificate:
        """The certificate of a finished erasure. Raises `NotFound` for any other id."""
        self._require("auditor", "privacy_officer")
        with self._store.reading() as reading:
            return certificate_of(reading, id)

    @operation("retention.set_policy", repeatable=True)
    def set_policy(self, policy: Policy, *, confirm: bool = False, dry_run: bool = False) -> PolicyChange:
        """Put a new version in force. It needs `confirm` if stored records would expire at once.

        Gives what changed; with `dry_run`, what would. Raises `InvalidInput` without that confirmation, or if
        the policy cuts short a minimum that is in force.
        """
        self._require("privacy_officer")
        if dry_run:
            with self._store.reading() as reading:
                return policy_versions.weigh(reading, policy)
        # A new policy may take away the tombstones that a pending cause depends on.
        self._runtime.attributor.drain(force=True)
        with self._store.writing() as writing:
            by = acting(writing, self._principal, "privacy_officer").principal
            change = policy_versions.put_in_force(writing, by, policy, confirmed=confirm)
        retirement.finish(self._store, writing.transaction.start)
        self._runtime.eraser.finish()
        return change

    @operation("retention.policy", repeatable=True, view=True)
    def policy(self) -> PolicyVersion:
        """The policy in force."""
        self._require("auditor", "privacy_officer")
        with self._store.reading() as reading:
            return policy_versions.in_force(reading)

    @operation("retention.policies", repeatable=True, view=True)
    def policies(self) -> list[PolicyVersion]:
        """Every version that was set, oldest first."""
        self._require("auditor", "privacy_officer")
        with self._store.reading() as reading:
            return everything(partial(policy_versions.history, reading))

    @operation("retention.policies_page", repeatable=True, view=True)
    def policies_page(self, *, cursor: Name | None = None, limit: Limit = 200) -> Page[PolicyVersion]:
        """One page of `policies`."""
        self._require("auditor", "privacy_officer")
        with self._store.reading() as reading:
            return policy_versions.history(reading, cursor, limit)

    @operation("retention.sweep", repeatable=True)
    def sweep(self, *, dry_run: bool = False) -> Sweep:
        """Erase the records, kept queries, tombstones and audit facts that are past their age.

        Gives the counts; with `dry_run`, those of what is due.
        """
        self._require("privacy_officer")
        if dry_run:
            with self._store.reading() as reading:
                return sweep.dry_run(reading)
        runtime = self._runtime
        return sweep.sweep(
            self._store, runtime.eraser, lambda: runtime.attributor.drain(force=True), self._principal
        )

    @operation("retention.schedule", local=True)
    def schedule(self, every: Period | None = None) -> AbstractContextManager[None]:
        """While the block runs, sweep in the background: at once, then `every` or as the policy says."""
        from attestmem.retention.schedule import scheduled

        self._require("privacy_officer")
        return scheduled(self.sweep, lambda: seconds(every or self.policy().policy.sweep_every))
