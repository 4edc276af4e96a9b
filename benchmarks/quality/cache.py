"""Models that remember their scores, so that a benchmark does not compute the same one twice.

A model's output depends on its input alone, so no figure changes and no removed record can leak through
the cache. It keeps what it has seen, so it is for benchmarks only.
"""

import hashlib
import pickle
import sqlite3
import threading
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from attestmem.models.heads import Entailment, Relation
from attestmem.models.inference import Judge, Models, ReaderAnswer, Relevance
from attestmem.models.pins import MULTILINGUAL
from attestmem.recall.calibration.parameters import Languages

_NAMES = {"english": {}, "multilingual": MULTILINGUAL}


class CachingModels(Models):
    """With a `path`, scores are kept between runs; delete the file after changing how a model is run."""

    def __init__(self, path: Path | None = None, languages: Languages = "english") -> None:
        super().__init__(**_NAMES[languages])
        self.languages = languages
        self._db = sqlite3.connect(path or ":memory:", timeout=60, check_same_thread=False)
        self._db.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF;"
            "CREATE TABLE IF NOT EXISTS scores (input BLOB PRIMARY KEY, output BLOB)"
        )
        self._db_lock = threading.Lock()

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return np.array(self._cached("embedder", super().embed, texts), np.float32)

    def rerank(self, pairs: Sequence[tuple[str, str]]) -> list[Relevance]:
        return self._cached("reranker", super().rerank, pairs)

    def read(self, pairs: Sequence[tuple[str, str]]) -> list[ReaderAnswer]:
        return self._cached("reader", super().read, pairs)

    def relate(self, pairs: Sequence[tuple[str, str]], role: Judge) -> list[dict[Relation, float]]:
        return self._cached(role, partial(super().relate, role=role), pairs, "relation")

    def entail(self, pairs: Sequence[tuple[str, str]]) -> list[dict[Entailment, float]]:
        return self._cached("reader", super().entail, pairs, "entailment")

    def _cached(
        self, role: str, compute: Callable[[Any], Any], inputs: Sequence[Any], head: str = ""
    ) -> list[Any]:
        model = self.digests("careful")[role]
        keys = [hashlib.sha256(repr((role + head, model, each)).encode()).digest()[:16] for each in inputs]
        with self._db_lock:
            rows = [
                self._db.execute("SELECT output FROM scores WHERE input = ?", (k,)).fetchone() for k in keys
            ]
        outputs = [pickle.loads(row[0]) if row else None for row in rows]
        if absent := [i for i, row in enumerate(rows) if row is None]:
            for i, output in zip(absent, compute([inputs[i] for i in absent]), strict=True):
                outputs[i] = output
            with self._db_lock, self._db:
                fresh = [(keys[i], pickle.dumps(outputs[i])) for i in absent]
                self._db.executemany("INSERT OR REPLACE INTO scores VALUES (?, ?)", fresh)
        return outputs
