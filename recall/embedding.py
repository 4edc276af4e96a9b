"""Turning records into vectors, and putting new ones into the index."""

import logging
from collections.abc import Iterable, Sequence

from sqlalchemy import select

from attestmem.ledger.errors import AttestmemError
from attestmem.ledger.events.settings import EmbedderSet
from attestmem.ledger.prepared import Prepared, among
from attestmem.projections import settings
from attestmem.projections.content import Content, Vectors
from attestmem.projections.index import Moved
from attestmem.projections.placement import Partition
from attestmem.projections.session import Writing
from attestmem.projections.store import Store
from attestmem.projections.tables import partitions, versions
from attestmem.recall.models import Models
from attestmem.recall.passages import embedding_text, split
from attestmem.recall.profiles import require_same_embedder

logger = logging.getLogger(__name__)

Spans = Sequence[Sequence[int]]

_HOMES = Prepared(
    select(partitions).where(
        partitions.c.id.in_(select(versions.c.partition).where(among(versions.c.position, "positions")))
    )
)


def embed(models: Models, records: Sequence[Content], spans: Sequence[Spans] | None = None) -> list[Vectors]:
    spans = spans or [split(record.text) for record in records]
    rows = models.embed(
        [
            embedding_text(record.text[start:end], speaker=record.speaker, key=record.key)
            for record, own in zip(records, spans, strict=True)
            for start, end in own
        ]
    )
    embedded, done = [], 0
    for own in spans:
        embedded.append(Vectors(models.embedder_id, own, rows[done : done + len(own)]))
        done += len(own)
    return embedded


def claim_embedder(writing: Writing, models: Models, by: str) -> None:
    """The first write fixes the store's embedder, and every later one must use it."""
    if settings.embedder(writing) is None:
        writing.append(EmbedderSet(by=by, version=1, embedder=models.embedder_id))
    require_same_embedder(writing, models)


def index_soon(store: Store, positions: Iterable[int]) -> None:
    """The writes are durable, and a search catches up by itself, so a failure here loses nothing."""
    try:
        with store.reading() as reading:
            for row in _HOMES.tuples(reading.connection, positions=list(positions)):
                store.index.refresh(reading, Partition._make(row))
    except Moved:
        pass
    except AttestmemError as error:
        logger.warning("The index is behind, and will catch up when it is searched: %s", error)
