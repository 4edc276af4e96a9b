"""Trains a network's change on pairs, and scores pairs with it."""

import random
import sys
from collections.abc import Callable, Sequence
from statistics import fmean

import torch
from tokenizers import Encoding
from torch import Tensor
from torch.nn import functional

from attestmem.models import files
from attestmem.models.heads import HEADS, NEEDS
from training.batches import group
from training.network import Network
from training.pairs import Pair
from training.recipes import Recipe

_WARM_UP = 0.05
_SPAN_WEIGHT, _NEEDS_WEIGHT = 0.12, 0.3
# Few requests have any of the needs, so one that does counts this many times.
_RARE_NEED = 4.0
# The heads are small and some start from nothing, so they learn this much faster.
_HEAD_RATE = 2.5
# Some labels are wrong or arguable, so none is taught as certain.
_DOUBT = 0.01
_EVERY = 200


def network_of(recipe: Recipe) -> Network:
    torch.manual_seed(0)
    return Network(files.source_folder(recipe.base, "reranker"), recipe)


def fit(
    network: Network,
    pairs: Sequence[Pair],
    chance: random.Random,
    checkpoint: Callable[[int], None] | None = None,
) -> None:
    """One pass, at a rate that rises briefly and then falls to nothing.

    `checkpoint` is told how many pairs have been learnt.
    """
    encodings = network.encode([(pair.question, pair.passage) for pair in pairs])
    steps = group(encodings, chance)
    low_rank = [each for name, each in network.trained.items() if name.endswith((".up", ".down"))]
    heads = [each for name, each in network.trained.items() if not name.endswith((".up", ".down"))]
    optimiser = torch.optim.AdamW([{"params": low_rank}, {"params": heads}], betas=(0.9, 0.98), fused=True)
    losses: list[float] = []
    for number, step in enumerate(steps, 1):
        progress = number / (len(steps) + 1)
        share = min(progress / _WARM_UP, (1 - progress) / (1 - _WARM_UP))
        for own, factor in zip(optimiser.param_groups, (1.0, _HEAD_RATE), strict=True):
            own["lr"] = network.recipe.rate * share * factor
        judged, rest = _losses(network, [pairs[i] for i in step], [encodings[i] for i in step])
        torch.autograd.backward((judged + rest) * len(steps) / len(pairs))
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        losses.append(judged.item() * len(steps) / len(pairs))
        if number % _EVERY == 0:
            print(f"step {number} of {len(steps)}: loss {fmean(losses[-_EVERY:]):.3f}", file=sys.stderr)
            if checkpoint:
                checkpoint(sum(map(len, steps[:number])))


@torch.no_grad()
def score(network: Network, pairs: Sequence[Pair]) -> list[float]:
    """The log-odds of each pair: of answering, or that nothing changes, or that the claim is supported."""
    encodings = network.encode([(pair.question, pair.passage) for pair in pairs])
    logits = [0.0] * len(pairs)
    for indexes in group(encodings):
        outputs = network.judge([encodings[i] for i in indexes])
        for row, index in enumerate(indexes):
            head = pairs[index].head
            own, count = outputs[head or "logit"][row], 3 if head == "relation" else 1
            logits[index] = float(own[:count].logsumexp(0) - own[count:].logsumexp(0) if head else own)
    return logits


def _losses(network: Network, pairs: list[Pair], encodings: list[Encoding]) -> tuple[Tensor, Tensor]:
    """The loss in judging, and the loss in needs and in marking answers."""
    outputs = network.judge(encodings)
    weights = torch.tensor([pair.weight for pair in pairs])
    wanted = torch.tensor([1 - _DOUBT if pair.answers else _DOUBT for pair in pairs])
    answering = weights * torch.tensor([not pair.head for pair in pairs])
    judged = functional.binary_cross_entropy_with_logits(outputs["logit"], wanted, answering, reduction="sum")
    for row, pair in enumerate(pairs):
        if pair.head:
            right = torch.tensor([label in pair.labels for label in HEADS[pair.head]])
            shares = outputs[pair.head][row].log_softmax(0)
            judged = judged - pair.weight * (shares[right].logsumexp(0) + _DOUBT * shares.mean())
    known = torch.tensor([[float(dict(pair.needs).get(need, -1)) for need in NEEDS] for pair in pairs])
    counted = (known == 0) + _RARE_NEED * (known == 1)
    needed = functional.binary_cross_entropy_with_logits(
        outputs["needs"], known.relu(), counted, reduction="sum"
    )
    side = network.recipe.passage_side
    places = [_answer_tokens(pair, encoding, side) for pair, encoding in zip(pairs, encodings, strict=True)]
    marked = functional.cross_entropy(outputs["ends"], torch.tensor(places), ignore_index=-1, reduction="sum")
    return judged, _NEEDS_WEIGHT * needed + _SPAN_WEIGHT * marked


def _answer_tokens(pair: Pair, encoding: Encoding, side: int) -> tuple[int, int]:
    if pair.span:
        first, last = (encoding.char_to_token(at, side) for at in (pair.span[0], pair.span[1] - 1))
        if first is not None and last is not None:
            return first, last
    return -1, -1
