"""The records that a decision names, with the tags by which one is known again if a restore loses it."""

from sqlalchemy import Boolean, Column, Connection, Table, Text, exists

from attestmem.ledger.events.erasure import PartitionsRebuilt, RecordsWithdrawn
from attestmem.ledger.events.records import RecordsNoted
from attestmem.ledger.log import Entry
from attestmem.ledger.storage.schema import Number
from attestmem.projections.fold import Projection, index_where_set
from attestmem.projections.tables.record_tables import records

PROJECTION = Projection("noted", layout=1)

noted = Table(
    "noted_records",
    PROJECTION.metadata,
    Column("record", Text, primary_key=True),
    # That of its latest note.
    Column("position", Number, nullable=False),
    Column("ref_tag", Text),
    Column("retry_tag", Text),
    # Handles and ids, with spaces between.
    Column("mentions", Text, nullable=False),
    Column("sources", Text, nullable=False),
    Column("erasure", Text),
    Column("quarantined", Boolean, nullable=False),
)
for _column in (noted.c.ref_tag, noted.c.retry_tag, noted.c.erasure):
    index_where_set(_column)

LOST = ~exists().where(records.c.id == noted.c.record)


@PROJECTION.on(RecordsNoted)
def _noted(connection: Connection, entry: Entry[RecordsNoted]) -> None:
    rows = [
        each.model_dump()
        | {"position": entry.position, "mentions": " ".join(each.mentions), "sources": " ".join(each.sources)}
        for each in entry.event.notes
    ]
    connection.execute(noted.delete().where(noted.c.record.in_([row["record"] for row in rows])))
    connection.execute(noted.insert(), rows)


@PROJECTION.on(RecordsWithdrawn)
def _withdrawn(connection: Connection, entry: Entry[RecordsWithdrawn]) -> None:
    """No new note follows once the erasure has taken the subject's key."""
    theirs = noted.update().where(noted.c.record.in_(entry.event.records))
    connection.execute(theirs.values(erasure=entry.event.erasure))


@PROJECTION.on(PartitionsRebuilt)
def _purged(connection: Connection, entry: Entry[PartitionsRebuilt]) -> None:
    connection.execute(noted.delete().filter_by(erasure=entry.event.erasure))
