"""Trains a network's change on pairs, and scores pairs with it."""

import random
import sys
from collections.abc import Callable, Sequence

import torch
from tokenizers import Encoding
from torch import Tensor
from torch.nn import functional

from attestmem.models import files
from training.batches import group
from training.network import Network
from training.pairs import Pair, Task
from training.recipes import Recipe

_WARM_UP = 0.05
_SPAN_WEIGHT = 0.1
# Some labels are wrong or arguable, so none is taught as certain.
_DOUBT = 0.01


def network_of(recipe: Recipe, seed: int = 0) -> Network:
    torch.manual_seed(seed)
    return Network(files.source_folder(recipe.base, "reranker"), recipe)


def fit(
    network: Network, pairs: Sequence[Pair], seed: int, checkpoint: Callable[[int], None] | None = None
) -> list[float]:
    """One pass, at a rate that rises briefly and then falls to nothing.

    Gives each pair's logit from just before it was learnt. `checkpoint` is told how many have been.
    """
    encodings = network.encode([(pair.question, pair.passage) for pair in pairs])
    steps = group(encodings, random.Random(seed))
    optimiser = torch.optim.AdamW(network.parameters(), betas=(0.9, 0.98), fused=True)
    seen = torch.zeros(len(pairs))
    losses: list[float] = []
    for number, step in enumerate(steps, 1):
        progress = number / (len(steps) + 1)
        share = min(progress / _WARM_UP, (1 - progress) / (1 - _WARM_UP))
        optimiser.param_groups[0]["lr"] = network.recipe.rate * share
        logits, judged, marked = _losses(network, [pairs[i] for i in step], [encodings[i] for i in step])
        torch.autograd.backward((judged + _SPAN_WEIGHT * marked) * len(steps) / len(pairs))
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        seen[step] = logits.detach()
        losses.append(judged.item() * len(steps) / len(pairs))
        if number % 50 == 0:
            print(f"step {number} of {len(steps)}: loss {sum(losses[-50:]) / 50:.3f}", file=sys.stderr)
            if checkpoint:
                checkpoint(sum(map(len, steps[:number])))
    return seen.tolist()


@torch.no_grad()
def score(network: Network, texts: Sequence[tuple[str, str]]) -> list[float]:
    """The log-odds of each (question, passage)."""
    encodings = network.encode(texts)
    logits = torch.zeros(len(texts))
    for indexes in group(encodings):
        logits[indexes] = network.judge([encodings[i] for i in indexes])[0]
    return logits.tolist()


def likeness(tasks: Sequence[Task], embedder: str) -> list[list[float]]:
    """For each task, the cosine between its request and each passage."""
    texts = sorted({text for task in tasks for text in (task.request.text, *(p.text for p in task.passages))})
    rows = dict(zip(texts, network_of(Recipe(embedder, rank=0)).embed(texts), strict=True))
    return [
        (torch.stack([rows[p.text] for p in task.passages]) @ rows[task.request.text]).tolist()
        for task in tasks
    ]


def _losses(network: Network, pairs: list[Pair], encodings: list[Encoding]) -> tuple[Tensor, Tensor, Tensor]:
    """The logits, the loss in judging, and the loss in marking answers."""
    logits, ends = network.judge(encodings)
    wanted = torch.tensor([1 - _DOUBT if pair.answers else _DOUBT for pair in pairs])
    weights = torch.tensor([pair.weight for pair in pairs])
    judged = functional.binary_cross_entropy_with_logits(logits, wanted, weights, reduction="sum")
    if ends is None:
        return logits, judged, torch.zeros(())
    side = network.recipe.passage_side
    places = [_answer_tokens(pair, encoding, side) for pair, encoding in zip(pairs, encodings, strict=True)]
    return (
        logits,
        judged,
        functional.cross_entropy(ends, torch.tensor(places), ignore_index=-1, reduction="sum"),
    )


def _answer_tokens(pair: Pair, encoding: Encoding, side: int) -> tuple[int, int]:
    if pair.span:
        first, last = (encoding.char_to_token(at, side) for at in (pair.span[0], pair.span[1] - 1))
        if first is not None and last is not None:
            return first, last
    return -1, -1
