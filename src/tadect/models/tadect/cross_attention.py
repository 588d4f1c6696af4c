"""Gated cross-attention from the report's tokens to the visual tokens and the atomic summary."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import nn
from torch.nn import functional

if TYPE_CHECKING:
    from tadect.config.run import CrossAttentionSettings

OPEN_GATE = 1.5
KeysValues = tuple[torch.Tensor, torch.Tensor]
"""Keys and values, each [B, heads, memory tokens, head width]."""


class GatedCrossAttention(nn.Module):
    """Adds tanh(gate) times an attention output, which is 0 at the start.

    Either the gate starts closed, or the output projection starts at zero. The latter learns much
    sooner, since a closed gate scales down the gradient of every weight behind it.
    """

    def __init__(self, width: int, memory_width: int, settings: CrossAttentionSettings) -> None:
        super().__init__()
        inner = settings.heads * settings.head_width
        self.heads = settings.heads
        self.norm = nn.LayerNorm(width)
        self.memory_norm = nn.LayerNorm(memory_width)
        self.query = nn.Linear(width, inner, bias=False)
        self.key = nn.Linear(memory_width, inner, bias=False)
        self.value = nn.Linear(memory_width, inner, bias=False)
        self.output = nn.Linear(inner, width, bias=False)
        self.gate = nn.Parameter(torch.zeros(1))
        if settings.init == "zero_output":
            nn.init.constant_(self.gate, OPEN_GATE)
            nn.init.zeros_(self.output.weight)

    def project_kv(self, memory: torch.Tensor) -> KeysValues:
        """Project [B, memory tokens, memory width] to keys and values, once for a whole decode."""
        memory = self.memory_norm(memory)
        return self._split_heads(self.key(memory)), self._split_heads(self.value(memory))

    def forward(self, hidden: torch.Tensor, memory: KeysValues) -> torch.Tensor:
        """[B x beams, T, width] → the same. A study's beams are adjacent and share its memory."""
        by_study = self.queries(hidden).reshape(len(memory[0]), -1, self.query.out_features)
        return self.add(hidden, self.attend(by_study, memory).reshape(*hidden.shape[:-1], -1))

    def queries(self, hidden: torch.Tensor) -> torch.Tensor:
        return self.query(self.norm(hidden.float()))

    def attend(self, queries: torch.Tensor, memory: KeysValues) -> torch.Tensor:
        """[B, T, heads x head width] → the same."""
        attended = functional.scaled_dot_product_attention(self._split_heads(queries), *memory)
        return attended.transpose(1, 2).flatten(2)

    def add(self, hidden: torch.Tensor, attended: torch.Tensor) -> torch.Tensor:
        return hidden + (self.gate.tanh() * self.output(attended)).to(hidden.dtype)

    def _split_heads(self, tokens: torch.Tensor) -> torch.Tensor:
        return tokens.unflatten(-1, (self.heads, -1)).transpose(1, 2)
