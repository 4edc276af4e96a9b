"""Real text at any size, for the speed benchmarks."""

import json
import os
import random
import re
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from attestmem import Memory, Models

LOCOMO = Path(os.environ.get("BENCHMARK_DATA", "data")) / "locomo"

Row = dict[str, Any]


@cache
def _lines(name: str) -> list[Row]:
    if not LOCOMO.exists():
        raise SystemExit(
            "Set BENCHMARK_DATA to a folder that holds locomo/; see docs/contributors/benchmarks.md."
        )
    return [json.loads(line) for line in (LOCOMO / name).read_text(encoding="utf-8").splitlines()]


def records(count: int, per_subject: int, start: int = 0) -> Iterator[Row]:
    """LoCoMo's turns, over and over. Each later pass swaps in a sentence of another turn, so texts differ."""
    turns = _lines("records.jsonl")
    for number in range(start, start + count):
        passes, at = divmod(number, len(turns))
        turn, text = turns[at], turns[at]["text"]
        if passes:
            other = random.Random(number).choice(turns)["text"]
            text = " ".join([*re.split(r"(?<=[.!?]) ", text)[1:], re.split(r"(?<=[.!?]) ", other)[0]])
        yield {**turn, "text": text, "ref": f"r{number}", "subject": f"s{number // per_subject}"}


def questions(size: int, per_subject: int, count: int) -> list[tuple[str, str]]:
    """Questions, answerable or not, each with the subject that holds the turn that it is about."""
    turns, chance = _lines("records.jsonl"), random.Random(7)
    places = {turn["ref"]: at for at, turn in enumerate(turns)}
    first = {turn["subject"]: at for at, turn in reversed(list(enumerate(turns)))}
    placed = [
        (each["question"], places.get(next(iter(each.get("evidence") or ()), ""), first[each["subject"]]))
        for each in _lines("questions.jsonl")
    ]
    fitting = [(question, at) for question, at in placed if at < size]
    return [
        (question, f"s{chance.choice(range(at, size, len(turns))) // per_subject}")
        for question, at in chance.sample(fitting, min(count, len(fitting)))
    ]


class RandomVectors(Models):
    """Fills a large store without waiting for the embedder. Exact search costs the same on any vectors."""

    def embed(self, texts: Any) -> Any:
        rows = np.random.default_rng().standard_normal((len(texts), 384), np.float32)
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def fill(memory: Memory, rows: Iterable[Row]) -> None:
    batch: list[Any] = []
    for row in rows:
        batch.append({"number": len(batch), "origin": "", "fields": row})
        if len(batch) == 500:
            memory.import_rows(batch)
            batch = []
    memory.import_rows(batch)


def write_file(path: Path, rows: Iterable[Row]) -> Path:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)
    return path


def seconds(call: Callable[..., object], *arguments: Any, **options: Any) -> float:
    start = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - start


def median_ms(times: Iterable[float]) -> float:
    return 1000 * statistics.median(times)
