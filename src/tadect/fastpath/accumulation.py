"""Gradient accumulation for one loss term, so that its activations need never be recomputed."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import nn

ChunkLoss = Callable[[torch.Tensor, slice], torch.Tensor]
"""Maps a chunk's rows of the inputs, and their place in the batch, to their summed loss."""


def accumulated_loss(
    loss: ChunkLoss, inputs: torch.Tensor, chunks: Sequence[slice], module: nn.Module
) -> torch.Tensor:
    """Return the sum of the chunks' losses, with its gradient for `inputs` and `module`'s weights.

    Each chunk's backward pass follows its forward pass at once, so only one chunk's activations
    are alive at a time. The step's own backward pass then only scales the stored gradients.
    """
    trained = [weight for weight in module.parameters() if weight.requires_grad]
    return _AccumulatedLoss.apply(loss, chunks, inputs, *trained)


class _AccumulatedLoss(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        loss: ChunkLoss,
        chunks: Sequence[slice],
        inputs: torch.Tensor,
        *weights: torch.Tensor,
    ) -> torch.Tensor:
        leaves, values = [inputs.detach().requires_grad_(), *weights], []
        ctx.gradients = [None] * len(leaves)
        for rows in chunks:
            with torch.enable_grad():
                value = loss(leaves[0][rows], rows)
            # Training runs its backward pass outside autocast too.
            with torch.autocast(value.device.type, enabled=False):
                ctx.gradients = [
                    new if total is None else total + new
                    for total, new in zip(
                        ctx.gradients,
                        torch.autograd.grad(value, leaves, allow_unused=True),
                        strict=True,
                    )
                ]
            values.append(value.detach())
        return torch.stack(values).sum()

    @staticmethod
    def backward(ctx: Any, scale: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        gradients, ctx.gradients = ctx.gradients, None
        return None, None, *(None if each is None else each * scale for each in gradients)
