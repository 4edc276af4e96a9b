"""Comparing an index with the log, by asking it questions whose answers follow from the log."""

from contextlib import suppress

import numpy as np

from attestmem.projections.index.points import read_points
from attestmem.projections.index.protocol import Index, Moved, require_current
from attestmem.projections.index.slices import Slice
from attestmem.projections.session import Reading
from attestmem.projections.tables import placement
from attestmem.projections.tables.placement import Partition

_TERMS = 16


def _agrees(index: Index, reading: Reading, partition: Partition) -> bool:
    """It checks every point's presence, segment and vector, and a sample of the terms."""
    batches = read_points(reading, partition.id)
    points = [point for batch in batches for point in batch if point.position <= partition.latest]
    if not points:
        return True
    chance = np.random.default_rng()
    vector = chance.standard_normal(len(points[0].dense), np.float32)
    every = sorted({term for point in points for term in point.sparse})
    terms = chance.permutation(every)[:_TERMS].tolist()
    whole = Slice(
        partition, {point.segment for point in points}, set(), partition.latest + 1, keep_open=False
    )
    scores = dict(index.nearest(reading, whole, vector, partition.points))
    postings = index.postings(reading, whole, terms) if terms else []
    require_current(reading, partition)
    return all(
        abs(scores.get(point.id, np.inf) - float(point.dense @ vector)) < 0.01
        and all(
            (point.id in found) == (term in point.sparse) for term, found in zip(terms, postings, strict=True)
        )
        for point in points
    )


def mend(index: Index, reading: Reading) -> tuple[int, int]:
    """Gives the numbers of partitions that were compared, and that differed. If any did, all go."""
    agreed = []
    for partition in placement.all_partitions(reading.connection):
        with suppress(Moved):
            agreed += [_agrees(index, reading, partition)] if partition.points else []
    if not all(agreed):
        index.clear()
    return len(agreed), agreed.count(False)
