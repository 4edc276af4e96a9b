"""Asks the shipped models which records are like a request, and which pairs are hard. Needs no torch."""

from collections.abc import Sequence

import numpy as np

from attestmem.models.inference import Models
from training.pairs import Pair, Task


def likeness(tasks: Sequence[Task], embedder: str) -> list[list[float]]:
    """For each task, the cosine between its request and each passage."""
    texts = sorted({text for task in tasks for text in (task.question, *(p.text for p in task.bare))})
    rows = dict(zip(texts, Models(embedder, threads=1).embed(texts), strict=True))
    return [(np.stack([rows[p.text] for p in task.bare]) @ rows[task.question]).tolist() for task in tasks]


def mistaken(pairs: Sequence[Pair], models: Models) -> list[float]:
    """The re-ranker's log-odds of a wrong label for each pair that does not answer, and 0 for the others."""

    def log_odds(pair: Pair) -> float:
        texts = [(pair.question, pair.passage)]
        if not pair.head:
            return models.rerank(texts)[0].logit
        right = sum(
            share for kind, share in models.relate(texts, "reranker")[0].items() if kind in pair.labels
        )
        return float(np.log((1 - right + 1e-6) / right))

    return [0.0 if pair.answers else log_odds(pair) for pair in pairs]
