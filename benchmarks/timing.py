"""Whether response time tells a forbidden, an erased and an unknown subject apart.

`uv run python benchmarks/timing.py`. An AUC of 0.5 means that it does not.
"""

import random
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import combinations, product
from pathlib import Path

import numpy as np
from workload import RandomVectors, fill, median_ms, questions, records, seconds

from attestmem import ALL, Memory, NotFound
from attestmem.models.inference import Relevance

ROUNDS, NAMES = 2_000, 20
KINDS = ("forbidden", "erased", "unknown")


class _NoJudge(RandomVectors):
    """The judge sees only visible records, and its time would hide a difference in the search's."""

    def rerank(self, pairs: Sequence[tuple[str, str]]) -> list[Relevance]:
        return [Relevance(-5.0)] * len(pairs)


def auc(one: list[float], other: list[float]) -> float:
    """The chance that a time of the first kind is the longer."""
    return float(np.searchsorted(np.sort(other), one).mean() / len(other))


def _name(kind: str, number: int) -> str:
    return f"p{KINDS.index(kind)}-{number:04}"


def _prepare(memory: Memory, hidden: int) -> dict[str, list[str]]:
    """Gives record ids by kind. With no hidden record, a forbidden subject is known by another's grant."""
    fill(memory, ({**row, "scope": "open"} for row in records(200, 200)))
    for kind, count in (("forbidden", hidden), ("erased", 5 * NAMES)):
        fill(
            memory, ({**row, "subject": _name(kind, at % NAMES)} for at, row in enumerate(records(count, 1)))
        )
    ids = {kind: [record.id for record in memory.records(_name(kind, 0))][:5] for kind in KINDS}
    for number in range(NAMES):
        memory.grant("other", subject=_name("forbidden", number))
        memory.erase(subject=_name("erased", number))
    memory.grant("one subject", subject="s0")
    memory.grant("one scope", subject=ALL, scope="open")
    return {kind: found or [f"{number:032x}" for number in range(5)] for kind, found in ids.items()}


def _race(label: str, call: Callable[[str, int], object]) -> None:
    times: dict[str, list[float]] = {kind: [] for kind in KINDS}
    chance = random.Random(5)
    for turn in range(ROUNDS):
        for kind in chance.sample(KINDS, len(KINDS)):
            times[kind].append(seconds(call, kind, turn))
    areas = " | ".join(f"{auc(times[one], times[other]):.3f}" for one, other in combinations(KINDS, 2))
    print(f"| {label} | {median_ms(times['unknown']):.2f} | {areas} |", flush=True)


def _measure(memory: Memory, hidden: int) -> None:
    ids, asked = _prepare(memory, hidden), [query for query, _ in questions(200, 200, 50)]
    for grant in ("one subject", "one scope"):
        caller = memory.acting_as(grant)

        def recall(kind: str, turn: int, caller: Memory = caller) -> None:
            caller.recall(asked[turn % len(asked)], subject=_name(kind, turn % NAMES))

        _race(f"{hidden:,} | `recall`, granted {grant}", recall)

    def get(kind: str, turn: int) -> None:
        with suppress(NotFound):
            caller.get(ids[kind][turn % 5])

    _race(f"{hidden:,} | `get`", get)
    _race(f"{hidden:,} | `records`", lambda kind, turn: caller.records(_name(kind, turn % NAMES)))

    # Each subject now gets the same ten records that the caller may see, beside what it had.
    for number, kind in product(range(NAMES), KINDS):
        shown = records(10, 1, start=hidden + 5 * NAMES)
        fill(memory, ({**row, "subject": _name(kind, number), "scope": "open"} for row in shown))
    _race(f"{hidden:,} | `recall` of a subject that is seen in part", recall)


def main() -> None:
    pairs = " | ".join(f"{one}, {other}" for one, other in combinations(KINDS, 2))
    print(f"| Hidden records | Call | p50, ms | {pairs} |\n|---|---|---|---|---|---|")
    for hidden in (0, 5_000):
        with (
            tempfile.TemporaryDirectory() as scratch,
            Memory.open(Path(scratch), models=_NoJudge(), profile="fast") as memory,
        ):
            _measure(memory, hidden)


if __name__ == "__main__":
    main()
