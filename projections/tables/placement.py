"""Which partition of the index holds which passages.

A segment is up to `FILL` points of one subject in one scope, and is the unit of access in the index. New
subjects go to the newest partition until it has `FILL` points, which leaves the subjects there room to
grow. One that passes `LIMIT` is split in two by subject. So a subject lies in few partitions, and erasing
it costs the same in a store of any size.
"""

from hashlib import sha256
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, select

from attestmem.ledger.log import Entry
from attestmem.ledger.storage.database import chunks
from attestmem.ledger.storage.prepared import Prepared
from attestmem.projections.fold import new_epoch
from attestmem.projections.tables.record_tables import partitions, segments, versions

FILL = 2_500
LIMIT = 5_000


class Partition(NamedTuple):
    id: int
    generation: str
    points: int
    latest: int

    def after(self, cause: str) -> "Partition":
        return self._replace(generation=sha256(f"{self.generation} {cause}".encode()).hexdigest()[:16])


_SEGMENTS = Prepared(
    select(segments, partitions.c.points.label("filled"))
    .join(partitions, partitions.c.id == segments.c.partition)
    .where(segments.c.subject == bindparam("subject"))
    .order_by(segments.c.id.desc())
)
_NEWEST = Prepared(select(partitions).order_by(partitions.c.id.desc()).limit(1))
_GROW_SEGMENT = Prepared(
    segments.update()
    .where(segments.c.id == bindparam("segment"))
    .values(points=segments.c.points + bindparam("n"))
)
_GROW_PARTITION = Prepared(
    partitions.update()
    .where(partitions.c.id == bindparam("partition"))
    .values(points=partitions.c.points + bindparam("n"), latest=bindparam("position"))
)
_ONE = Prepared(select(partitions).where(partitions.c.id == bindparam("id")))
_INSERT_VERSION = Prepared(versions.insert())


def all_partitions(connection: Connection) -> list[Partition]:
    return [Partition._make(row) for row in connection.execute(select(partitions).order_by(partitions.c.id))]


def partition(connection: Connection, number: int) -> Partition | None:
    row = _ONE.first(connection, id=number)
    return None if row is None else Partition._make(row)


def save(connection: Connection, changed: Partition) -> None:
    connection.execute(partitions.update().where(partitions.c.id == changed.id).values(changed._asdict()))


def _new_partition(connection: Connection, entry: Entry[Any], points: int = 0) -> int:
    newest = _NEWEST.first(connection)
    fresh = Partition(newest.id + 1 if newest else 0, entry.hash.hex()[:16], points, entry.position)
    connection.execute(partitions.insert(), fresh._asdict())
    return fresh.id


def place(connection: Connection, entry: Entry[Any], created: int, version: int) -> None:
    """Give the version that `entry` writes its row, in a segment and a partition."""
    event, position = entry.event, entry.position
    own = _SEGMENTS.rows(connection, subject=event.subject)
    segment = next((row for row in own if row.scope == event.scope and row.points < FILL), None)
    if segment is not None:
        segment_id, number, filled = segment.id, segment.partition, segment.filled
        _GROW_SEGMENT.run(connection, segment=segment_id, n=event.passages)
    else:
        if own and own[0].points < FILL:
            number, filled = own[0].partition, own[0].filled
        elif (newest := _NEWEST.first(connection)) and newest.points < FILL:
            number, filled = newest.id, newest.points
        else:
            number, filled = _new_partition(connection, entry), 0
        segment_id = position
        home = {"id": segment_id, "subject": event.subject, "scope": event.scope, "partition": number}
        connection.execute(segments.insert(), {**home, "points": event.passages})
    _GROW_PARTITION.run(connection, partition=number, n=event.passages, position=position)
    row = {
        "position": position,
        "created": created,
        "version": version,
        "writer": event.by,
        "time": entry.time,
    }
    where = {"passages": event.passages, "segment": segment_id, "partition": number, "vectors": position}
    fields = getattr(event, "fields", None)
    stated = {"turn": event.turn, "mentions": " ".join(event.mentions)}
    _INSERT_VERSION.run(
        connection, **row, **where, **stated, fields=None if fields is None else " ".join(fields)
    )
    if filled + event.passages > LIMIT:
        _split(connection, entry, number)


def _split(connection: Connection, entry: Entry[Any], number: int) -> None:
    old = Partition._make(_ONE.first(connection, id=number))
    members = (
        select(segments).where(segments.c.partition == number).order_by(segments.c.subject, segments.c.id)
    )
    moved: list[int] = []
    points, subject = 0, None
    for segment in connection.execute(members).all()[:-1]:
        if points * 2 >= old.points and (segment.subject != subject or points * 4 >= old.points * 3):
            break
        moved.append(segment.id)
        points, subject = points + segment.points, segment.subject
    if not moved:
        return
    target = _new_partition(connection, entry, points)
    for chunk in chunks(moved):
        connection.execute(segments.update().where(segments.c.id.in_(chunk)).values(partition=target))
        theirs = versions.update().where(versions.c.partition == number, versions.c.segment.in_(chunk))
        connection.execute(theirs.values(partition=target))
    save(connection, old.after(entry.hash.hex())._replace(points=old.points - points))
    new_epoch(connection, entry)
