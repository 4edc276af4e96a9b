"""Moving a store to another embedder. It can be stopped and run again; old vectors serve until the end."""

from collections.abc import Callable

from sqlalchemy import func, or_, select

from attestmem.ledger.events.records import MemoryReembedded
from attestmem.ledger.events.settings import EmbedderSet
from attestmem.ledger.log import Part
from attestmem.models.embedding import embed
from attestmem.models.inference import Models
from attestmem.projections import content, settings
from attestmem.projections.store import Store
from attestmem.projections.tables.record_tables import records, versions

_BATCH = 128


def reembed(store: Store, models: Models, by: str, progress: Callable[[int, int], None]) -> int:
    """Give the number of versions that were embedded anew."""
    embedder, after, done = models.embedder_id, -1, 0
    waiting = or_(versions.c.next_embedder.is_(None), versions.c.next_embedder != embedder)
    with store.reading() as reading:
        stored = settings.embedder(reading)
        total = reading.connection.scalar(select(func.count()).select_from(versions).where(waiting)) or 0
    if stored is None or stored.embedder == embedder:
        return 0
    batches = (
        select(versions.c.position, versions.c.vectors, records.c.id, records.c.slot)
        .join(records, records.c.created == versions.c.created)
        .order_by(versions.c.position)
        .limit(_BATCH)
    )
    while True:
        with store.writing() as writing:
            rows = writing.connection.execute(batches.where(waiting, versions.c.position > after)).all()
            if not rows:
                writing.append(EmbedderSet(by=by, version=stored.version + 1, embedder=embedder))
                return done
            written = content.contents(writing, [row.position for row in rows])
            old = content.vectors(writing, [row.vectors for row in rows])
        live = [row for row in rows if row.position in written and row.vectors in old]
        spans = [old[row.vectors].spans for row in live]
        embedded = embed(models, [written[row.position] for row in live], spans)
        with store.writing() as writing:
            # A record whose bodies an erasure has dropped meanwhile gets no new one.
            remaining = content.contents(writing, [row.position for row in live])
            for row, vectors in zip(live, embedded, strict=True):
                if row.position in remaining:
                    event = MemoryReembedded(record=row.id, written=row.position, embedder=embedder)
                    writing.append(event, vectors=Part(row.slot, vectors.encode()))
                    done += 1
        after = rows[-1].position
        progress(done, max(done, total))
