"""The points of the index, read from the log. No model is needed: the vectors are in the events."""

from collections.abc import Iterator
from functools import cache, partial
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import bindparam, select

from attestmem.inputs.outline import heading_at
from attestmem.ledger.files.vault import Vault
from attestmem.ledger.storage.prepared import Prepared
from attestmem.projections import content
from attestmem.projections.index import terms
from attestmem.projections.session import Reading
from attestmem.projections.tables.record_tables import versions

PASSAGE_BITS = 10
_PAGE = 128
_VERSIONS = Prepared(
    select(versions.c.position, versions.c.segment, versions.c.vectors)
    .where(versions.c.partition == bindparam("partition"), versions.c.position > bindparam("after"))
    .order_by(versions.c.position)
    .limit(_PAGE)
)


class Point(NamedTuple):
    id: int
    position: int
    segment: int
    dense: NDArray[np.float32]
    sparse: dict[int, float]


def point_ids(position: int, passages: int) -> range:
    return range(position << PASSAGE_BITS, (position << PASSAGE_BITS) + passages)


def locate(point: int) -> tuple[int, int]:
    """The position of the point's version, and the number of its passage."""
    return divmod(point, 1 << PASSAGE_BITS)


class TermHasher:
    """Terms as sparse dimensions. The hash is keyed, so the index alone does not give up its words."""

    def __init__(self, vault: Vault) -> None:
        self._fresh = partial(blake2b, digest_size=4, key=vault.tag("terms"))

    def __call__(self, term: str) -> int:
        return int.from_bytes(self._fresh(term.encode()).digest()) >> 1


def read_points(reading: Reading, partition: int, after: int = -1) -> Iterator[list[Point]]:
    """The partition's points whose keys exist, from versions past position `after`, a batch at a time."""
    dimension_of = cache(TermHasher(reading.vault))
    while True:
        rows = _VERSIONS.rows(reading.connection, partition=partition, after=after)
        written = content.contents(reading, [row.position for row in rows])
        embedded = content.vectors(reading, [row.vectors for row in rows])
        batch = []
        for position, segment, vectors_at in rows:
            record, vectors = written.get(position), embedded.get(vectors_at)
            if record is None or vectors is None:
                continue
            for point, (start, end), dense in zip(
                point_ids(position, len(vectors.spans)), vectors.spans, vectors.rows, strict=True
            ):
                weights = terms.term_weights(
                    "\n".join(
                        filter(None, (heading_at(record.text, start, record.heading), record.text[start:end]))
                    ),
                    subject=record.subject,
                    speaker=record.speaker,
                    key=record.key,
                    occurred_at=record.occurred_at,
                )
                sparse = {dimension_of(term): weight for term, weight in weights.items()}
                batch.append(Point(point, position, segment, dense, sparse))
        if batch:
            yield batch
        if len(rows) < _PAGE:
            return
        after = rows[-1].position
