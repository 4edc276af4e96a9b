"""Prints how well changes judge the trades that are kept out of training.

python -m training.measure {fitting,reporting} [--multilingual] --reranker FILE [--reader FILE ...]

With several checkpoints of one reader, the rows are its learning curve.
"""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from attestmem.models.pins import DEFAULT_EMBEDDER, MULTILINGUAL_EMBEDDER
from training import kept_out
from training.cases import Case
from training.fitting import likeness, network_of, score
from training.network import Network
from training.pairs import Task, tasks
from training.recipes import RECIPES

# The share of unanswerable requests that the threshold lets through.
_FALSE_EVIDENCE = 0.13
_RANKED = 8
_READ = 2
_RERANKER_SHARE = 0.3

# For each task, the score of some of its passages, by index.
Scores = list[dict[int, float]]


@dataclass(frozen=True)
class Figures:
    """Of the answerable requests, `answered` have a right record that passes, and `first` one on top."""

    requests: int
    auc: float
    answered: float
    first: float


def rescore(network: Network, tasks: Sequence[Task], earlier: Scores, best: int) -> Scores:
    """For each task, the network's logit for the `best` passages by the earlier scores."""
    chosen = [sorted(scores, key=lambda i: -scores[i])[:best] for scores in earlier]
    texts = [(t.request.text, t.passages[i].text) for t, own in zip(tasks, chosen, strict=True) for i in own]
    logits = iter(score(network, texts))
    return [{index: next(logits) for index in own} for own in chosen]


def figures(tasks: Sequence[Task], scores: Scores) -> Figures:
    answerable = np.array([bool(task.request.records) for task in tasks])
    top = np.array([max(own.values()) for own in scores])
    right = np.array(
        [
            max(own.get(i, -np.inf) for i in (-1, *t.request.records))
            for t, own in zip(tasks, scores, strict=True)
        ]
    )
    ahead = np.subtract.outer(top[answerable], top[~answerable])
    threshold = np.quantile(top[~answerable], 1 - _FALSE_EVIDENCE)
    return Figures(
        len(tasks),
        float(np.mean(np.sign(ahead) + 1) / 2),
        float(np.mean(right[answerable] > threshold)),
        float(np.mean((right == top)[answerable])),
    )


def shortlist(cases: Sequence[Case], embedder: str) -> tuple[list[Task], Scores]:
    """Each request that asks one thing and each part of the others, with the cosine of every passage."""
    asked = [task for task in tasks(cases) if not task.request.parts]
    return asked, [dict(enumerate(cosines)) for cosines in likeness(asked, embedder)]


def _loaded(name: str, change: Path) -> Network:
    network = network_of(RECIPES[name])
    network.load(change)
    return network


def _report(cases: Sequence[Case], options: argparse.Namespace) -> None:
    prefix = "multilingual_" * options.multilingual
    asked, cosines = shortlist(cases, MULTILINGUAL_EMBEDDER if options.multilingual else DEFAULT_EMBEDDER)
    ranked = rescore(_loaded(f"{prefix}reranker", options.reranker), asked, cosines, _RANKED)
    print("cosine", figures(asked, cosines))
    print(options.reranker.name, figures(asked, ranked))
    for reader in options.reader:
        read = rescore(_loaded(f"{prefix}reader", reader), asked, ranked, _READ)
        both = [
            {i: logit + _RERANKER_SHARE * first[i] for i, logit in second.items()}
            for first, second in zip(ranked, read, strict=True)
        ]
        print(reader.name, figures(asked, read), "with the re-ranker", figures(asked, both), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("group", choices=("fitting", "reporting"))
    parser.add_argument("--multilingual", action="store_true", help="those models, on the other languages")
    parser.add_argument("--reranker", type=Path, required=True)
    parser.add_argument("--reader", type=Path, nargs="+", default=[])
    options = parser.parse_args()
    every = kept_out.cases(options.group)
    _report([case for case in every if (case.language != "en") == options.multilingual], options)


if __name__ == "__main__":
    main()
