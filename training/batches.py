"""Turns pairs of texts into padded batches of about equal length."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from tokenizers import Encoding

_TOKENS = 1200


@dataclass(frozen=True)
class Batch:
    """Padded sequences. `real` marks the tokens that are no padding, and `told` those of the passage."""

    ids: torch.Tensor
    types: torch.Tensor
    real: torch.Tensor
    told: torch.Tensor


def group(encodings: Sequence[Encoding], chance: random.Random | None = None) -> list[list[int]]:
    """The indexes of each batch, shuffled if `chance` is given."""
    order = sorted(range(len(encodings)), key=lambda i: (len(encodings[i]), chance.random() if chance else 0))
    groups: list[list[int]] = [[]]
    for index in order:
        if groups[-1] and (len(groups[-1]) + 1) * len(encodings[index]) > _TOKENS:
            groups.append([])
        groups[-1].append(index)
    if chance:
        chance.shuffle(groups)
    return groups


def pad(encodings: Sequence[Encoding], passage_side: int) -> Batch:
    longest = max(map(len, encodings))

    def table(rows: list[list[int]]) -> torch.Tensor:
        return torch.tensor([row + [0] * (longest - len(row)) for row in rows])

    return Batch(
        table([encoding.ids for encoding in encodings]),
        table([encoding.type_ids for encoding in encodings]),
        table([encoding.attention_mask for encoding in encodings]).bool(),
        table(
            [[int(side == passage_side) for side in encoding.sequence_ids] for encoding in encodings]
        ).bool(),
    )
