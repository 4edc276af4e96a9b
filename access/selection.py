"""The part of the index that a sight opens: partitions, segments, and the points to leave out."""

from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import ColumnElement, func, select

from attestmem.access.schedules import agenda
from attestmem.access.sight import Sight
from attestmem.ledger.log import END
from attestmem.ledger.storage.database import AnyRow, chunks
from attestmem.ledger.storage.prepared import Prepared, among
from attestmem.projections.index.points import point_ids
from attestmem.projections.index.slices import Slice
from attestmem.projections.session import Reading
from attestmem.projections.tables import placement, quarantine
from attestmem.projections.tables.access import in_force, restrictions
from attestmem.projections.tables.people import with_linked
from attestmem.projections.tables.placement import Partition
from attestmem.projections.tables.record_tables import (
    RecordRow,
    links,
    partitions,
    records,
    segments,
    versions,
)
from attestmem.projections.tables.records import by_ids
from attestmem.projections.tables.requests import exclusions

_EVERY = select(
    segments.c.id.label("segment"),
    segments.c.subject,
    segments.c.scope,
    segments.c.points.label("segment_points"),
    *partitions.c,
).join(partitions, partitions.c.id == segments.c.partition)
_SEGMENTS = Prepared(_EVERY)
_SEGMENTS_OF = Prepared(_EVERY.where(among(segments.c.subject, "subjects")))


@dataclass(frozen=True)
class Selection:
    slices: list[Slice]
    size: int


def _derived_from_restricted(at: int) -> ColumnElement[bool]:
    """Matches at least the records that derive directly from one that a restriction covers."""
    whole = select(restrictions.c.subject).where(in_force(restrictions, at))
    part = select(exclusions.c.subject).where(in_force(exclusions, at)).filter_by(objection=False)
    source = records.alias()
    theirs = source.c.subject.in_(with_linked(select(whole.union(part).subquery()), at))
    return records.c.id.in_(select(links.c.record).join(source, source.c.id == links.c.target).where(theirs))


def unreadable(reading: Reading, sight: Sight, subject: str | None = None) -> list[RecordRow]:
    """Records that the grants open but the sight does not admit: being erased, expired or left out."""
    limits = sight.limits
    conditions = agenda.candidates(limits.policy, "ends", sight.now) if limits.policy.version else []
    if limits.erasing:
        conditions.append(records.c.erasure.is_not(None))
    restricting = limits.restricting and not sight.is_owner
    if subject and (limits.cascades or restricting):
        conditions.append(records.c.sources != "")  # Their sources may be another subject's.
    elif restricting:
        conditions.append(_derived_from_restricted(sight.at))
    conditions += map(records.c.subject.in_, chunks(sorted({held for held, _ in sight.held_files})))
    by_record = limits.exclusions.by_record
    named = by_record.get(subject, ()) if subject else (id for ids in by_record.values() for id in ids)
    rows = by_ids(reading.connection, [*sight.left_out, *named])
    for condition in conditions:
        query = select(records).where(condition, *([records.c.subject == subject] if subject else []))
        rows.update((row.id, RecordRow._make(row)) for row in reading.connection.execute(query))
    return [
        row
        for row in (rows.values() if subject else limits.graph.with_derived(rows.values()))
        if row.created < sight.until and sight.may_search(row.subject, row.scope) and not sight.sees(row)
    ]


def _unseen_versions(reading: Reading, sight: Sight, subject: str | None) -> Iterable[AnyRow]:
    """Those of unreadable records, and those in quarantine, each once."""
    ids = [row.created for row in unreadable(reading, sight, subject)]
    conditions = [versions.c.created.in_(chunk) for chunk in chunks(ids)]
    if sight.limits.quarantined.versions:
        conditions.append(versions.c.position.in_(quarantine.positions_at(sight.at)))
    found: dict[int, AnyRow] = {}
    for condition in conditions:
        theirs = select(versions).where(condition, versions.c.position < sight.until)
        found.update((version.position, version) for version in reading.connection.execute(theirs))
    return found.values()


def _segments(reading: Reading, subjects: list[str] | None) -> list[AnyRow]:
    if subjects is None:
        return _SEGMENTS.rows(reading.connection)
    return _SEGMENTS_OF.rows(reading.connection, subjects=subjects)


def _size_before(reading: Reading, part: Slice) -> int:
    counts = select(versions.c.segment, func.sum(versions.c.passages)).group_by(versions.c.segment)
    counts = counts.where(versions.c.partition == part.partition.id, versions.c.position < part.until)
    return sum(points for segment, points in reading.connection.execute(counts) if part.has(segment))


def select_visible(reading: Reading, sight: Sight, subject: str | None) -> Selection:
    """`subject` is a handle, or None for every subject."""
    slices: dict[int, Slice] = {}
    size = 0
    if subject is None and sight.is_owner:
        for partition in placement.all_partitions(reading.connection):
            if partition.points:
                slices[partition.id] = Slice(partition, None, set())
                size += partition.points
    else:
        granted = sight.subjects()
        subjects = granted if subject is None else [subject] if granted is None or subject in granted else []
        members: dict[int, set[int]] = {}
        for row in _segments(reading, subjects):
            if sight.may_search(row.subject, row.scope):
                if row.id not in slices:
                    slices[row.id] = Slice(Partition._make(row[4:]), members.setdefault(row.id, set()), set())
                members[row.id].add(row.segment)
                size += row.segment_points
    if not slices:
        return Selection([], 0)
    for part in slices.values():
        if sight.until <= part.partition.latest or sight.at != END:
            part.until = sight.until
    if sight.until != END:
        size = sum(_size_before(reading, part) for part in slices.values())
    for version in _unseen_versions(reading, sight, subject):
        if (home := slices.get(version.partition)) and home.has(version.segment):
            home.excluded.update(point_ids(version.position, version.passages))
            size -= version.passages
    return Selection(list(slices.values()) if size > 0 else [], max(size, 0))
