"""The fold of writes, corrections, opinions and erasures into the records tables, and lookups in them."""

from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, func, select

from attestmem.ledger.events.erasure import PartitionsRebuilt, RecordsReinstated, RecordsWithdrawn
from attestmem.ledger.events.people import MentionReviewed
from attestmem.ledger.events.records import OPINIONS, MemoryCorrected, MemoryReembedded, MemoryWritten
from attestmem.ledger.events.settings import EmbedderSet
from attestmem.ledger.log import Entry
from attestmem.ledger.storage.prepared import Prepared, among
from attestmem.projections.tables import placement
from attestmem.projections.tables.erasures import erasures
from attestmem.projections.tables.record_tables import (
    PROJECTION,
    RecordRow,
    links,
    opinions,
    records,
    reviews,
    segments,
    versions,
)

_STANCES = {kind: stance for stance, kind in OPINIONS.items()}
_COPIED = {"subject", "scope", "slot", "passages", "source_tag", "turn"}
_COPIED |= {"ref_tag", "retry_tag", "key_tag", "thread_tag"}
_INSERT = Prepared(records.insert())
_BY_IDS = Prepared(select(records).where(among(records.c.id, "ids")))
_LINKED = Prepared(
    select(records).join(links, links.c.record == records.c.id).where(among(links.c.target, "targets"))
)
_BY_TAG = {
    name: Prepared(select(records).where(records.c[name] == bindparam("tag")))
    for name in ("id", "ref_tag", "retry_tag", "key_tag")
}


def by_tag(connection: Connection, column: str, tag: str) -> list[RecordRow]:
    """The records with this tag, oldest first, whoever may see them."""
    return sorted(map(RecordRow._make, _BY_TAG[column].tuples(connection, tag=tag)))


def by_id(connection: Connection, record: str) -> RecordRow | None:
    return next(iter(by_tag(connection, "id", record)), None) if record.isalnum() else None


def by_ids(connection: Connection, ids: Sequence[str]) -> dict[str, RecordRow]:
    plausible = [record for record in ids if record.isalnum()]
    rows = map(RecordRow._make, _BY_IDS.tuples(connection, ids=plausible) if plausible else ())
    return {row.id: row for row in rows}


def linked_to(connection: Connection, targets: Iterable[str]) -> list[RecordRow]:
    """The records that mention one of these subjects, or derive directly from one of these records."""
    return list(map(RecordRow._make, _LINKED.tuples(connection, targets=list(targets))))


@PROJECTION.on(MemoryWritten)
def _written(connection: Connection, entry: Entry[MemoryWritten]) -> None:
    event, position = entry.event, entry.position
    row = {"id": event.record, "writer": event.by, "created": position, "created_at": entry.time}
    row |= {"mentions": " ".join(event.mentions), "sources": " ".join(event.derived_from), "replaced_by": ""}
    _INSERT.run(
        connection, **row, **{name: getattr(event, name) for name in _COPIED}, version=1, position=position
    )
    if targets := {*event.mentions, *event.derived_from}:
        connection.execute(links.insert(), [{"record": event.record, "target": target} for target in targets])
    if event.replaces:
        outdated = records.update().where(records.c.id.in_(event.replaces))
        connection.execute(outdated.values(replaced_by=records.c.replaced_by + f" {event.record}"))
    placement.place(connection, entry, position, 1)


def _author(connection: Connection, row: RecordRow) -> str:
    writer: str = connection.execute(
        select(versions.c.writer).where(versions.c.position == row.position)
    ).scalar_one()
    return writer


@PROJECTION.on(MemoryCorrected)
def _corrected(connection: Connection, entry: Entry[MemoryCorrected]) -> None:
    event = entry.event
    (row,) = by_tag(connection, "id", event.record)
    if event.fields != () and (author := _author(connection, row)) != event.by:
        _note(connection, entry, row.version, "overrule", "", author)
    change: dict[str, Any] = {
        "version": event.version,
        "position": entry.position,
        "passages": event.passages,
    }
    if event.turn is not None:
        change["turn"] = event.turn
    if added := [each for each in event.mentions if each not in row.mentions.split()]:
        change["mentions"] = " ".join((*row.mentions.split(), *added))
        connection.execute(links.insert(), [{"record": row.id, "target": each} for each in added])
    connection.execute(records.update().where(records.c.created == row.created).values(change))
    placement.place(connection, entry, row.created, event.version)


