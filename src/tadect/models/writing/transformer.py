"""The pre-norm transformer encoder and decoder that R2Gen, R2GenCMN and CT2Rep share."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from tadect.config.architectures import GridOptions, TransformerOptions
from tadect.models.writing.layers import KeysValues, KVCache, attention, feed_forward


class Encoder(nn.Module):
    """[B, tokens, width] → the same."""

    def __init__(self, options: TransformerOptions, layers: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(*(_EncoderLayer(options) for _ in range(layers)))
        self.norm = nn.LayerNorm(options.width)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.norm(self.layers(tokens))


class Decoder(nn.Module):
    """[B x beams, T, width] → logits. `norm` builds the norms, which are given `conditions`."""

    def __init__(self, vocab_size: int, options: TransformerOptions, norm: Callable[[], nn.Module]):
        super().__init__()
        self.layers: Any = nn.ModuleList(
            _DecoderLayer(options, norm) for _ in range(options.layers)
        )
        self.norm, self.output = nn.LayerNorm(options.width), nn.Linear(options.width, vocab_size)

    def context(self, encoded: torch.Tensor) -> list[KeysValues]:
        return [layer.to_image.project_kv(encoded) for layer in self.layers]

    def forward(
        self,
        hidden: torch.Tensor,
        context: list[KeysValues],
        past: KVCache,
        *conditions: torch.Tensor,
    ) -> torch.Tensor:
        for layer, source in zip(self.layers, context, strict=True):
            hidden = layer(hidden, source, past, *conditions)
        return self.output(self.norm(hidden))


def grid_embedding(features: int, options: GridOptions) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(features, options.width), nn.ReLU(), nn.Dropout(options.grid_dropout)
    )


class _EncoderLayer(nn.Module):
    def __init__(self, options: TransformerOptions) -> None:
        super().__init__()
        self.attention, self.network = attention(options), feed_forward(options)
        self.norms = nn.ModuleList(nn.LayerNorm(options.width) for _ in range(2))
        self.dropout = nn.Dropout(options.dropout)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        tokens = tokens + self.dropout(self.attention.self_attention(self.norms[0](tokens)))
        return tokens + self.dropout(self.network(self.norms[1](tokens)))


class _DecoderLayer(nn.Module):
    def __init__(self, options: TransformerOptions, norm: Callable[[], nn.Module]) -> None:
        super().__init__()
        self.to_words, self.to_image = attention(options), attention(options)
        self.network, self.dropout = feed_forward(options), nn.Dropout(options.dropout)
        self.norms = nn.ModuleList(norm() for _ in range(3))

    def forward(
        self, hidden: torch.Tensor, source: KeysValues, past: KVCache, *conditions: torch.Tensor
    ) -> torch.Tensor:
        first, second, third = self.norms
        hidden = hidden + self.dropout(
            self.to_words.causal_self_attention(first(hidden, *conditions), past)
        )
        hidden = hidden + self.dropout(self.to_image(second(hidden, *conditions), source))
        return hidden + self.dropout(self.network(third(hidden, *conditions)))
