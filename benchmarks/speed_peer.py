"""attestmem beside Mem0. Calls to the two alternate, so that both meet the same load on the machine."""

from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path

from figures import Figure
from mem0_peer import Mem0
from workload import RandomVectors, fill, median_ms, questions, records, seconds, write_file

from attestmem import Memory
from attestmem.importing import import_file
from attestmem.models.inference import Models

PER_SUBJECT = 500


def _recalls(memory: Memory, peer: Mem0, size: int, at_most: float) -> Iterator[Figure]:
    calls: dict[str, Callable[[str, str], object]] = {
        "Mem0": peer.search,
        "Mem0, re-ranking": peer.search_and_rerank,
        "fast": lambda query, subject: memory.recall(query, subject=subject, profile="fast"),
        "careful": lambda query, subject: memory.recall(query, subject=subject),
    }
    times: dict[str, list[float]] = {name: [] for name in calls}
    asked = questions(size, PER_SUBJECT, 80)
    for start in range(0, len(asked), 10):
        for name, call in calls.items():
            times[name] += [seconds(call, *each) for each in asked[start : start + 10]]
    p50 = {name: median_ms(each) for name, each in times.items()}
    for profile, against in product(("fast", "careful"), ("Mem0", "Mem0, re-ranking")):
        bound = at_most if (profile, against) == ("fast", "Mem0") else None
        what = f"`{profile}` recall p50, {size:,} records"
        yield Figure(what, "ms", p50[profile], against, p50[against], at_most=bound)


def measure(scratch: Path) -> Iterator[Figure]:
    models = Models()
    models.load()
    peer, rows = Mem0(scratch / "mem0", models), list(records(1_000, PER_SUBJECT))
    with Memory.open(scratch / "ours", models=models) as memory:
        ours = theirs = 0.0
        for start in range(0, len(rows), 100):
            theirs += sum(seconds(peer.add, row) for row in rows[start : start + 100])
            ours += sum(seconds(memory.remember, **row) for row in rows[start : start + 100])
            ours += seconds(memory._store.indexer.wait)
        peer_rate = len(rows) / theirs
        yield Figure("`remember`, one at a time", "a second", len(rows) / ours, "Mem0", peer_rate, at_least=1)
        yield from _recalls(memory, peer, 1_000, 1.5)

        rows = list(records(3_000, PER_SUBJECT, start=1_000))
        texts, file = [row["text"] for row in rows], write_file(scratch / "rows.jsonl", rows)
        alone = seconds(models.embed, texts[::2])
        rate = len(rows) / seconds(import_file, memory, file)
        alone += seconds(models.embed, texts[1::2])
        yield Figure("Import", "a second", rate, "Mem0", peer_rate, at_least=3)
        yield Figure("Import", "a second", rate, "the embedder", len(rows) / alone, at_least=0.7)

        fill(memory, records(6_000, PER_SUBJECT, start=4_000))
        peer.embedder.models = RandomVectors()
        for row in records(9_000, PER_SUBJECT, start=1_000):
            peer.add(row)
        peer.embedder.models = models
        yield from _recalls(memory, peer, 10_000, 0.25)
    peer.close()
