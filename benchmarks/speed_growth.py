"""How costs grow with the store. Jobs whose memory counts each run in a fresh process."""

import multiprocessing
import re
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from figures import Figure
from workload import RandomVectors, fill, median_ms, questions, records, seconds, write_file

from attestmem import Memory
from attestmem.importing import import_file
from attestmem.ledger.events.reads import AuditRead
from attestmem.models.inference import Models

PER_SUBJECT = 100
SMALL, LARGE = 10_000, 100_000


def _peak_mb() -> float:
    """Unlike `ru_maxrss`, this does not start from the parent's peak."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def _job(name: str, folder: Path) -> tuple[float, float]:
    with Memory.open(folder, models=RandomVectors()) as memory:
        jobs: dict[str, Callable[[], object]] = {
            "import": lambda: import_file(memory, folder.with_suffix(".jsonl")),
            "verify": memory.verify,
            "rebuild": memory.rebuild,
            "report": lambda: memory.audit.report(folder.with_suffix(".report")),
        }
        return seconds(jobs[name]), _peak_mb()


def _serve(folder: Path) -> float:
    """Peak memory with all three models loaded and every partition searched."""
    with Memory.open(folder) as memory:
        for query, subject in questions(LARGE, PER_SUBJECT, 20):
            memory.recall(query, subject=subject)
            memory.recall(query)
    return _peak_mb()


def _apart(job: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


def _latencies(folder: Path, size: int, per_subject: int, models: Models) -> dict[str, float]:
    opening = [seconds(lambda: Memory.open(folder, models=models).close()) for _ in range(5)]
    asked, subjects = questions(size, per_subject, 200), size // per_subject
    with Memory.open(folder, models=models) as memory:
        everywhere = [
            seconds(memory.recall, query, profile="fast") for query, _ in asked[: 5 if size > LARGE else 30]
        ]
        within = [seconds(memory.recall, query, subject=subject, profile="fast") for query, subject in asked]
        writes = [seconds(memory.remember, query, subject=subject) for query, subject in asked]
        erased = sorted({f"s{number * subjects // 7}" for number in range(7)})
        erasures = [seconds(memory.erase, subject=subject) for subject in erased]
    return {
        "Opening": median_ms(opening),
        "`fast` recall within a subject": median_ms(within),
        "`fast` recall over all subjects": median_ms(everywhere),
        "A write": median_ms(writes),
        "Erasing a subject": median_ms(erasures),
    }


def measure(scratch: Path) -> Iterator[Figure]:
    models, folders = Models(), {size: scratch / f"store-{size}" for size in (SMALL, LARGE)}
    for size, folder in folders.items():
        write_file(folder.with_suffix(".jsonl"), records(size, PER_SUBJECT))
    for name in ("import", "verify", "rebuild", "report"):
        small, large = (_apart(_job, name, folder) for folder in folders.values())
        yield Figure(f"`{name}` of {LARGE:,} records", "s", large[0], f"{SMALL:,}", small[0], at_most=12)
        yield Figure(f"`{name}` of {LARGE:,}, memory", "MB", large[1], f"{SMALL:,}", small[1], at_most=1.5)
    yield Figure(
        f"Memory at {LARGE:,} records, models included", "MB", _apart(_serve, folders[LARGE]), at_most=1500
    )
    small, large = (_latencies(folder, size, PER_SUBJECT, models) for size, folder in folders.items())
    for what, value in large.items():
        bound = 2 if what == "Opening" else None if "all subjects" in what else 1.5
        yield Figure(f"{what}, {LARGE:,} records", "ms", value, f"{SMALL:,}", small[what], at_most=bound)


def _extreme(scratch: Path, size: int, per_subject: int, label: str) -> Iterator[Figure]:
    folder = scratch / "extreme"
    with Memory.open(folder, models=RandomVectors()) as memory:
        fill(memory, records(size, per_subject))
    for what, value in _latencies(folder, size, per_subject, Models()).items():
        yield Figure(f"{what}, {label}", "ms", value)
    shutil.rmtree(folder)


def one_subject(scratch: Path) -> Iterator[Figure]:
    return _extreme(scratch, 50_000, 50_000, "one subject of 50,000 records")


def million(scratch: Path) -> Iterator[Figure]:
    return _extreme(scratch, 1_000_000, PER_SUBJECT, "1,000,000 records")


def chain(scratch: Path) -> Iterator[Figure]:
    """The most that one chain takes: small events, with no model and no index."""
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
