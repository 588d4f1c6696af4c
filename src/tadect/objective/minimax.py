"""Dual-extractor minimax consistency (Eq. 4) with its anchor gate (Eq. 5)."""

import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from tadect.schema.tuples import State


def anchor_gate(states: torch.Tensor, extracted: torch.Tensor) -> torch.Tensor:
    """Return an [extractor, B, concept] mask, true where a label is blank or matched."""
    agrees = torch.where(extracted, states == State.POSITIVE, states == State.NEGATIVE)
    return agrees | (states == State.BLANK)


def minimax_loss(logits: torch.Tensor, extracted: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """Return each example's loss under the extractor that it matches worse.

    `extracted` holds the extractors' indicators, [extractor, B, concept]. `mask`, of the same
    shape, is the gate on the slots that each extractor covers.
    """
    mismatch = binary_cross_entropy_with_logits(
        logits.expand_as(extracted), extracted.float(), reduction="none"
    )
    return (mask * mismatch).sum(dim=2).amax(dim=0)
