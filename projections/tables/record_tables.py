"""The tables of the records projection. They hold handles and tags; content stays sealed in the log."""

from typing import NamedTuple

from sqlalchemy import Boolean, Column, Index, Integer, Table, Text

from attestmem.ledger.storage.schema import Number
from attestmem.projections.fold import Projection, index_where_set

PROJECTION = Projection("records", layout=4)


class RecordRow(NamedTuple):
    created: int
    """The position of the first version; `position` is that of the current one."""
    id: str
    subject: str
    scope: str
    slot: int
    writer: str
    created_at: int
    version: int
    position: int
    passages: int
    source_tag: str
    turn: int
    ref_tag: str | None
    retry_tag: str | None
    key_tag: str | None
    thread_tag: str | None
    erasure: str | None
    withdrawn: int | None
    mentions: str
    """The handles of the subjects that it mentions, with spaces between, as `links` has them."""
    sources: str
    """Likewise, the ids of the records that it derives from."""
    replaced_by: str = ""
    """Likewise, those of the records that say they replace it, oldest first, whoever may see them."""


records = Table(
    "records",
    PROJECTION.metadata,
    Column("created", Number, primary_key=True, autoincrement=False),
    Column("id", Text, nullable=False, unique=True),
    Column("subject", Text, nullable=False),
    Column("scope", Text, nullable=False),
    Column("slot", Number, nullable=False),
    Column("writer", Text, nullable=False),
    Column("created_at", Number, nullable=False, index=True),
    Column("version", Integer, nullable=False),
    Column("position", Number, nullable=False),
    Column("passages", Integer, nullable=False),
    Column("source_tag", Text, nullable=False),
    Column("turn", Number, nullable=False),
    Column("ref_tag", Text),
    Column("retry_tag", Text),
    Column("key_tag", Text),
    Column("thread_tag", Text),
    Column("erasure", Text),
    Column("withdrawn", Number),
    Column("mentions", Text, nullable=False),
    Column("sources", Text, nullable=False),
    Column("replaced_by", Text, nullable=False),
    Index("records_by_subject", "subject", "created"),
    Index("records_by_writer", "writer", "created"),
    Index("records_by_scope", "scope", "created_at"),
)
for _column in (records.c.ref_tag, records.c.retry_tag, records.c.key_tag, records.c.erasure):
    index_where_set(_column)
index_where_set(records.c.thread_tag, records.c.turn, records.c.created)

versions = Table(
    "versions",
    PROJECTION.metadata,
    Column("position", Number, primary_key=True, autoincrement=False),
    Column("created", Number, nullable=False, index=True),
    Column("version", Integer, nullable=False),
    Column("writer", Text, nullable=False),
    Column("time", Number, nullable=False),
    Column("passages", Integer, nullable=False),
    Column("segment", Number, nullable=False),
    Column("partition", Number, nullable=False),
    # The event that holds its vectors, and the one that will once a change of embedder is complete.
    Column("vectors", Number, nullable=False),
    Column("next_vectors", Number),
    Column("next_embedder", Text),
    # What this version itself states: its time, if any, whom it mentions, and the fields that it corrects.
    Column("turn", Number),
    Column("mentions", Text, nullable=False),
    Column("fields", Text),
    Index("versions_by_partition", "partition", "position"),
)

links = Table(
    "links",
    PROJECTION.metadata,
    Column("record", Text, primary_key=True),
    # A subject's handle for a mention, or the id of a record that this one derives from.
    Column("target", Text, primary_key=True, index=True),
)

# What an officer decided about a record that seemed to name a subject. `version` is the one that was read.
reviews = Table(
    "reviews",
    PROJECTION.metadata,
    Column("record", Text, primary_key=True),
    Column("subject", Text, primary_key=True, index=True),
    Column("version", Integer, nullable=False),
    Column("confirmed", Boolean, nullable=False),
)

opinions = Table(
    "opinions",
    PROJECTION.metadata,
    Column("position", Number, primary_key=True, autoincrement=False),
    Column("record", Text, nullable=False, index=True),
    Column("version", Integer, nullable=False),
    Column("time", Number, nullable=False),
    Column("stance", Text, nullable=False),
    Column("source_tag", Text, nullable=False),
    # The writer whom this contradicts, if it does.
    Column("against", Text),
)
index_where_set(opinions.c.against)

segments = Table(
    "segments",
    PROJECTION.metadata,
    Column("id", Number, primary_key=True, autoincrement=False),
    Column("subject", Text, nullable=False, index=True),
    Column("scope", Text, nullable=False),
    Column("partition", Number, nullable=False, index=True),
    Column("points", Integer, nullable=False),
)

partitions = Table(
    "partitions",
    PROJECTION.metadata,
    Column("id", Number, primary_key=True, autoincrement=False),
    # It changes whenever points leave the partition, which makes every copy built before it stale.
    Column("generation", Text, nullable=False),
    Column("points", Integer, nullable=False),
    Column("latest", Number, nullable=False),
)
