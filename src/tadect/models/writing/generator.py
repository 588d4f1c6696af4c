"""The interface of a model that generates a report from images, and its loss."""

from abc import ABC, abstractmethod
from typing import Any

import torch
from torch.nn import functional

from tadect.models.base import Batch, Model, Predictions, Tokenizer
from tadect.models.tokens import IGNORE_INDEX
from tadect.models.vision import VisionEncoder


class Generator(Model, ABC):
    tokenizer: Tokenizer

    @abstractmethod
    def losses(self, batch: Batch) -> dict[str, torch.Tensor]: ...

    @abstractmethod
    def write(self, images: torch.Tensor, beams: int) -> list[str]:
        """Generate a report for each study, from its images alone."""

    def explain(self, images: torch.Tensor) -> dict[str, list[Any]]:
        """Return extra columns to store beside the reports."""
        return {}

    def predict(self, batch: Batch) -> Predictions:
        reports = self.write(batch.images, self.settings.beams)
        return Predictions(reports=reports, columns=self.explain(batch.images))


def encode_images(encoder: VisionEncoder, images: torch.Tensor) -> torch.Tensor:
    """[B, views or slices, H, W] → [B, views or slices, patches, width]"""
    if images.shape[1] == 1:
        tokens = encoder(images[:, 0])[:, None]
    else:
        # A frontal that stands in for its missing lateral is encoded only once.
        unique = torch.ones(images.shape[:2], dtype=torch.bool, device=images.device)
        unique[:, 1:] = (images[:, 1:] != images[:, :-1]).flatten(2).any(dim=2)
        tokens = encoder(images[unique])[unique.flatten().cumsum(0).view_as(unique) - 1]
    if isinstance(encoder, VisionEncoder) and encoder.grid:
        tokens = encoder.grid(tokens)
    return tokens.flatten(2, 3)


def word_losses(logits: torch.Tensor, batch: Batch, smoothing: float = 0) -> torch.Tensor:
    """Return each word's cross-entropy, [B, T], with 0 for padding."""
    return functional.cross_entropy(
        logits.flatten(0, 1).float(),
        batch.targets.flatten(),
        ignore_index=IGNORE_INDEX,
        reduction="none",
        label_smoothing=smoothing,
    ).view_as(batch.targets)


def mean_word_loss(logits: torch.Tensor, batch: Batch, smoothing: float = 0) -> torch.Tensor:
    return word_losses(logits, batch, smoothing).sum() / batch.step_tokens
