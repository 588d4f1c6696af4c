"""The interface of a model that generates a report from images, and its batch."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

import torch
from torch import nn
from torch.nn import functional

from tadect.config.generators import GeneratorSettings
from tadect.models.tokens import IGNORE_INDEX
from tadect.models.vision import Pretrained, VisionEncoder


class Examples(NamedTuple):
    """A micro-batch. Losses are divided by the whole step's counts, so they can be summed."""

    images: torch.Tensor
    """[B, views or slices, H, W] pixels in [0, 1]."""
    inputs: torch.Tensor
    targets: torch.Tensor
    classes: torch.Tensor
    """Each target's `WordClass`, or `IGNORE_INDEX`."""
    step_classes: torch.Tensor
    """The `classes` of the whole step."""

    def to(self, device: str) -> "Examples":
        return Examples(*(tensor.to(device) for tensor in self))


class Tokenizer(Protocol):
    def encode(
        self, texts: Sequence[str | None], limit: int
    ) -> tuple[torch.Tensor, torch.Tensor]: ...


@dataclass(frozen=True)
class Sources:
    """What a model is built from, besides its settings."""

    words: Sequence[str] = ()
    """The vocabulary of a word-level model."""
    decoder: str | None = None
    """The folder of the language model, if the generator uses one."""
    dtype: torch.dtype = torch.float32
    pretrained_vision: Pretrained = False
    device: str = "cpu"


class Generator(nn.Module, ABC):
    tokenizer: Tokenizer
    frozen_prefix: ClassVar[str | None] = None
    """The prefix of the downloaded, frozen weights, which a checkpoint leaves out."""

    def __init__(self, settings: GeneratorSettings, sources: Sources) -> None:
        super().__init__()
        self.settings, self.options = settings, settings.options

    @abstractmethod
    def losses(self, batch: Examples) -> dict[str, torch.Tensor]:
        """Return the micro-batch's share of the step's `loss`, and of any terms to log."""

    @abstractmethod
    def write(self, images: torch.Tensor, beams: int) -> list[str]:
        """Generate a report for each study, from its images alone."""

    def explain(self, images: torch.Tensor) -> dict[str, list[Any]]:
        """Return extra columns to store beside the reports."""
        return {}

    def build_vision_encoder(self, sources: Sources) -> VisionEncoder:
        assert self.settings.vision
        size, pretrained = self.settings.images.seen, sources.pretrained_vision
        return VisionEncoder(self.settings.vision, size, pretrained, train_batch_norm=True)

    def tower(self, sources: Sources) -> VisionEncoder:
        """An alias of `build_vision_encoder`, which users' models may call."""
        return self.build_vision_encoder(sources)

    def own_weights(self) -> dict[str, torch.Tensor]:
        prefix = self.frozen_prefix
        return {n: w for n, w in self.state_dict().items() if not (prefix and n.startswith(prefix))}


def encode_images(encoder: VisionEncoder, images: torch.Tensor) -> torch.Tensor:
    """[B, views or slices, H, W] → [B, views or slices, patches, width]"""
    if images.shape[1] == 1:
        return encoder(images[:, 0]).flatten(1, 2)[:, None]
    # A frontal that stands in for its missing lateral is encoded only once.
    unique = torch.ones(images.shape[:2], dtype=torch.bool, device=images.device)
    unique[:, 1:] = (images[:, 1:] != images[:, :-1]).flatten(2).any(dim=2)
    return encoder(images[unique]).flatten(1, 2)[unique.flatten().cumsum(0).view_as(unique) - 1]


grids = encode_images  # Users' models may import this name.


def word_losses(logits: torch.Tensor, batch: Examples, smoothing: float = 0) -> torch.Tensor:
    """Return each word's cross-entropy, [B, T], with 0 for padding."""
    return functional.cross_entropy(
        logits.flatten(0, 1).float(),
        batch.targets.flatten(),
        ignore_index=IGNORE_INDEX,
        reduction="none",
        label_smoothing=smoothing,
    ).view_as(batch.targets)


def mean_word_loss(logits: torch.Tensor, batch: Examples, smoothing: float = 0) -> torch.Tensor:
    return word_losses(logits, batch, smoothing).sum() / (batch.step_classes != IGNORE_INDEX).sum()
