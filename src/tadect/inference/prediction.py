"""A model's prediction for one study."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch

from tadect.config.run import ImageSettings


class ImageOutput(NamedTuple):
    slices: torch.Tensor
    """The study as the model saw it, after any crop."""
    findings: list[dict[str, Any]]
    report: str | None
    heatmaps: dict[str, np.ndarray]


class ImageModel(Protocol):
    """A trained model that takes studies as [B, slices, height, width]."""

    @property
    def model(self) -> torch.nn.Module: ...

    @property
    def image_settings(self) -> ImageSettings: ...

    def __call__(self, images: torch.Tensor) -> list[ImageOutput]: ...


@dataclass(frozen=True)
class Prediction:
    name: str
    """The image's path, or its place among those that were given in memory."""
    findings: list[dict[str, Any]]
    """The likeliest come first. A model without a head has those that its report asserts."""
    report: str | None
    """It is None for a model that was exported without its decoder."""
    notices: list[str]
    middle_slice: np.ndarray
    heatmaps: dict[str, np.ndarray]
    """The [rows, columns] maps from 0 to 1, keyed by what they show."""

    def record(self) -> dict[str, Any]:
        return {
            "image": self.name,
            "findings": self.findings,
            "report": self.report,
            "notices": self.notices,
        }
