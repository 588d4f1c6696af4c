"""A linear layer's product, through oneDNN on a CPU.

PyTorch's default, MKL, is half as fast on AMD's processors.
"""

from typing import Any

import torch
from torch.nn import functional

MIN_WEIGHTS, MIN_PRODUCTS = 2**18, 2**22
"""Below these sizes, converting to oneDNN's layout costs more than it saves."""


def linear(
    inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None
) -> torch.Tensor:
    """Return `functional.linear` of [N, width] inputs, up to rounding."""
    if _suits_onednn(inputs, weight, bias):
        return _FrozenLinear.apply(inputs, weight, bias)
    return functional.linear(inputs, weight, bias)


def _suits_onednn(inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> bool:
    if not inputs.is_cpu or weight.numel() < MIN_WEIGHTS or torch.compiler.is_compiling():
        return False
    is_trained = weight.requires_grad or (bias is not None and bias.requires_grad)
    return (
        len(inputs) * weight.numel() >= MIN_PRODUCTS
        # A dry run's fake tensors are a subclass.
        and type(inputs) is torch.Tensor
        and inputs.dtype == weight.dtype == torch.float32
        and not torch.is_autocast_enabled("cpu")
        and not (is_trained and torch.is_grad_enabled())
        and torch.backends.mkldnn.is_available()
    )


class _FrozenLinear(torch.autograd.Function):
    """oneDNN's own backward pass would keep a copy of the inputs, which a frozen weight spares."""

    @staticmethod
    def forward(
        ctx: Any, inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None
    ) -> torch.Tensor:
        ctx.weight = weight
        return functional.linear(inputs.to_mkldnn(), weight, bias).to_dense()

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        shape, backward = (
            (len(gradient), ctx.weight.shape[1]),
            torch.ops.aten.mkldnn_linear_backward_input,
        )
        return backward(shape, gradient.to_mkldnn(), ctx.weight).to_dense(), None, None
