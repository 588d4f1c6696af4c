"""The TA-DECT model: image → atomic findings → report."""

from __future__ import annotations

from collections.abc import Sequence
from math import isqrt
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from torch import nn
from torch.nn import functional
from transformers import PreTrainedModel

from tadect.models.checkpoint import save_checkpoint
from tadect.models.tadect.classifier import AtomicClassifier, ClassifierOutput
from tadect.models.tadect.decisions import DecisionSummary, head_decisions
from tadect.models.tadect.decoder import ReportDecoder
from tadect.models.tadect.summary import AtomicSummary
from tadect.models.transformers_encoder import set_gradient_checkpointing
from tadect.models.vision import Pretrained, vision_metadata
from tadect.schema.concepts import NO_FINDING
from tadect.schema.mapping import PAPER_THRESHOLD

if TYPE_CHECKING:
    from tadect.config.run import ModelSettings, RunSettings


class TaDect(nn.Module):
    def __init__(
        self,
        settings: RunSettings,
        concepts: Sequence[str],
        language: PreTrainedModel,
        pretrained_vision: Pretrained,
    ) -> None:
        super().__init__()
        self.settings, self.concepts = settings, tuple(concepts)
        self.classifier = AtomicClassifier(settings, len(concepts), pretrained_vision)
        width = self.classifier.vision.width
        self.decoder = ReportDecoder(language, width, settings.model)
        # Build it last, so that the other initial weights are the same without a summary.
        self.summary = _summary(settings.model, len(concepts), width)

    @property
    def threshold(self) -> float:
        """The probability from which the head asserts a finding."""
        if isinstance(self.summary, DecisionSummary):
            return round(self.summary.threshold.item(), 6)
        return PAPER_THRESHOLD

    def decide(self, logits: torch.Tensor) -> torch.Tensor:
        """Return the head's [B, concept, field] decisions. No Finding is never among them."""
        if isinstance(self.summary, DecisionSummary):
            decisions = head_decisions(logits, self.summary.threshold, self.summary.placed)
        else:
            unplaced = logits.new_zeros(len(self.concepts), 2, dtype=torch.bool)
            decisions = head_decisions(logits, PAPER_THRESHOLD, unplaced)
        if NO_FINDING in self.concepts:
            decisions[:, self.concepts.index(NO_FINDING)] = False
        return decisions

    def memory(
        self, output: ClassifierOutput, decisions: torch.Tensor | None = None
    ) -> torch.Tensor:
        """Return what the decoder attends to: [B, visual tokens + summary tokens, width].

        A summary of decisions holds the given ones or, without any, the head's.
        """
        parts = []
        if side := min(output.tokens.shape[1], isqrt(self.settings.model.visual_tokens)):
            pooled = functional.adaptive_avg_pool2d(output.tokens.permute(0, 3, 1, 2), side)
            parts.append(pooled.flatten(2).mT.float())
        if isinstance(self.summary, DecisionSummary):
            parts.append(
                self.summary(self.decide(output.logits) if decisions is None else decisions)
            )
        elif self.summary is not None:
            parts.append(self.summary(output.logits.sigmoid()))
        return torch.cat(parts, dim=1)

    def set_gradient_checkpointing(self, enable: bool) -> None:
        self.classifier.vision.trunk.set_grad_checkpointing(enable)
        set_gradient_checkpointing(self.decoder.language, enable)

    def own_weights(self) -> dict[str, torch.Tensor]:
        """Return the state dict without the frozen language model."""
        trainable = {name for name, weight in self.named_parameters() if weight.requires_grad}
        return {
            name: weight
            for name, weight in self.state_dict().items()
            if name in trainable or not name.startswith("decoder.")
        }

    def save(self, path: Path) -> None:
        description = {"settings": self.settings.model_dump(mode="json"), "concepts": self.concepts}
        save_checkpoint(self.own_weights(), description | vision_metadata(self), path)


def _summary(
    settings: ModelSettings, concepts: int, width: int
) -> AtomicSummary | DecisionSummary | None:
    if not (limit := settings.summary_tokens):
        return None
    if settings.summary == "decisions":
        return DecisionSummary(concepts, width, limit)
    return AtomicSummary(concepts, width, limit, settings.summary_embedding == "by_state")
