"""What each kind of work costs in a store, beside one of a tenth its size.

    uv run python benchmarks/speed_growth.py FOLDER [--records 1000000] [--part NAME]

The stores are kept in FOLDER, and filling goes on where it was stopped. With ATTESTMEM_DATABASE_URL each has
a schema of its own, which must exist: `records_N`. Every other setting applies too, such as the index's.
"""

import argparse
import multiprocessing
import os
import re
import shutil
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from figures import HEADER, Figure
from people import customer
from speed_load import serving
from workload import RandomVectors, fill, median_ms, questions, records, seconds

from attestmem import Memory, Models

PER_SUBJECT, _STEP = 10, 10_000
POLICY = {"content": {"max_age": "10 years"}}


class Sized:
    def __init__(self, folder: Path, size: int) -> None:
        self.size, self.folder = size, folder / f"records_{size}"
        self.settings = (
            {"database_schema": self.folder.name} if "ATTESTMEM_DATABASE_URL" in os.environ else {}
        )

    def open(self, models: Models | None = None) -> Memory:
        return Memory.open(self.folder, models=models or RandomVectors(), **self.settings)

    def fill(self) -> None:
        """Each subject has a name, an address, a phone number and an IBAN."""
        progress = self.folder.with_suffix(".filled")
        if (done := int(progress.read_text()) if progress.exists() else 0) >= self.size:
            return
        with self.open() as memory:
            if not done:
                memory.retention.set_policy(POLICY)
            for start in range(done, self.size, step := min(_STEP, self.size)):
                fill(memory, records(step, PER_SUBJECT, start))
                numbers = range(start // PER_SUBJECT, (start + step) // PER_SUBJECT)
                memory.people.register_many([customer(each) | {"subject": f"s{each}"} for each in numbers])
                progress.write_text(str(start + step))


def _megabytes(field: str, process: object = "self") -> float:
    """Unlike `ru_maxrss`, the peak here does not start from the parent's."""
    return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[0]) / 1024


def _apart(job: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


def _compared(what: str, unit: str, values: list[float], small: Sized, most: float) -> Figure:
    return Figure(what, unit, values[1], f"{small.size:,} records", values[0], at_most=most)


def _start(store: Sized) -> tuple[float, float]:
    opened: list[Memory] = []
    opening = seconds(lambda: opened.append(store.open()))
    with opened[0] as memory:
        found, name = [], customer(7)["names"][0]
        finding = seconds(lambda: found.extend(memory.people.find(name)))
    assert name in found[0].names
    return opening, finding


def starts(stores: list[Sized]) -> Iterator[Figure]:
    """Each in a fresh process, whose imports are not counted."""
    rounds = [[_apart(_start, store) for store in stores] for _ in range(5)]
    for at, what in enumerate(("Opening", "A process's first `people.find`")):
        times = [median_ms(each[at] for each in own) for own in zip(*rounds, strict=True)]
        yield _compared(what, "ms", times, stores[0], 2)


def calls(stores: list[Sized]) -> Iterator[Figure]:
    """The stores take turns. The subjects are spread over all of it."""
    models, times = Models(), defaultdict(lambda: [[], []])
    models.load("fast")
    with ExitStack() as running:
        opened = [running.enter_context(store.open(models)) for store in stores]
        asked = [questions(store.size, PER_SUBJECT, 100) for store in stores]

        def take(what: str, rounds: int, call: Callable[[Memory, str, str], object]) -> None:
            for turn in range(rounds):
                for at, memory in enumerate(opened):
                    times[what][at].append(seconds(call, memory, *asked[at][turn]))

        def recall(memory: Memory, query: str, subject: str | None) -> None:
            assert memory.recall(query, subject=subject, profile="fast").outcome != "unavailable"

        take("The first recall over all subjects", 1, lambda memory, query, _: recall(memory, query, None))
        take("A `fast` recall over all subjects", 9, lambda memory, query, _: recall(memory, query, None))
        take("A `fast` recall within a subject", 100, recall)
        take("A write", 100, lambda memory, text, subject: memory.remember(text, subject=subject))
        take("An idle sweep", 15, lambda memory, *_: memory.retention.sweep())
        take("Erasing a subject", 9, lambda memory, _, subject: memory.erase(subject=subject))
    for what, both in times.items():
        yield _compared(what, "ms", list(map(median_ms, both)), stores[0], 11 if "over all" in what else 1.2)


def _package(memory: Memory, _: Path) -> None:
    memory.privacy.package(memory.privacy.receive("access", subject="s7").id)


_JOBS: dict[str, Callable[[Memory, Path], object]] = {
    "verify": lambda memory, _: memory.verify(),
    "report": lambda memory, out: memory.audit.report(out),
    "backup": lambda memory, out: memory.maintenance.backup(out),
    "rebuild": lambda memory, _: memory.rebuild(),
    "package": _package,
}


def _job(name: str, store: Sized) -> tuple[float, float]:
    with store.open() as memory:
        spent = seconds(_JOBS[name], memory, out := store.folder.with_suffix(f".{name}"))
    shutil.rmtree(out, ignore_errors=True)
    return spent, _megabytes("VmHWM")


def job(name: str) -> Callable[[list[Sized]], Iterator[Figure]]:
    def measure(stores: list[Sized]) -> Iterator[Figure]:
        times, peaks = map(list, zip(*(_apart(_job, name, store) for store in stores), strict=True))
        yield _compared(f"`{name}`", "s", times, stores[0], 11)
        yield _compared(f"`{name}`, peak memory", "MB", peaks, stores[0], 1.5)

    return measure


def server(stores: list[Sized]) -> Iterator[Figure]:
    """With every model loaded, every partition searched, and a person looked up."""
    store = stores[1]
    with store.open() as memory:
        token = memory.tokens.create("owner").token
    os.environ.update({f"ATTESTMEM_{name.upper()}": value for name, value in store.settings.items()})
    with (
        serving(sys.executable, "--store", store.folder) as served,
        Memory.connect(served.url, token=token, timeout=600) as memory,
    ):
        for query, subject in questions(store.size, PER_SUBJECT, 3):
            results = memory.recall(query, subject=subject), memory.recall(query)
            assert all(each.outcome != "unavailable" for each in results)
        memory.people.find(customer(7)["names"][0])
        yield Figure("The server's peak memory", "MB", _megabytes("VmHWM", served.pid), at_most=4000)
        yield Figure("Of its memory, what the system cannot reclaim", "MB", _megabytes("RssAnon", served.pid))


# A rebuild comes first, since filling a store sends a Qdrant server nothing.
PARTS = {"rebuild": job("rebuild"), "starts": starts, "calls": calls, "server": server} | {
    name: job(name) for name in _JOBS
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--part", action="append", choices=PARTS, help="Repeatable. Default: all.")
    given = parser.parse_args()
    stores = [Sized(given.folder.absolute(), size) for size in (given.records // 10, given.records)]
    for store in stores:
        _apart(store.fill)
    print(f"{given.records:,} records\n\n{HEADER}")
    for part in given.part or PARTS:
        for figure in PARTS[part](stores):
            print(figure.row(), flush=True)


if __name__ == "__main__":
    main()
