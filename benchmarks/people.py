"""What the register of people, and the console's pages, cost as a store grows.

`uv run python benchmarks/people.py [PEOPLE]`. Times are CPU time, so a busy machine hardly shows, but for
the longest that the console holds a request, which is by the clock.
"""

import random
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import httpx
import numpy as np
from figures import HEADER, Figure
from workload import RandomVectors

from attestmem import Memory
from attestmem.service.server import Service

FEW = 1_000
_SYLLABLES = ("ka", "ro", "mü", "le", "sa", "ben", "tor", "ni", "é", "wal", "dri", "jo", "hu", "fen", "pa")
_FIRST, _LAST = (["".join(each).title() for each in product(_SYLLABLES, repeat=n)] for n in (2, 3))


def customer(number: int) -> dict[str, Any]:
    chance = random.Random(number)
    first, last = chance.choice(_FIRST), chance.choice(_LAST)
    contacts = [f"{first}.{last}{number}@example.org", f"+49 171 {number:07}", f"DE893704004405{number:08}"]
    return {"subject": f"C-{number}", "names": [f"{first} {last}"], "identifiers": contacts}


class ShortVectors(RandomVectors):
    """Nothing here depends on the vectors, and short ones fill a store sooner."""

    def embed(self, texts: Any) -> Any:
        return np.full((len(texts), 16), 0.25, np.float32)


def fill(memory: Memory, start: int, end: int) -> None:
    for first in range(start, end, 1_000):
        rows = [customer(number) for number in range(first, min(first + 1_000, end))]
        memory.people.register_many(rows)
        memory.remember_many({"text": "Asked for a new card.", "subject": row["subject"]} for row in rows)


def cpu_ms(call: Callable[[], object]) -> float:
    start = time.process_time()
    call()
    return 1000 * (time.process_time() - start)


def finds(memory: Memory, people: int) -> list[Figure]:
    ways: dict[str, Callable[[dict[str, Any]], str]] = {
        "a name, reversed and in capitals": lambda row: ", ".join(row["names"][0].upper().split()[::-1]),
        "a surname alone, 20 results": lambda row: row["names"][0].split()[1],
        "a name with two slips": lambda row: f"{row['names'][0][0]}x{row['names'][0][1:-1]}q",
        "the start of a surname": lambda row: row["names"][0].split()[1][:-1],
        "a phone number in its national form": lambda row: row["identifiers"][1].replace("+49 ", "0"),
        "an IBAN": lambda row: row["identifiers"][2].lower(),
    }
    figures = [Figure("The first `find` of a process", "ms", cpu_ms(partial(memory.people.find, "C-0")))]
    rows = [customer(number) for number in random.Random(1).sample(range(people), 100)]
    for what, written in ways.items():
        times = sorted(cpu_ms(partial(memory.people.find, written(row))) for row in rows)
        for row in rows[:10] if "start" not in what else ():
            assert row["subject"] in [each.subject for each in memory.people.find(written(row), limit=1_000)]
        figures.append(Figure(f"`find` by {what}, 95th percentile", "ms", times[94], at_most=50))
    return figures


def routine(memory: Memory) -> dict[str, float]:
    calls: dict[str, Callable[[], object]] = {
        "A recall within a subject": partial(memory.recall, "What is the dose?", subject="C-1"),
        "A sweep with nothing due": memory.retention.sweep,
    }
    return {what: statistics.median(cpu_ms(call) for _ in range(9)) for what, call in calls.items()}


def package_ms(memory: Memory, subject: str, records: int) -> float:
    memory.remember_many(
        {
            "text": f"Met {row['names'][0]} today",
            "subject": subject,
            "mentions": [row["subject"]],
        }
        for row in map(customer, range(records))
    )
    request = memory.privacy.receive("access", subject=subject).id
    return cpu_ms(partial(memory.privacy.package, request))


def pages(memory: Memory) -> list[Figure]:
    """Each as a browser gets it, by way of its progress if it takes long."""
    at, held = f"/requests/{memory.privacy.receive('access', subject='C-7').id}", list[float]()
    with Service(memory, host="127.0.0.1", port=0) as service, httpx.Client(trust_env=False) as client:
        service.ready.wait()

        def get(path: str, **form: str) -> str:
            address = f"/console{path}"
            while True:
                began = time.perf_counter()
                reply = client.request(
                    "POST" if form else "GET", service.url + address, data=form, timeout=600
                )
                held.append(time.perf_counter() - began)
                if not (reply.is_redirect or "/work/" in address):
                    return reply.raise_for_status().text
                time.sleep(0 if reply.is_redirect else 1)
                address, form = reply.headers.get("location", address), {}

        def send(page: str, action: str, **form: str) -> str:
            return get(action, csrf=re.findall('name="csrf" value="(.*?)"', get(page))[0], **form)

        send("/sign-in", "/sign-in?next=/console/roles", token=memory.tokens.create("owner").token)
        shown: dict[str, Callable[[], object]] = {
            "A search for a person": partial(send, "/people", "/search", who="Karo Lesaben"),
            "A request's records, the first time": partial(get, f"{at}/records"),
            "The same again": partial(get, f"{at}/records"),
            "Its package": partial(get, f"{at}/package"),
            "Health": partial(get, "/health"),
            "The preview of a policy": partial(
                send, "/policy", "/policy/preview", policy='[content]\nmax_age = "9 years"'
            ),
        }
        figures = [Figure(what, "ms", cpu_ms(call)) for what, call in shown.items()]
    return [*figures, Figure("The longest that a request was held", "s", max(held), at_most=2)]


def main(people: int) -> int:
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder) / "store"
        with Memory.open(store, models=ShortVectors()) as memory:
            memory.retention.set_policy({"scopes": {"chat": {"max_age": "30 days"}}})
            memory.remember("The dose is 5 mg", subject="C-1")
            fill(memory, 0, FEW)
            package_ms(memory, "first", 1)  # It loads the recogniser.
            short, long = (package_ms(memory, f"host-{n}", n) for n in (100, 400))
            few = routine(memory)
            fill(memory, FEW, people)
        with Memory.open(store, models=ShortVectors()) as memory:
            figures = [*finds(memory, people), *pages(memory)]
            figures += [
                Figure(what, "ms", ms, f"{FEW:,} people", few[what]) for what, ms in routine(memory).items()
            ]
    figures += [
        Figure("A package of 100 records that each mention another person", "ms", short),
        Figure("The same with 400", "ms", long, "100", short, at_most=6),
    ]
    print(f"{people:,} people\n", HEADER, *(each.row() for each in figures), sep="\n")
    return 0 if all(each.met for each in figures) else 1


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 100_000))
