"""Pads reports' tokens into a batch."""

from collections.abc import Sequence

import torch

IGNORE_INDEX = -100
"""Marks padding among a batch's target tokens."""


def next_token_pairs(
    rows: Sequence[list[int]], bos_id: int, pad_id: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return [B, T] inputs and next-token targets, padded on the right."""
    length = max(1, *map(len, rows))
    targets = torch.tensor([row + [IGNORE_INDEX] * (length - len(row)) for row in rows])
    inputs = targets.masked_fill(targets == IGNORE_INDEX, pad_id).roll(1, dims=1)
    inputs[:, 0] = bos_id
    return inputs, targets
