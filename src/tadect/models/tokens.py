"""Reports' tokens as a padded batch."""

from collections.abc import Sequence

import torch

IGNORED = -100
"""Marks padding among a batch's target tokens."""


def next_token_pairs(
    rows: Sequence[list[int]], begin: int, filler: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """[B, T] inputs, and the rows as their targets, padded on the right."""
    length = max(1, *map(len, rows))
    targets = torch.tensor([row + [IGNORED] * (length - len(row)) for row in rows])
    inputs = targets.masked_fill(targets == IGNORED, filler).roll(1, dims=1)
    inputs[:, 0] = begin
    return inputs, targets
