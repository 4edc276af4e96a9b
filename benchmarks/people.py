"""What the register of people costs as it grows.

`uv run python benchmarks/people.py [PEOPLE]`. Times are CPU time, so a busy machine hardly shows.
"""

import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from figures import HEADER, Figure
from workload import RandomVectors

from attestmem import Memory

FEW = 1_000
_SYLLABLES = ("ka", "ro", "mü", "le", "sa", "ben", "tor", "ni", "é", "wal", "dri", "jo", "hu", "fen", "pa")
_FIRST, _LAST = (["".join(each).title() for each in product(_SYLLABLES, repeat=n)] for n in (2, 3))


def customer(number: int) -> dict[str, Any]:
    chance = random.Random(number)
    first, last = chance.choice(_FIRST), chance.choice(_LAST)
    contacts = [f"{first}.{last}{number}@example.org", f"+49 171 {number:07}", f"DE893704004405{number:08}"]
    return {"subject": f"C-{number}", "names": [f"{first} {last}"], "identifiers": contacts}


def fill(memory: Memory, start: int, end: int) -> None:
    for first in range(start, end, 1_000):
        memory.people.register_many([customer(number) for number in range(first, min(first + 1_000, end))])


def cpu_ms(call: Callable[[], object]) -> float:
    start = time.process_time()
    call()
    return 1000 * (time.process_time() - start)


def finds(memory: Memory, people: int) -> list[Figure]:
    ways: dict[str, Callable[[dict[str, Any]], str]] = {
        "a name, reversed and in capitals": lambda row: ", ".join(row["names"][0].upper().split()[::-1]),
        "a surname alone, 20 results": lambda row: row["names"][0].split()[1],
        "a phone number in its national form": lambda row: row["identifiers"][1].replace("+49 ", "0"),
        "an IBAN": lambda row: row["identifiers"][2].lower(),
    }
    figures = [Figure("The first `find` of a process", "ms", cpu_ms(partial(memory.people.find, "C-0")))]
    rows = [customer(number) for number in random.Random(1).sample(range(people), 100)]
    for what, written in ways.items():
        times = sorted(cpu_ms(partial(memory.people.find, written(row))) for row in rows)
        for row in rows[:10]:
            assert row["subject"] in [each.subject for each in memory.people.find(written(row), limit=1_000)]
        figures.append(Figure(f"`find` by {what}, 95th percentile", "ms", times[94], at_most=50))
    return figures


def routine(memory: Memory) -> dict[str, float]:
    calls: dict[str, Callable[[], object]] = {
        "A recall within a subject": partial(memory.recall, "What is the dose?", subject="C-1"),
        "A sweep with nothing due": memory.retention.sweep,
    }
    return {what: statistics.median(cpu_ms(call) for _ in range(9)) for what, call in calls.items()}


def package_ms(memory: Memory, subject: str, records: int, *, mentioning: bool) -> float:
    memory.remember_many(
        {
            "text": f"Met {row['names'][0] if mentioning else 'no one else'} today",
            "subject": subject,
            "mentions": [row["subject"]] * mentioning,
        }
        for row in map(customer, range(records))
    )
    request = memory.privacy.receive("access", subject=subject).id
    return min(cpu_ms(partial(memory.privacy.package, request)) for _ in range(3))


def main(people: int) -> int:
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder) / "store"
        with Memory.open(store, models=RandomVectors()) as memory:
            memory.retention.set_policy({"scopes": {"chat": {"max_age": "30 days"}}})
            memory.remember("The dose is 5 mg", subject="C-1")
            fill(memory, 0, FEW)
            plain = package_ms(memory, "alone", 200, mentioning=False)
            short, long = (package_ms(memory, f"host-{n}", n, mentioning=True) for n in (200, 800))
            few = routine(memory)
            fill(memory, FEW, people)
        with Memory.open(store, models=RandomVectors()) as memory:
            figures = finds(memory, people)
            figures += [
                Figure(what, "ms", ms, f"{FEW:,} people", few[what]) for what, ms in routine(memory).items()
            ]
    figures += [
        Figure(
            "A package of 200 records that each mention another person", "ms", short, "no mentions", plain
        ),
        Figure("The same with 800", "ms", long, "200", short, at_most=6),
    ]
    print(f"{people:,} people\n", HEADER, *(each.row() for each in figures), sep="\n")
    return 0 if all(each.met for each in figures) else 1


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 100_000))
