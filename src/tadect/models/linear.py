"""A frozen linear layer's product, in the form that is fastest on this CPU.

PyTorch's default, MKL, is slow on AMD's processors. With AVX-512, oneDNN is twice as fast there.
With AVX2 it gains only on a prepacked weight. For any other, MKL computes `weight @ inputs.T`
faster than `functional.linear`.

This takes two private operators, since the public `Tensor.to_mkldnn` copies the inputs and leaves
the weight in its plain layout. `tests/models/test_linear.py` fails if torch changes them.
"""

from typing import Any

import torch
from torch import nn
from torch.nn import functional

CAPABILITY = torch.backends.cpu.get_cpu_capability()
MIN_WEIGHTS, MIN_PRODUCTS = 2**17, 2**22
"""Smaller weights keep the default, and smaller products don't repay oneDNN's change of layout."""
MAX_TRANSPOSED_ROWS = 256
"""With more rows, `weight @ inputs.T` is no faster."""
TYPICAL_ROWS = 64
"""oneDNN chooses a prepacked layout for this many rows, and it serves any other number too."""


def linear(
    inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None
) -> torch.Tensor:
    """Return `functional.linear` of [N, width] inputs, up to rounding."""
    if weight.is_mkldnn:
        return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    if _is_large_frozen_cpu_product(inputs, weight, bias):
        if CAPABILITY == "AVX512" and _suits_onednn(inputs, weight):
            return _FrozenLinear.apply(inputs, weight, bias)
        if CAPABILITY == "AVX2" and len(inputs) <= MAX_TRANSPOSED_ROWS:
            outputs = (weight @ inputs.T).T.contiguous()
            return outputs if bias is None else outputs + bias
    return functional.linear(inputs, weight, bias)


class Linear(nn.Linear):
    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        if not _is_large_frozen_cpu_product(inputs, self.weight, self.bias):
            return super().forward(inputs)
        outputs = linear(inputs.reshape(-1, self.in_features), self.weight, self.bias)
        return outputs.reshape(*inputs.shape[:-1], self.out_features)


def speed_up_linear_layers(model: nn.Module) -> None:
    """Make another library's model use `linear`. Its weights and their names stay as they are."""
    for layer in model.modules():
        if type(layer) is nn.Linear:
            layer.__class__ = Linear


def prepacked(weight: torch.Tensor) -> torch.Tensor:
    """Return a large CPU weight in oneDNN's layout, and any other unchanged. It is for inference.

    Otherwise `linear` rearranges the weight at each call, which dominates when the rows are few.
    """
    has_kernels = CAPABILITY in ("AVX2", "AVX512") and torch.backends.mkldnn.is_available()
    if has_kernels and _is_large_frozen_cpu_product(weight, weight, None):
        return torch.ops.mkldnn._reorder_linear_weight(weight, TYPICAL_ROWS)
    return weight


def _suits_onednn(inputs: torch.Tensor, weight: torch.Tensor) -> bool:
    return len(inputs) * weight.numel() >= MIN_PRODUCTS and torch.backends.mkldnn.is_available()


def _is_large_frozen_cpu_product(
    inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None
) -> bool:
    if not inputs.is_cpu or weight.numel() < MIN_WEIGHTS or torch.compiler.is_compiling():
        return False
    is_trained = weight.requires_grad or (bias is not None and bias.requires_grad)
    return (
        # A dry run's fake tensors are a subclass.
        type(inputs) is torch.Tensor
        and inputs.dtype == weight.dtype == torch.float32
        and not torch.is_autocast_enabled("cpu")
        and not (is_trained and torch.is_grad_enabled())
    )


class _FrozenLinear(torch.autograd.Function):
    """oneDNN's own backward pass would keep a copy of the inputs, which a frozen weight spares."""

    @staticmethod
    def forward(
        ctx: Any, inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None
    ) -> torch.Tensor:
        ctx.weight = weight
        return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        shape, backward = (
            (len(gradient), ctx.weight.shape[1]),
            torch.ops.aten.mkldnn_linear_backward_input,
        )
        return backward(shape, gradient.to_mkldnn(), ctx.weight).to_dense(), None, None
