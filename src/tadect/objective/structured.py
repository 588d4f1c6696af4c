"""Structured supervision (Eq. 3)."""

import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from tadect.schema.tuples import State


def slot_weights(prevalence: torch.Tensor, epsilon: float) -> torch.Tensor:
    """Return weights proportional to 1 / sqrt(prevalence + epsilon), with a mean of 1."""
    weights = (prevalence + epsilon).rsqrt()
    return weights / weights.mean()


def structured_loss(
    logits: torch.Tensor, states: torch.Tensor, weights: torch.Tensor
) -> torch.Tensor:
    positive = states == State.POSITIVE
    evaluable = positive | (states == State.NEGATIVE)
    mismatch = binary_cross_entropy_with_logits(logits, positive.float(), reduction="none")
    return (evaluable * weights * mismatch).sum(dim=1)
