"""Which part of a person's data a request is about, and which grants that reaches."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import or_, select

from attestmem.access.exclusions import purpose_tag
from attestmem.ledger.errors import InvalidInput
from attestmem.ledger.events.requests import RequestKind
from attestmem.ledger.frozen import Frozen
from attestmem.ledger.log import Part
from attestmem.ledger.storage.database import AnyRow
from attestmem.privacy.readers import readers
from attestmem.projections.session import Reading, Writing
from attestmem.projections.tables import names
from attestmem.projections.tables.access import grants, in_force
from attestmem.projections.tables.people import person
from attestmem.projections.tables.record_tables import RecordRow
from attestmem.retention.erasure.extent import concerning, own_rows, require_erasable

STOPPING = ("restriction", "objection")
"""The kinds of request that stop a use."""


@dataclass(frozen=True, slots=True)
class Terms:
    """Where several are given, the request is about each of them. `scope` is a handle."""

    scope: str | None = None
    purpose: str | None = None
    records: tuple[str, ...] = ()

    @property
    def partial(self) -> bool:
        return bool(self.scope or self.purpose or self.records)

    def covers(self, row: RecordRow) -> bool:
        """Any record may be read for a purpose."""
        return not self.partial or bool(self.purpose) or row.scope == self.scope or row.id in self.records


class ReachingGrant(Frozen, defer_build=True):
    """A grant under which a person's records can be read. Its `scope` is None if it has all."""

    id: str
    principal: str
    scope: str | None
    purpose: str | None
    all_subjects: bool


def checked(
    writing: Writing,
    kind: RequestKind,
    subject: str,
    scope: str | None,
    purpose: str | None,
    records: Sequence[str],
) -> Terms:
    """`subject` is a handle, and `scope` a name."""
    if purpose is not None and kind not in STOPPING:
        raise InvalidInput("purpose goes only with an objection or a restriction")
    if scope is not None and records:
        raise InvalidInput("give scope or records, not both")
    if kind == "erasure":
        require_erasable(writing, subject, scope)
    # Someone else's record may be wrong about the person, but its use is not theirs to stop.
    theirs = own_rows if kind in STOPPING else concerning
    if records and not {row.id for row in theirs(writing, person(writing, subject))}.issuperset(records):
        raise InvalidInput("an id in records is not that of one of this person's records")
    handle = None if scope is None else names.register(writing, "scope", scope).handle
    return Terms(handle, purpose, tuple(dict.fromkeys(records)))


def logged_at(reading: Reading, position: int) -> Terms:
    """Those of the request or the exclusion at this position. A purpose goes with the person's name."""
    if isinstance(reading, Writing):
        reading.flush()
    entry = reading.ledger.entry(reading.connection, position)
    assert entry is not None
    return Terms(
        entry.event.scope, reading.ledger.text(reading.connection, position, "purpose"), entry.event.records
    )


def sealed_reasons(writing: Writing, request: AnyRow, reasons: Mapping[str, str]) -> Part | None:
    """Why records, by id, were withheld or left as they are."""
    known = names.by_handle(writing, request.subject)
    return known.note(json.dumps(dict(reasons))) if known and reasons else None


def reasons_at(reading: Reading, position: int) -> dict[str, str]:
    reasons: dict[str, str] = json.loads(reading.ledger.text(reading.connection, position, "reasons") or "{}")
    return reasons


def sorted_grants(
    reading: Reading, subject: str, terms: Terms
) -> tuple[tuple[ReachingGrant, ...], tuple[ReachingGrant, ...]]:
    """The grants that can read the person now: those that these terms stop, and those that they leave."""
    subjects = person(reading, subject)
    scopes = {
        row.scope
        for row in own_rows(reading, subjects)
        if row.scope == terms.scope or row.id in terms.records
    }
    reaching = select(grants).where(
        or_(grants.c.subject.in_(subjects), grants.c.subject.is_(None)),
        or_(grants.c.expires_at.is_(None), grants.c.expires_at > reading.now),
        grants.c.read,
        in_force(grants),
    )
    matched: list[ReachingGrant] = []
    unmatched: list[ReachingGrant] = []
    for row in reading.connection.execute(reaching.order_by(grants.c.began)).all():
        purpose = reading.ledger.text(reading.connection, row.began)
        by_purpose = (
            purpose and terms.purpose and purpose_tag(reading, purpose) == purpose_tag(reading, terms.purpose)
        )
        # A grant on all scopes counts only if it loses something, so that a misspelt scope matches nothing.
        by_scope = bool(scopes) if row.scope is None else row.scope in {terms.scope, *scopes}
        stopped = not row.emergency and (by_purpose or by_scope or not terms.partial)
        (matched if stopped else unmatched).append(
            ReachingGrant(
                id=row.id,
                principal=names.principal_name(reading, row.principal),
                scope=row.scope and names.reveal(reading, row.scope),
                purpose=purpose,
                all_subjects=row.subject is None,
            )
        )
    working = {each.grant for each in readers(reading, subjects)}
    return tuple(matched), tuple(each for each in unmatched if each.id in working)
