"""TA-DECT, whole: image → atomic findings → report."""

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
from tadect.models.tadect.classifier import AtomicClassifier, Reading
from tadect.models.tadect.decoder import ReportDecoder
from tadect.models.tadect.summary import AtomicSummary

if TYPE_CHECKING:
    from tadect.config.run import RunSettings


class TaDect(nn.Module):
    def __init__(
        self,
        settings: RunSettings,
        concepts: Sequence[str],
        language: PreTrainedModel,
        pretrained_vision: bool | Path,
    ) -> None:
        super().__init__()
        self.settings, self.concepts = settings, tuple(concepts)
        self.classifier = AtomicClassifier(settings, len(concepts), pretrained_vision)
        width = self.classifier.vision.width
        self.decoder = ReportDecoder(language, width, settings.model)
        # Last, so that a run without a summary starts from the same other weights.
        limit = settings.model.summary_tokens
        self.summary = AtomicSummary(len(concepts), width, limit) if limit else None

    def memory(self, reading: Reading) -> torch.Tensor:
        """What the decoder attends to: [B, visual tokens + summary tokens, width]."""
        side = min(reading.tokens.shape[1], isqrt(self.settings.model.visual_tokens))
        pooled = functional.adaptive_avg_pool2d(reading.tokens.permute(0, 3, 1, 2), side)
        visual = pooled.flatten(2).mT.float()
        if self.summary is None:
            return visual
        return torch.cat([visual, self.summary(reading.logits.sigmoid())], dim=1)

    def set_gradient_checkpointing(self, on: bool) -> None:
        self.classifier.vision.trunk.set_grad_checkpointing(on)
        language = self.decoder.language
        # transformers renamed these within the versions that we support.
        kind = "activation" if hasattr(language, "activation_checkpointing_enable") else "gradient"
        if on:
            getattr(language, f"{kind}_checkpointing_enable")({"use_reentrant": False})
        else:
            getattr(language, f"{kind}_checkpointing_disable")()

    def own_weights(self) -> dict[str, torch.Tensor]:
        """All but the frozen language model."""
        adapted = {name for name, weight in self.named_parameters() if weight.requires_grad}
        return {
            name: weight
            for name, weight in self.state_dict().items()
            if name in adapted or not name.startswith("decoder.")
        }

    def save(self, path: Path) -> None:
        description = {"settings": self.settings.model_dump(mode="json"), "concepts": self.concepts}
        save_checkpoint(self.own_weights(), description, path)
