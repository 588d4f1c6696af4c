"""Running the classifier over a table of images."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch.utils.data import DataLoader, Dataset

from tadect.datasets.cache.reading import ImageCache
from tadect.models.device import Device
from tadect.models.tadect.classifier import AtomicClassifier, Reading


@dataclass
class _Images(Dataset[np.ndarray]):
    cache: ImageCache
    image_ids: pd.Series

    def __len__(self) -> int:
        return len(self.image_ids)

    def __getitem__(self, index: int) -> np.ndarray:
        return self.cache.load(self.image_ids.iat[index])


@dataclass(frozen=True)
class Inference:
    classifier: AtomicClassifier
    images: ImageCache
    device: Device
    batch: int

    def batches(self, rows: pd.DataFrame) -> Iterator[torch.Tensor]:
        # Its own generator, so that validating leaves training's random numbers alone.
        loader = DataLoader(
            _Images(self.images, rows["image_id"]),
            self.batch,
            num_workers=self.device.loader_workers,
            generator=torch.Generator(),
        )
        return (images.to(self.device.name) for images in loader)

    @torch.no_grad()
    def read(self, images: torch.Tensor) -> Reading:
        with self.device.autocast():
            return self.classifier(images)

    def probabilities(self, images: torch.Tensor) -> np.ndarray:
        """[B, concept, region]"""
        return self.read(images).logits.sigmoid().cpu().numpy()

    def probabilities_of(self, rows: pd.DataFrame) -> np.ndarray:
        return np.concatenate([self.probabilities(images) for images in self.batches(rows)])
