"""Label-anchored completeness (Eq. 8), with the paper's alpha of 1."""

import torch
from torch.nn.functional import logsigmoid

from tadect.schema.tuples import State


def completeness_loss(logits: torch.Tensor, states: torch.Tensor) -> torch.Tensor:
    return -((states == State.POSITIVE) * logsigmoid(logits)).sum(dim=1)