@PROJECTION.on(MentionReviewed)
def _reviewed(connection: Connection, entry: Entry[MentionReviewed]) -> None:
    event = entry.event
    (row,) = by_tag(connection, "id", event.record)
    pair, link = {"record": row.id, "subject": event.subject}, {"record": row.id, "target": event.subject}
    connection.execute(reviews.delete().filter_by(**pair))
    connection.execute(reviews.insert(), {**pair, "version": row.version, "confirmed": event.confirmed})
    connection.execute(links.delete().filter_by(**link))
    mentions = [each for each in row.mentions.split() if each != event.subject]
    if event.confirmed:
        mentions.append(event.subject)
        connection.execute(links.insert(), link)
    connection.execute(records.update().filter_by(created=row.created).values(mentions=" ".join(mentions)))


@PROJECTION.on(*OPINIONS.values())
def _opined(connection: Connection, entry: Entry[Any]) -> None:
    event, stance = entry.event, _STANCES[type(entry.event)]
    (row,) = by_tag(connection, "id", event.record)
    contradicts = stance == "challenge" and event.source_tag != row.source_tag
    _note(
        connection,
        entry,
        event.version,
        stance,
        event.source_tag,
        _author(connection, row) if contradicts else None,
    )


def _note(
    connection: Connection, entry: Entry[Any], version: int, stance: str, source_tag: str, against: str | None
) -> None:
    row = {"position": entry.position, "record": entry.event.record, "version": version, "time": entry.time}
    connection.execute(
        opinions.insert(), {**row, "stance": stance, "source_tag": source_tag, "against": against}
    )


@PROJECTION.on(MemoryReembedded)
def _reembedded(connection: Connection, entry: Entry[MemoryReembedded]) -> None:
    version = versions.update().where(versions.c.position == entry.event.written)
    connection.execute(version.values(next_vectors=entry.position, next_embedder=entry.event.embedder))


@PROJECTION.on(EmbedderSet)
def _embedder_set(connection: Connection, entry: Entry[EmbedderSet]) -> None:
    ready = versions.update().where(versions.c.next_embedder == entry.event.embedder)
    connection.execute(ready.values(vectors=versions.c.next_vectors, next_vectors=None, next_embedder=None))
    for partition in placement.all_partitions(connection):
        placement.save(connection, partition.after(entry.hash.hex()))


@PROJECTION.on(RecordsWithdrawn)
def _withdrawn(connection: Connection, entry: Entry[RecordsWithdrawn]) -> None:
    chosen = records.update().where(records.c.id.in_(entry.event.records))
    since = func.coalesce(records.c.withdrawn, entry.position)
    connection.execute(chosen.values(erasure=entry.event.erasure, withdrawn=since))


@PROJECTION.on(RecordsReinstated)
def _reinstated(connection: Connection, entry: Entry[RecordsReinstated]) -> None:
    waiting = select(erasures.c.id).filter_by(state="held")
    chosen = records.update().where(records.c.id.in_(entry.event.records), records.c.erasure.in_(waiting))
    connection.execute(chosen.values(erasure=None, withdrawn=None))


@PROJECTION.on(PartitionsRebuilt)
def _purged(connection: Connection, entry: Entry[PartitionsRebuilt]) -> None:
    erased = records.c.erasure == entry.event.erasure
    theirs = versions.c.created.in_(select(records.c.created).where(erased))
    counts = select(versions.c.partition, versions.c.segment, func.sum(versions.c.passages)).where(theirs)
    lost: dict[int, int] = {}
    for number, segment, points in connection.execute(
        counts.group_by(versions.c.partition, versions.c.segment)
    ).all():
        lost[number] = lost.get(number, 0) + points
        connection.execute(
            segments.update().where(segments.c.id == segment).values(points=segments.c.points - points)
        )
        connection.execute(segments.delete().where(segments.c.id == segment, segments.c.points == 0))
    for number, points in lost.items():
        if old := placement.partition(connection, number):
            placement.save(connection, old.after(entry.event.erasure)._replace(points=old.points - points))
    ids = select(records.c.id).where(erased)
    connection.execute(versions.delete().where(theirs))
    for table in (links, opinions, reviews):
        connection.execute(table.delete().where(table.c.record.in_(ids)))
    connection.execute(records.delete().where(erased))
