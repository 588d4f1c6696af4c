"""Batches of held-out images, in their order."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
import torch

from tadect.models.device import Device
from tadect.training.data_loader import prefetch


def image_batches(
    load: Callable[..., np.ndarray], ids: pd.DataFrame, batch_size: int, device: Device
) -> Iterator[torch.Tensor]:
    """Yield [B, slices, H, W] images on the device. `load` gets one row of `ids` as arguments."""

    def batch(start: int) -> np.ndarray:
        rows = ids.iloc[start : start + batch_size].itertuples(index=False)
        return np.stack([load(*row) for row in rows])

    # A separate generator keeps validation from consuming training's random numbers.
    batches = prefetch(batch, range(0, len(ids), batch_size), device, torch.Generator())
    return (images.to(device.name) for images in batches)
