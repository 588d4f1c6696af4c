"""The gated fusion decoder (Eqs. 15 to 18)."""

from typing import NamedTuple

import torch
from torch import nn

from tadect.config.architectures import NadmOptions
from tadect.models.writing.layers import AddNorm, FeedForwardBlock, KeysValues, Past, attention


class LayerContext(NamedTuple):
    visual: KeysValues
    concepts: KeysValues
    present: torch.Tensor | None
    """[B, concepts], where some are only padding."""


class FusionLayer(nn.Module):
    def __init__(self, options: NadmOptions) -> None:
        super().__init__()
        width = options.width
        self.to_words, self.to_image, self.to_concepts = (attention(options) for _ in range(3))
        self.join = nn.Linear(2 * width, width) if options.contexts == "concatenated" else None
        self.gate = nn.Linear(2 * width, width)
        self.add, self.block = AddNorm(options), FeedForwardBlock(options)

    def context(
        self, visual: torch.Tensor, concepts: torch.Tensor, present: torch.Tensor | None
    ) -> LayerContext:
        sources = self.to_image.keys_values(visual), self.to_concepts.keys_values(concepts)
        return LayerContext(*sources, present)

    def forward(self, hidden: torch.Tensor, context: LayerContext, past: Past) -> torch.Tensor:
        textual = self.to_words.backwards(hidden, past)
        seen = self.to_image(hidden, context.visual)
        named = self.to_concepts(hidden, context.concepts, context.present)
        cue = self.join(torch.cat([seen, named], dim=-1)) if self.join else seen + named
        gate = self.gate(torch.cat([cue, textual], dim=-1)).sigmoid()
        return self.block(self.add(hidden, gate * textual + (1 - gate) * cue))
