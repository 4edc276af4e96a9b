"""What a statement says of retention schedules. It comes from sealed parts, which a bundle's log lacks."""

from functools import partial
from itertools import islice

from attestmem.audit.report.statement import OTHER_SCOPES, AwaitingRecord, RecordClass
from attestmem.projections.session import Reading
from attestmem.projections.tables import names
from attestmem.records.pages import everything
from attestmem.retention.expiry import policy_versions, review
from attestmem.retention.expiry.policy import Policy

MOST_AWAITING = 20_000


def _classes_of(reading: Reading, policy: Policy) -> dict[str, RecordClass]:
    """A scope's name is given only with a schedule, where it stands for a class of records."""
    found = {OTHER_SCOPES: RecordClass(name=None, authority=policy.content.authority)}
    for scope in policy.scopes:
        ages = policy.ages(scope)
        name = scope if ages.schedule() else None
        found[names.handle(reading, "scope", scope)] = RecordClass(name=name, authority=ages.authority)
    return found


def record_classes(reading: Reading) -> dict[int, dict[str, RecordClass]]:
    versions = everything(partial(policy_versions.history, reading))
    return {each.version: _classes_of(reading, each.policy) for each in versions}


def awaiting(reading: Reading) -> tuple[tuple[AwaitingRecord, ...], bool]:
    """The oldest records whose event has not happened, and whether there are more."""
    found = [
        AwaitingRecord(record=row.id, subject=row.subject, scope=row.scope, event=event)
        for row, event in islice(review.undated(reading), MOST_AWAITING + 1)
    ]
    return tuple(found[:MOST_AWAITING]), len(found) > MOST_AWAITING
