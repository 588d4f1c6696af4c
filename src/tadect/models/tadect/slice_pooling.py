"""Attention pooling over a volume's slices."""

import torch
from torch import nn


class SlicePooling(nn.Module):
    """[B, slices, rows, columns, width] → [B, rows, columns, width].

    Each patch position is pooled by itself, which keeps the in-plane grid. The scores start equal,
    so the block starts as a mean, and a radiograph's one slice passes through unchanged.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(width, width // 4)
        self.score = nn.Linear(width // 4, 1, bias=False)
        nn.init.zeros_(self.score.weight)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        if tokens.shape[1] == 1:
            return tokens.squeeze(1)
        weights = self.score(self.hidden(tokens).tanh()).softmax(dim=1)
        return (weights * tokens).sum(dim=1)
