"""The time of a one-part recall in several installations or settings, taking turns on one machine.

Each runs this file in a process of its own, through the public interface alone.
"""

import json
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from tempfile import TemporaryDirectory
from typing import Any

Rows = Sequence[Mapping[str, Any]]


def times(
    systems: Mapping[str, tuple[str, Mapping[str, str]]], records: Rows, questions: Rows
) -> dict[str, list[list[float]]]:
    """The seconds of each recall, elapsed and of CPU. `systems` has each one's Python and its settings."""
    spent: dict[str, list[list[float]]] = {name: [] for name in systems}
    with ExitStack() as running:
        workers = {
            name: running.enter_context(
                subprocess.Popen(
                    [python, "-P", __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
                )
            )
            for name, (python, _) in systems.items()
        }

        def send(name: str, message: object) -> list[float]:
            worker = workers[name]
            assert worker.stdin
            assert worker.stdout
            print(json.dumps(message), file=worker.stdin, flush=True)
            return list(map(float, worker.stdout.readline().split()))

        for name, (_, settings) in systems.items():
            send(name, [settings, records])
            send(name, questions[0])
        for question in questions:
            for name in systems:
                spent[name].append(send(name, question))
    return spent


def _serve() -> None:
    from attestmem import Memory

    settings, records = json.loads(input())
    with TemporaryDirectory() as folder, Memory.open(folder, **settings) as memory:
        memory.remember_many(records)
        print(0, flush=True)
        for question in map(json.loads, sys.stdin):
            began = time.perf_counter(), time.process_time()
            assert memory.recall(**question).outcome != "unavailable"
            print(time.perf_counter() - began[0], time.process_time() - began[1], flush=True)


if __name__ == "__main__":
    _serve()
