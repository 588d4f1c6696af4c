"""A data loader for held-out images, which keeps their order."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch.utils.data import DataLoader, Dataset

from tadect.models.device import Device


@dataclass
class _ImageDataset(Dataset[np.ndarray]):
    load: Callable[..., np.ndarray]
    ids: pd.DataFrame

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: int) -> np.ndarray:
        return self.load(*self.ids.iloc[index])


def image_batches(
    load: Callable[..., np.ndarray], ids: pd.DataFrame, batch_size: int, device: Device
) -> Iterator[torch.Tensor]:
    """Yield [B, slices, H, W] images on the device. `load` gets one row of `ids` as arguments."""
    # A separate generator keeps validation from consuming training's random numbers.
    loader = DataLoader(
        _ImageDataset(load, ids),
        batch_size,
        num_workers=device.loader_workers,
        generator=torch.Generator(),
    )
    return (images.to(device.name) for images in loader)
