"""The most that one chain takes: small events, with no model and no index."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from figures import Figure
from workload import seconds

from attestmem import Memory
from attestmem.ledger.events.reads import AuditRead


def measure(scratch: Path) -> Iterator[Figure]:
    with Memory.open(scratch / "chain") as memory:

        def append(commits: int, each: int) -> None:
            for _ in range(commits):
                with memory._store.writing() as writing:
                    for _ in range(each):
                        writing.append(AuditRead(by="owner", operation="benchmark"))

        yield Figure("Events, one to a commit", "a second", 3_000 / seconds(append, 3_000, 1))
        with ThreadPoolExecutor(32) as pool:
            shared = seconds(lambda: list(pool.map(append, [200] * 32, [1] * 32)))
        yield Figure("Events, 32 threads sharing commits", "a second", 6_400 / shared)
        yield Figure("Events, 500 to a commit", "a second", 20_000 / seconds(append, 40, 500))
