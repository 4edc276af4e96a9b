"""attestmem beside Mem0. Calls to the two alternate, so that both meet the same load on the machine."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from figures import Figure
from mem0_peer import Mem0
from workload import RandomVectors, fill, median_ms, questions, records, seconds, write_file

from attestmem import Memory
from attestmem.importing import import_file
from attestmem.models.inference import Models

PER_SUBJECT = 500


class TimedModels(Models):
    spent = 0.0

    def _timed(self, call: Callable[[Any], Any], items: Any) -> Any:
        start = time.perf_counter()
        try:
            return call(items)
        finally:
            self.spent += time.perf_counter() - start

    def embed(self, texts: Any) -> Any:
        return self._timed(super().embed, texts)

    def rerank(self, pairs: Any) -> Any:
        return self._timed(super().rerank, pairs)

    def read(self, pairs: Any) -> Any:
        return self._timed(super().read, pairs)


def _recalls(
    memory: Memory, peer: Mem0, models: TimedModels, size: int, bounds: tuple[float, float]
) -> Iterator[Figure]:
    times: dict[str, list[float]] = defaultdict(list)
    asked = questions(size, PER_SUBJECT, 160)
    for start in range(0, len(asked), 20):
        block = asked[start : start + 20]
        times["mem0"] += [seconds(peer.search, query, subject) for query, subject in block]
        times["reranked"] += [seconds(peer.search_and_rerank, query, subject) for query, subject in block]
        times["fast"] += [
            seconds(memory.recall, query, subject=subject, profile="fast") for query, subject in block
        ]
        times["all"] += [seconds(memory.recall, query, profile="fast") for query, _ in block]
        for query, subject in block:
            models.spent = 0.0
            times["careful"].append(seconds(memory.recall, query, subject=subject))
            times["models"].append(models.spent)
    p50, at = {name: median_ms(each) for name, each in times.items()}, f"{size:,} records"
    yield Figure(f"`fast` recall p50, {at}", "ms", p50["fast"], "Mem0", p50["mem0"], at_most=bounds[0])
    yield Figure(f"`fast` recall p50 over all subjects, {at}", "ms", p50["all"], "Mem0 in one", p50["mem0"])
    yield Figure(f"`careful` recall p50, {at}", "ms", p50["careful"], "Mem0", p50["mem0"], at_most=bounds[1])
    yield Figure(
        f"`careful` recall p50, {at}", "ms", p50["careful"], "its models", p50["models"], at_most=1.15
    )
    for profile in ("fast", "careful"):
        yield Figure(f"`{profile}` recall p50, {at}", "ms", p50[profile], "Mem0, re-ranking", p50["reranked"])


def measure(scratch: Path) -> Iterator[Figure]:
    models = TimedModels()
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
        yield from _recalls(memory, peer, models, 1_000, (1.5, 5))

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
        yield from _recalls(memory, peer, models, 10_000, (0.25, 1))
    peer.close()
