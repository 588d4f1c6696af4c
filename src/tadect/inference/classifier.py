"""Running the classifier over a table of images."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
import pandas as pd
import torch
from torch.nn import functional

from tadect.config.run import RunSettings
from tadect.datasets.cache.reading import ImageCache
from tadect.inference.batches import image_batches
from tadect.models.device import Device
from tadect.models.tadect.classifier import AtomicClassifier, ClassifierOutput
from tadect.models.tadect.loading import load_classifier
from tadect.models.vision import attach_token_cache
from tadect.schema.regions import REGIONS
from tadect.schema.stored_run import StoredRun


class Images(Protocol):
    def load(self, image_id: str) -> np.ndarray:
        """Return [slice, row, column] pixels in [0, 1]."""


@dataclass(frozen=True)
class Inference:
    classifier: AtomicClassifier
    concepts: Sequence[str]
    images: Images
    device: Device
    batch: int
    size: int
    """The size of the training images. Images of any other size are resized to it."""

    @classmethod
    def of(
        cls,
        classifier: AtomicClassifier,
        settings: RunSettings,
        concepts: Sequence[str],
        images: Images,
        device: Device,
        batch: int | None = None,
    ) -> Self:
        if isinstance(images, ImageCache):
            attach_token_cache(images.token_folder, classifier)
        batch = batch or settings.training.micro_batch
        return cls(classifier, concepts, images, device, batch, settings.images.size)

    @classmethod
    def load(cls, run: StoredRun, images: Images, device: Device, batch: int | None = None) -> Self:
        """Load a run's classifier, without its decoder."""
        return cls.of(*load_classifier(run.checkpoint, device), images, device, batch)

    def batches(self, rows: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, torch.Tensor]]:
        """Yield each batch of rows with its [B, slices, H, W] images."""
        loader = image_batches(self.images.load, rows[["image_id"]], self.batch, self.device)
        for start, images in zip(range(0, len(rows), self.batch), loader, strict=True):
            if images.shape[-1] != self.size:
                images = functional.interpolate(images, self.size, mode="bilinear", antialias=True)
            yield rows.iloc[start : start + self.batch], images

    @torch.no_grad()
    def classify(self, images: torch.Tensor) -> ClassifierOutput:
        with self.device.autocast():
            return self.classifier(images)

    def probabilities(self, images: torch.Tensor) -> np.ndarray:
        """Return [B, concept, region] probabilities."""
        return self.classify(images).logits.sigmoid().cpu().numpy()

    def probabilities_of(self, rows: pd.DataFrame) -> np.ndarray:
        return np.concatenate([self.probabilities(images) for _, images in self.batches(rows)])

    def slot_rows(self, examples: pd.DataFrame, probabilities: np.ndarray) -> pd.DataFrame:
        """Return [example, concept, region] probabilities as the long table that is stored."""
        slots = cross_join(examples, concept=self.concepts, anatomy_region_id=REGIONS)
        return slots.assign(probability=probabilities.ravel())


def cross_join(examples: pd.DataFrame, **axes: Sequence[object]) -> pd.DataFrame:
    """Return a row for each example and combination of the axes, in row-major order."""
    rows = examples[["study_id", "image_id", "split"]].reset_index(drop=True)
    for name, values in axes.items():
        rows = rows.merge(pd.DataFrame({name: values}), how="cross")
    return rows
