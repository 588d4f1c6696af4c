"""The reference report's negative log-likelihood (L_text in Eq. 9)."""

import torch
from torch.nn.functional import cross_entropy

from tadect.models.tokens import IGNORE_INDEX


def text_loss(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """Return each report's summed loss, from [B, T, vocabulary] logits and [B, T] targets."""
    by_token = cross_entropy(
        logits.flatten(0, 1).float(), targets.flatten(), ignore_index=IGNORE_INDEX, reduction="none"
    )
    return by_token.view_as(targets).sum(dim=1)
