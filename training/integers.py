"""Multiplies by a frozen weight in integers, both ways, which takes a CPU half the time of floats."""

import warnings
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

# With seven bits, no sum of two products overflows on a processor that lacks VNNI.
_LARGEST = 63


class IntegerProduct:
    """`rows @ weight.T`. Each row is scaled by itself, as a few are far larger than the others."""

    def __init__(self, weight: Tensor) -> None:
        self._weight = weight

    def __call__(self, rows: Tensor) -> Tensor:
        product: Tensor = _Through.apply(rows, self)  # type: ignore[no-untyped-call]
        return product

    @cached_property
    def forward(self) -> object:
        return _packed(self._weight)

    @cached_property
    def backward(self) -> object:
        return _packed(self._weight.T.contiguous())


class _Through(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, product: IntegerProduct) -> Tensor:
        context.product = product
        return _times(rows, product.forward)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:  # type: ignore[override]
        return _times(gradient, context.product.backward), None


def _packed(weight: Tensor) -> object:
    torch.backends.quantized.engine = "onednn"
    scales = weight.abs().amax(1).double().clamp(min=1e-8) / _LARGEST
    # Torch warns that its quantised tensors are to be replaced.
    with warnings.catch_warnings(action="ignore"):
        levels = torch.quantize_per_channel(weight, scales, torch.zeros(len(scales)).long(), 0, torch.qint8)
    return torch.ops.quantized.linear_prepack(levels, None)


def _times(rows: Tensor, packed: object) -> Tensor:
    peaks = torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True)).clamp(min=1e-20)
    product: Tensor = torch.ops.quantized.linear_dynamic(rows / peaks, packed, False)
    return product.mul_(peaks)
