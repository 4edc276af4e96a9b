"""The records nearest in meaning to a text. Nothing is judged, so none of them is an answer.

Each visible record is compared, from its own sealed vectors, so no hidden record can shape the result.
"""

import heapq

import numpy as np
from numpy.typing import NDArray

from attestmem.access.lineage import Lineage, Record
from attestmem.access.sight import Sight, acting, sight_of
from attestmem.ledger.frozen import Frozen
from attestmem.ledger.storage.database import chunks
from attestmem.models.embedding import require_same_embedder
from attestmem.models.inference import Models
from attestmem.models.passages import split
from attestmem.projections import content
from attestmem.projections.session import Reading
from attestmem.projections.store import Store
from attestmem.projections.tables import names
from attestmem.records.read import visible_rows
from attestmem.records.receipts import Request, log_read

# Of a longer text, this many passages from each end are compared.
_END_PASSAGES = 32


class Related(Frozen):
    """`similarity` is the cosine of the nearest two passages. It is no probability."""

    record: Record
    similarity: float


def related(
    store: Store,
    models: Models,
    principal: str,
    text: str,
    subject: str | None,
    source: str | None,
    limit: int,
) -> list[Related]:
    spans = split(text)
    del spans[_END_PASSAGES:-_END_PASSAGES]
    asked = models.embed([text[start:end] for start, end in spans])
    with store.reading() as reading:
        require_same_embedder(reading, models)
        nearest = _nearest(reading, sight_of(reading, principal), asked, subject, source, limit)
    with store.writing() as writing:
        # Access is judged again under the append lock, since it may have changed during the search.
        sight = acting(writing, principal)
        lineage = Lineage(writing, sight)
        rows = lineage.rows(list(nearest))
        found = lineage.records([rows[each] for each in nearest if each in rows])
        known = None if subject is None else names.find(writing, "subject", subject)
        about = known.handle if known else None
        log_read(writing, sight, "related", found, subject=about, request=Request(subject=subject))
    return [Related(record=record, similarity=nearest[record.id]) for record in found]


def _nearest(
    reading: Reading,
    sight: Sight,
    asked: NDArray[np.float32],
    subject: str | None,
    source: str | None,
    limit: int,
) -> dict[str, float]:
    """By id, best first. Of two that are as near, the older comes first."""
    handle = None if subject is None else names.handle(reading, "subject", subject)
    scored: list[tuple[float, str]] = []
    for visible in chunks(list(visible_rows(reading, sight, handle))):
        lineage = Lineage(reading, sight)
        rows = [row for row in visible if not lineage.successor(row)]
        latest = {row.id: history[-1] for row, history in zip(rows, lineage.versions(rows), strict=True)}
        written = lineage.contents([version.position for version in latest.values()])
        vectors = content.vectors(reading, [version.vectors for version in latest.values()])
        for record, version in latest.items():
            sealed, own = written.get(version.position), vectors.get(version.vectors)
            if sealed and own and source in (None, sealed.source):
                scored.append((round(float((own.rows @ asked.T).max()), 4), record))
    return {record: score for score, record in heapq.nlargest(limit, scored, key=lambda each: each[0])}
