"""Prints how well checkpoints of one change judge the raw files that are kept out: its learning curve.

python -m training.measure NAME CHECKPOINT... [--group fitting|reporting] [--pairs N]
"""

import argparse
import random
from pathlib import Path

import numpy as np
import torch

from attestmem.models.pins import DEFAULT_EMBEDDER
from attestmem.recall.fitting.metrics import auc
from attestmem.recall.gate.changes import CHANGES
from training import claims, kept_out, relations, sampling
from training.fitting import network_of, score
from training.kept_out import Group
from training.mining import likeness
from training.pairs import Pair, tasks
from training.recipes import RECIPES


def samples(group: Group, count: int) -> dict[str, list[tuple[Pair, bool]]]:
    """For each head, up to `count` pairs of either label. The negatives are those most like the request."""
    asked, chance = tasks(kept_out.raw_cases(group)), random.Random(0)
    like = likeness(asked, DEFAULT_EMBEDDER)
    answering = [
        pair for own in sampling.draw(asked, like, chance) for pair in own[: sum(p.answers for p in own) + 1]
    ]
    relating = [
        pair for task, own in zip(asked, like, strict=True) for pair in relations.draw(task, own, chance)
    ]
    labelled = {
        "answering": [(pair, pair.answers) for pair in answering],
        "relating": [(p, not p.answers) for p in relating if p.labels[0] in ("unrelated", *CHANGES)],
        "entailment": [(p, p.answers) for p in claims.draw(asked, chance) if p.head == "entailment"],
    }
    shuffled = {head: chance.sample(own, len(own)) for head, own in labelled.items()}
    return {
        head: [each for side in (True, False) for each in [one for one in own if one[1] is side][:count]]
        for head, own in shuffled.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("name", choices=RECIPES)
    parser.add_argument("checkpoints", type=Path, nargs="+")
    parser.add_argument("--group", choices=("fitting", "reporting"), default="fitting")
    parser.add_argument("--pairs", type=int, default=100, help="of each label, for each head")
    options = parser.parse_args()
    torch.set_num_threads(1)
    sampled = samples(options.group, options.pairs)
    for checkpoint in options.checkpoints:
        network = network_of(RECIPES[options.name])
        network.load(checkpoint)
        for head, own in sampled.items():
            pairs, labels = zip(*own, strict=True)
            area = auc(np.array(score(network, pairs)), np.array(labels))
            print(f"{checkpoint.name}: {head}, AUC {area:.3f} on {len(own)} pairs", flush=True)


if __name__ == "__main__":
    main()
