"""Putting a package together: the person's data, and no one else's."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from sqlalchemy import func, select

from attestmem.ledger.clock import from_micros
from attestmem.ledger.errors import InvalidInput
from attestmem.ledger.events.requests import RequestExported
from attestmem.ledger.storage.database import chunks
from attestmem.projections import content
from attestmem.projections.folds import names
from attestmem.projections.folds.access import grants, in_force
from attestmem.projections.folds.reads import kept_queries
from attestmem.projections.folds.records import by_ids
from attestmem.projections.folds.tables import RecordRow, opinions
from attestmem.projections.lineage import Lineage, Record
from attestmem.projections.session import Reading, Writing
from attestmem.projections.sight import Sight
from attestmem.records.receipts import log_read
from attestmem.retention.erasure.request import reach
from attestmem.retention.expiry import policy_versions
from attestmem.retention.privacy.disclosures import disclosure_list
from attestmem.retention.privacy.mask import Mask
from attestmem.retention.privacy.package import (
    AccessPackage,
    Assessment,
    Concern,
    Export,
    Permission,
    PortableRecord,
    ReviewItem,
)
from attestmem.retention.privacy.requests import unanswered

_MASKED = ("text", "key", "source", "speaker", "thread", "metadata")


def _withheld(
    reading: Reading, sight: Sight, subject: str, rows: Sequence[RecordRow], release: Collection[str]
) -> dict[str, Concern]:
    """The rows are in order of writing, so a source is judged before what derives from it."""
    first = content.contents(reading, [row.created for row in rows])
    found: dict[str, Concern] = {}
    theirs_alone: set[str] = set()
    for row in rows:
        sources = first[row.created].derived_from if row.created in first else ()
        if row.subject == subject and theirs_alone.issuperset(sources):
            theirs_alone.add(row.id)
        if row.erasure is not None and not sight.is_owner:
            found[row.id] = "erasure_held"
        elif row.subject != subject:
            found[row.id] = "about_someone_else"
        elif row.id not in theirs_alone and row.id not in release:
            found[row.id] = "derived_from_others"
    return found


def _others(reading: Reading, rows: Sequence[RecordRow], name: str) -> set[str]:
    """The other people whom these records are known to concern."""
    written = content.contents(reading, [row.created for row in rows]).values()
    sources = by_ids(reading.connection, [source for each in written for source in each.derived_from])
    behind = {names.reveal(reading, row.subject) or name for row in (*rows, *sources.values())}
    return {*behind, *(other for each in written for other in each.mentions)} - {name}


def _portable(record: Record, mask: Mask | None) -> PortableRecord:
    fields = {name: getattr(record, name) for name in PortableRecord.model_fields}
    if mask:
        fields |= {name: mask(fields[name]) for name in _MASKED}
        # Two refs could be masked alike, which an import would refuse.
        fields["ref"] = record.ref if mask(record.ref) == record.ref else None
    return PortableRecord(**fields)


def _assessments(reading: Reading, ids: Sequence[str], mask: Mask | None) -> list[Assessment]:
    stated = select(opinions).where(opinions.c.stance != "overrule")
    rows = sorted(
        row
        for chunk in chunks(ids)
        for row in reading.connection.execute(stated.where(opinions.c.record.in_(chunk)))
    )
    notes = reading.ledger.parts(reading.connection, "note", [row.position for row in rows])
    reasons = {position: (mask or str)(note.decode()) for position, note in notes.items()}
    return [
        Assessment(
            record=row.record,
            version=row.version,
            time=from_micros(row.time),
            stance=row.stance,
            reason=reasons.get(row.position),
        )
        for row in rows
    ]


def _permissions(
    reading: Reading, subject: str, scopes: Collection[str], mask: Mask | None
) -> list[Permission]:
    covering = (grants.c.subject == subject) | grants.c.subject.is_(None)
    wanted = select(grants).where(covering, grants.c.read, in_force(grants)).order_by(grants.c.began)
    return [
        Permission(
            recipient=names.principal_name(reading, row.principal),
            scope=row.scope and names.reveal(reading, row.scope),
            purpose=(mask or (lambda text: text))(reading.ledger.text(reading.connection, row.began)),
            expires_at=None if row.expires_at is None else from_micros(row.expires_at),
        )
        for row in reading.connection.execute(wanted).all()
        if scopes
        and (row.scope is None or row.scope in scopes)
        and (row.expires_at is None or reading.now < row.expires_at)
    ]


def export(
    writing: Writing, sight: Sight, request: str, withhold: Collection[str], release: Collection[str]
) -> Export:
    """The request is the officer's authority to read, so no grant is needed. The read is logged."""
    subject = unanswered(writing, request).subject
    name, whole = names.reveal(writing, subject), sight.widened()
    rows = list(filter(whole.admits, reach(writing, subject))) if name else []
    if {*withhold, *release} - {row.id for row in rows if row.subject == subject}:
        raise InvalidInput("an id to withhold or release is not that of one of this subject's records")
    withheld = _withheld(writing, sight, subject, rows, release)
    withheld.update((record, "by_officer") for record in withhold)
    given = [row for row in rows if row.id not in withheld]
    others = _others(writing, rows, name or "")
    mask = Mask(others, name) if name and others else None
    lineage = Lineage(writing, whole)
    written = lineage.records(given, slice(None))
    versions = [_portable(record, mask) for record in written]
    current = {version.id: version for version in versions}
    masked = {
        record.id: None
        for record, shown in zip(written, versions, strict=True)
        if set(record.mentions) - {name} or shown != _portable(record, None)
    }
    policy = policy_versions.in_force(writing).policy
    queries = select(func.count()).select_from(kept_queries).where(kept_queries.c.subject == subject)
    package = AccessPackage(
        request=request,
        subject=name or "",
        created_at=from_micros(writing.now),
        records=tuple(current.values()),
        earlier_versions=tuple(each for each in versions if each is not current[each.id]),
        derived_from={
            record.id: sources
            for record in written
            if (sources := tuple(each for each in record.derived_from if each in current))
        },
        assessments=tuple(_assessments(writing, list(current), mask)),
        disclosures=tuple(
            each.model_copy(update={"purpose": mask(each.purpose)}) if mask else each
            for each in (disclosure_list(writing, subject) if name else ())
        ),
        permissions=tuple(
            _permissions(writing, subject, {row.scope for row in rows if row.subject == subject}, mask)
        ),
        kept_for={each.scope: policy.ages(each.scope).max_age for each in current.values()},
        records_withheld=len(withheld),
        queries_kept=writing.connection.scalar(queries) or 0,
    )
    for chunk in chunks(written):
        log_read(writing, replace(sight, grants={}), "export", chunk, subject=subject)
    writing.append(
        RequestExported(request=request, by=sight.principal, records=len(current), withheld=len(withheld))
    )
    review = [ReviewItem(record=record, concern="names_masked", included=True) for record in masked]
    review += [ReviewItem(record=record, concern=why, included=False) for record, why in withheld.items()]
    return Export(package=package, review=tuple(review))
