"""Multiplies by a frozen weight in integers, both ways, which takes a CPU half the time of floats."""

from typing import Any

import torch
from torch import Tensor

# Weights have seven bits, as in the product.
_LARGEST_WEIGHT, _LARGEST_INPUT = 63, 127


class IntegerProduct:
    """`rows @ weight.T`. Each row is scaled by itself, as a few are far larger than the others."""

    def __init__(self, weight: Tensor) -> None:
        self.forward = _round(weight, _LARGEST_WEIGHT)
        self.backward = _round(weight.T.contiguous(), _LARGEST_INPUT)

    def __call__(self, rows: Tensor) -> Tensor:
        product: Tensor = _Through.apply(rows, self)  # type: ignore[no-untyped-call]
        return product


class _Through(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, product: IntegerProduct) -> Tensor:
        context.product = product
        return _times(rows, *product.forward)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:  # type: ignore[override]
        return _times(gradient, *context.product.backward), None


def _round(rows: Tensor, largest: int) -> tuple[Tensor, Tensor]:
    """The rows in integers, and what each is to be multiplied by."""
    # A short float's product may round up by one, so the largest is aimed one lower.
    gains = (largest - (rows.element_size() == 2)) / rows.abs().amax(1, keepdim=True).clamp(min=1e-20)
    return (rows * gains).round_().to(torch.int8), gains.reciprocal()


def _times(rows: Tensor, levels: Tensor, scales: Tensor) -> Tensor:
    own, own_scales = _round(rows, _LARGEST_INPUT)
    return torch._int_mm(own, levels.T).to(rows.dtype).mul_(own_scales).mul_(scales.T.to(rows.dtype))
