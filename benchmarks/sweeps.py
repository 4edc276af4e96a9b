"""What a sweep with nothing due costs as a store grows.

`uv run python benchmarks/sweeps.py [SUBJECTS]`. Times are CPU time, and the two stores take turns.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path

from figures import HEADER, Figure
from workload import RandomVectors

from attestmem import Memory

ROUNDS = 30
POLICY = {
    "content": {"max_age": "5 years"},
    "scopes": {
        "chart": {"keep": [{"for": "10 years", "from": "last_record"}], "round": "year_end", "review": True},
        "account": {"keep": [{"for": "6 years", "from": "event:closed"}]},
    },
}
SCOPES = ("chart", "account", "notes", None)


def fill(memory: Memory, subjects: int) -> None:
    """Each has one record, or only registered names. Half of the accounts are closed."""
    memory.retention.set_policy(POLICY)
    for first in range(0, subjects, 1_000):
        numbers = range(first, min(first + 1_000, subjects))
        memory.remember_many(
            {"text": f"Note {n}", "subject": f"S-{n}", "scope": scope}
            for n in numbers
            if (scope := SCOPES[n % 4])
        )
        memory.people.register_many(
            [{"subject": f"S-{n}", "names": [f"Name {n}"]} for n in numbers if n % 4 == 3]
        )
        today = datetime.now(UTC).date()
        memory.retention.mark_many(
            [{"subject": f"S-{n}", "event": "closed", "on": today} for n in numbers if n % 8 == 1]
        )


def cpu_ms(call: Callable[[], object]) -> float:
    start = time.thread_time()
    call()
    return 1000 * (time.thread_time() - start)


def main(many: int) -> int:
    sizes, ahead = (many // 10, many), timedelta()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as opened:
        stores = []
        for size in sizes:
            store = Memory.open(
                Path(folder) / str(size), models=RandomVectors(), clock=lambda: datetime.now(UTC) + ahead
            )
            stores.append(opened.enter_context(store))
            fill(store, size)
        # By then every name is older than a tombstone, so its age alone no longer rules it out.
        ahead = timedelta(days=380)
        figures = []
        for what, call in (
            ("A sweep", lambda m: m.retention.sweep()),
            ("`due`", lambda m: m.retention.due()),
        ):
            rounds = [[cpu_ms(lambda: call(store)) for store in stores] for _ in range(ROUNDS)]  # noqa: B023
            few, most = map(statistics.median, zip(*rounds, strict=True))
            figures.append(
                Figure(f"{what} with nothing due", "ms", most, f"{sizes[0]:,} subjects", few, at_most=1.25)
            )
            print(f"{what}, first of all: {rounds[0][0]:.1f} and {rounds[0][1]:.1f} ms")
        assert len(stores[0].retention.awaiting()) == len(range(5, sizes[0], 8))
        assert not any(store.retention.due() or store.retention.erasures() for store in stores)
    print(f"\n{many:,} subjects\n", HEADER, *(each.row() for each in figures), sep="\n")
    return 0 if all(each.met for each in figures) else 1


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 100_000))
