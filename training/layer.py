"""One layer of a BERT, RoBERTa or DeBERTa model, with a frozen base and a low-rank change."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from training.integers import IntegerProduct

# A processor that has no instructions for the short type is far slower with it.
FLOAT = torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32


class Dense(NamedTuple):
    """`change` is the factors `down` and `up`, or nothing."""

    product: IntegerProduct
    bias: Tensor
    change: tuple[Tensor, ...]

    def __call__(self, states: Tensor) -> Tensor:
        rows = states.flatten(0, -2)
        result = self.product(rows).add_(self.bias)
        if self.change:
            down, up = (factor.to(FLOAT) for factor in self.change)
            result = result.addmm_(rows @ down.T, up.T)
        return result.view(*states.shape[:-1], -1)


class Layer(NamedTuple):
    """Each normalisation is a gain and a shift."""

    query: Dense
    key: Dense
    value: Dense
    mix: Dense
    widen: Dense
    narrow: Dense
    first_norm: tuple[Tensor, Tensor]
    second_norm: tuple[Tensor, Tensor]


def normalise(states: Tensor, norm: tuple[Tensor, Tensor], epsilon: float) -> Tensor:
    return functional.layer_norm(states.to(FLOAT), norm[0].shape, *norm, epsilon)


def run(
    layer: Layer, states: Tensor, real: Tensor, distances: tuple[Tensor, ...], heads: int, epsilon: float
) -> Tensor:
    """DeBERTa's `distances` are the rows of its table that are needed, and the row for each two tokens."""

    def by_head(rows: Tensor) -> Tensor:
        return rows.unflatten(-1, (heads, -1)).transpose(-3, -2)

    query, key, value = (by_head(dense(states)) for dense in layer[:3])
    scores, terms = query @ key.mT, 1
    if distances:
        table, rows = distances
        shape, terms = (*query.shape[:2], -1, -1), 3
        to_place = torch.einsum("bhid,hrd->bhir", query, by_head(layer.key(table)))
        from_place = torch.einsum("bhid,hrd->bhir", key, by_head(layer.query(table)))
        scores = (
            scores + to_place.gather(3, rows.expand(shape)) + from_place.gather(3, rows.T.expand(shape)).mT
        )
    scores = scores / (terms * layer.first_norm[0].shape[0] / heads) ** 0.5
    mixed = scores.masked_fill(~real[:, None, None], -1e4).softmax(3) @ value
    states = normalise(layer.mix(mixed.transpose(1, 2).flatten(2)) + states, layer.first_norm, epsilon)
    return normalise(layer.narrow(functional.gelu(layer.widen(states))) + states, layer.second_norm, epsilon)
