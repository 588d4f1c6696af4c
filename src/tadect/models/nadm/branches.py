"""The two semantic branches. Each predicts its concepts as [B, vocabulary] logits."""

import torch
from torch import nn

from tadect.config.architectures import NadmOptions
from tadect.models.writing.layers import AddNorm, FeedForwardBlock, attention


class AbnormalBranch(nn.Module):
    """Eqs. 5 to 9. Only the output at [CLS] is used, so no other is computed."""

    def __init__(self, vocab_size: int, options: NadmOptions) -> None:
        super().__init__()
        self.cls = nn.Parameter(torch.randn(1, 1, options.width))
        self.attention, self.add = attention(options), AddNorm(options)
        self.block, self.classify = FeedForwardBlock(options), _classifier(vocab_size, options)

    def forward(self, visual: torch.Tensor) -> torch.Tensor:
        cls = self.cls.expand(len(visual), -1, -1)
        attended = self.attention(cls, self.attention.project_kv(torch.cat([cls, visual], dim=1)))
        return self.classify(self.block(self.add(cls, attended)))[:, 0]


class NormalBranch(nn.Module):
    """Eqs. 10 to 13: a [slot] token attends to the abnormal concepts, and then to the image."""

    def __init__(self, vocab_size: int, options: NadmOptions) -> None:
        super().__init__()
        self.slot = nn.Parameter(torch.randn(1, 1, options.width))
        self.to_concepts, self.add_concepts = attention(options), AddNorm(options)
        self.to_image, self.add_image = attention(options), AddNorm(options)
        self.block, self.classify = FeedForwardBlock(options), _classifier(vocab_size, options)

    def forward(self, visual: torch.Tensor, abnormal: torch.Tensor) -> torch.Tensor:
        slot = self.slot.expand(len(visual), -1, -1)
        concepts = self.to_concepts.project_kv(torch.cat([slot, abnormal], dim=1))
        slot = self.add_concepts(slot, self.to_concepts(slot, concepts))
        slot = self.add_image(slot, self.to_image(slot, self.to_image.project_kv(visual)))
        return self.classify(self.block(slot))[:, 0]


def _classifier(vocab_size: int, options: NadmOptions) -> nn.Sequential:
    width = options.width
    return nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, vocab_size))
