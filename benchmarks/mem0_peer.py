"""Mem0 on its embedded Qdrant, with our embedder and re-ranker, and no language model."""

import logging
import os
from pathlib import Path
from typing import Any

from workload import Row

from attestmem.models.inference import Models


class _Embedder:
    def __init__(self, models: Models) -> None:
        self.models = models

    def embed(self, text: str, memory_action: str | None = None) -> list[float]:
        return list(self.models.embed([text])[0].tolist())


class _CrossEncoder:
    """Mem0's default re-ranker has the same base as ours. It would run it in torch, in floats."""

    def __init__(self, models: Models) -> None:
        self.models, self.calls = models, 0

    def predict(self, pairs: list[tuple[str, str]], **options: Any) -> list[float]:
        scores = [each.logit for each in self.models.rerank(pairs)]
        self.calls += 1
        return scores


class Mem0:
    def __init__(self, folder: Path, models: Models) -> None:
        # It reads both when it is imported.
        os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=str(folder))
        logging.getLogger("mem0").setLevel(logging.ERROR)
        from mem0 import Memory
        from mem0.reranker import sentence_transformer_reranker as reranking
        from mem0.utils.factory import EmbedderFactory, LlmFactory

        # It builds clients for hosted models even if it is never going to call them.
        self.embedder = _Embedder(models)
        EmbedderFactory.create = lambda *arguments, **options: self.embedder
        LlmFactory.create = lambda *arguments, **options: None
        self._cross_encoder = _CrossEncoder(models)
        reranking.CrossEncoder = lambda *arguments, **options: self._cross_encoder
        reranking.SENTENCE_TRANSFORMERS_AVAILABLE = True
        folder.mkdir(exist_ok=True)
        vectors = {"path": str(folder / "qdrant"), "embedding_model_dims": 384, "on_disk": True}
        self._memory: Any = Memory.from_config(
            {
                "vector_store": {"provider": "qdrant", "config": vectors},
                "reranker": {"provider": "sentence_transformer", "config": {}},
                "history_db_path": str(folder / "history.db"),
            }
        )

    def add(self, row: Row) -> None:
        metadata = {name: row[name] for name in ("ref", "speaker", "thread", "occurred_at")}
        self._memory.add(row["text"], user_id=row["subject"], metadata=metadata, infer=False)

    def search(self, query: str, subject: str) -> None:
        self._memory.search(query, filters={"user_id": subject}, top_k=5)

    def search_and_rerank(self, query: str, subject: str) -> None:
        """It re-ranks only the five that it gives, and would pass over a failure to do so."""
        before = self._cross_encoder.calls
        found = self._memory.search(query, filters={"user_id": subject}, top_k=5, rerank=True)["results"]
        assert self._cross_encoder.calls == before + bool(found)

    def close(self) -> None:
        self._memory.vector_store.client.close()
