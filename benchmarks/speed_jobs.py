"""One job on one store, under this release's Python or an earlier one's. It prints its result as JSON."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

from workload import RandomVectors, fill, median_ms, questions, records, seconds

from attestmem import Memory


def _wall_and_cpu(call: Callable[..., object], *arguments: object, **options: object) -> tuple[float, float]:
    before = time.process_time()
    return seconds(call, *arguments, **options), time.process_time() - before


def filled(folder: Path, size: int, per_subject: int) -> str:
    """Gives an owner's token."""
    with Memory.open(folder, models=RandomVectors()) as memory:
        fill(memory, records(size, per_subject))
        return memory.tokens.create("owner").token


def recall_of_all(folder: Path, size: int, per_subject: int) -> list[float]:
    """In a smaller store, the same share of the partitions may stay open as at a million records."""
    with Memory.open(folder) as memory:
        share = max(1, round(memory._runtime.config.open_partitions * size / 1_000_000))
    with Memory.open(folder, open_partitions=share) as memory:
        times = [
            _wall_and_cpu(memory.recall, query, profile="fast")
            for query, _ in questions(size, per_subject, 6)
        ]
    return [median_ms(each) for each in zip(*times[1:], strict=True)]


def erasure(folder: Path) -> tuple[float, float]:
    with Memory.open(folder, models=RandomVectors()) as memory:
        return _wall_and_cpu(memory.erase, subject="s0")


if __name__ == "__main__":
    job = {each.__name__: each for each in (filled, recall_of_all, erasure)}[sys.argv[1]]
    print(json.dumps(job(Path(sys.argv[2]), *map(json.loads, sys.argv[3:]))))
