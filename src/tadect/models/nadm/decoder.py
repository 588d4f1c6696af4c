"""The gated fusion decoder (Eqs. 15 to 18)."""

from typing import NamedTuple

import torch
from torch import nn

from tadect.config.architectures import NadmOptions
from tadect.models.writing.layers import AddNorm, FeedForwardBlock, KeysValues, KVCache, attention


class LayerContext(NamedTuple):
    visual: KeysValues
    concepts: KeysValues
    concept_mask: torch.Tensor | None
    """A [B, concepts] mask that is false for padding, or None if there is none."""


class FusionLayer(nn.Module):
    def __init__(self, options: NadmOptions) -> None:
        super().__init__()
        width = options.width
        self.to_words, self.to_image, self.to_concepts = (attention(options) for _ in range(3))
        self.join = nn.Linear(2 * width, width) if options.contexts == "concatenated" else None
        self.gate = nn.Linear(2 * width, width)
        self.add, self.block = AddNorm(options), FeedForwardBlock(options)

    def context(
        self, visual: torch.Tensor, concepts: torch.Tensor, concept_mask: torch.Tensor | None
    ) -> LayerContext:
        sources = self.to_image.project_kv(visual), self.to_concepts.project_kv(concepts)
        return LayerContext(*sources, concept_mask)

    def forward(self, hidden: torch.Tensor, context: LayerContext, past: KVCache) -> torch.Tensor:
        textual = self.to_words.causal_self_attention(hidden, past)
        visual = self.to_image(hidden, context.visual)
        semantic = self.to_concepts(hidden, context.concepts, context.concept_mask)
        fused = self.join(torch.cat([visual, semantic], dim=-1)) if self.join else visual + semantic
        gate = self.gate(torch.cat([fused, textual], dim=-1)).sigmoid()
        return self.block(self.add(hidden, gate * textual + (1 - gate) * fused))
