"""What deciding on access costs: `uv run python benchmarks/objections.py [PYTHON]`.

It compares an abstention with 10,000 objections on file and with none. Given the Python in which an earlier
commit is installed, it compares writes and recalls with that commit's. No model runs, so only the store's own
work counts. Each side is a process of its own, they take turns, and times are CPU time.
"""

import random
import statistics
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

import numpy as np
from figures import HEADER, Figure

from attestmem import ALL, Memory, Models
from attestmem.models.inference import ReaderAnswer, Relevance

OBJECTIONS, SUBJECTS, PER_SUBJECT, ROUNDS, CALLS = 10_000, 100, 10, 20, 4
SCHEDULE = {"scopes": {"chart": {"keep": [{"for": "10 years", "from": "last_record"}]}}}


class NoModels(Models):
    """A passage answers a question if they end in the same word."""

    def load(self, profile: Any = None) -> None:
        pass

    def embed(self, texts: Any) -> Any:
        seeds = (zlib.crc32(text.strip("?").split()[-1].encode()) for text in texts)
        rows = np.array([np.random.default_rng(seed).standard_normal(384, np.float32) for seed in seeds])
        return (
            rows / np.linalg.norm(rows, axis=1, keepdims=True)
            if len(rows)
            else np.zeros((0, 384), np.float32)
        )

    def rarity(self, words: Any) -> Any:
        return [0.0 for _ in words]

    def rerank(self, pairs: Any) -> Any:
        return [Relevance(_score(*pair)) for pair in pairs]

    def read(self, pairs: Any) -> Any:
        return [ReaderAnswer(_score(*pair)) for pair in pairs]


def _score(question: str, passage: str) -> float:
    return 12.0 if question.strip("?").split()[-1] in passage.split() else -12.0


def _object(memory: Memory, objections: int) -> None:
    """As `fulfil` logs them, without its search of the store for each person's name."""
    from attestmem.ledger.events.requests import SubjectExcluded
    from attestmem.ledger.sealing import new_id
    from attestmem.projections.tables import names

    with memory._store.writing() as writing:
        for number in range(objections):
            who = names.register(writing, "subject", f"objector-{number}")
            event = SubjectExcluded(restriction=new_id(), subject=who.handle, by="owner", objection=True)
            writing.append(event, purpose=who.note("Marketing"))


def _calls(memory: Memory) -> dict[str, Callable[[], object]]:
    bot, chance, numbers = memory.acting_as("bot"), random.Random(1), count()

    def someone() -> str:
        return f"s{chance.randrange(SUBJECTS)}"

    def abstain(subject: str | None) -> None:
        assert bot.recall("what is the size of the shoes?", subject=subject).outcome == "no_match"
        memory._runtime.attributor.drain()  # Working out its cause is part of its cost.

    def abstain_after_grant() -> None:
        memory.revoke(memory.grant("visitor", subject=someone()).id)
        abstain(someone())

    def recall() -> None:
        assert bot.recall("what is in the drawer3?", subject=someone()).outcome == "found"

    return {
        "An abstention": lambda: abstain(someone()),
        "An abstention over all subjects": lambda: abstain(None),
        "A grant, its revocation and an abstention": abstain_after_grant,
        "A recall": recall,
        "A write": lambda: bot.remember(f"a note in the box{next(numbers)}", subject=someone()),
        "A write under a schedule": lambda: bot.remember(
            f"a note in the box{next(numbers)}", subject=someone(), scope="chart"
        ),
    }


def serve(objections: int) -> None:
    """For each line that names a call, print its CPU time in milliseconds."""
    with tempfile.TemporaryDirectory() as folder, Memory.open(f"{folder}/store", models=NoModels()) as memory:
        memory.grant("bot", subject=ALL, actions=("read", "write"), purpose="Marketing")
        rows = ((subject, number) for subject in range(SUBJECTS) for number in range(PER_SUBJECT))
        memory.remember_many({"text": f"a key is in the drawer{n}", "subject": f"s{s}"} for s, n in rows)
        if objections:
            _object(memory, objections)
        calls = _calls(memory)
        for name in map(str.strip, sys.stdin):
            if "schedule" in name and not memory.retention.policy().version:
                memory.retention.set_policy(SCHEDULE)
            start = time.process_time()
            for _ in range(CALLS):
                calls[name]()
            print(1000 * (time.process_time() - start) / CALLS, flush=True)


@contextmanager
def _side(python: str, objections: int) -> Iterator[Callable[[str], float]]:
    command = [python, __file__, "--serve", str(objections)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def measure(name: str) -> float:
            assert process.stdin and process.stdout
            print(name, file=process.stdin, flush=True)
            return float(process.stdout.readline())

        yield measure


def _compare(name: str, ours: Callable[[str], float], other: Callable[[str], float]) -> tuple[float, float]:
    """The medians, without a first round that warms up."""
    rounds = [(ours(name), other(name)) for _ in range(ROUNDS + 1)][1:]
    return statistics.median(each for each, _ in rounds), statistics.median(each for _, each in rounds)


def beside_none() -> Iterator[Figure]:
    with _side(sys.executable, OBJECTIONS) as crowded, _side(sys.executable, 0) as plain:
        for name in (
            "An abstention",
            "An abstention over all subjects",
            "A grant, its revocation and an abstention",
        ):
            many, none = _compare(name, crowded, plain)
            yield Figure(f"{name}, {OBJECTIONS:,} objections", "ms", many, "none", none, at_most=1.2)


def beside(earlier: str) -> Iterator[Figure]:
    with _side(sys.executable, 0) as this, _side(earlier, 0) as other:
        for name in ("A write", "A recall", "A write under a schedule"):
            ours, theirs = _compare(name, this, other)
            yield Figure(name, "ms", ours, "earlier", theirs, at_most=1.1)


def main(figures: Iterator[Figure]) -> int:
    print(HEADER)
    missed = 0
    for figure in figures:
        print(figure.row(), flush=True)
        missed += not figure.met
    return missed


if __name__ == "__main__":
    if sys.argv[1:2] == ["--serve"]:
        serve(int(sys.argv[2]))
    else:
        sys.exit(main(beside(sys.argv[1]) if sys.argv[1:] else beside_none()))
