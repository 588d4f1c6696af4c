"""Random affine and contrast augmentation. It never flips, which would swap left and right."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from torch.nn import functional

from tadect.config.run import AugmentationSettings


def augment(
    images: torch.Tensor, settings: AugmentationSettings, rngs: Sequence[np.random.Generator]
) -> torch.Tensor:
    """Augment [B, slices, H, W] images. Each draws one transform for all slices from its RNG."""
    rotation, shift_x, shift_y, zoom, contrast = np.array([rng.uniform(-1, 1, 5) for rng in rngs]).T
    if settings.is_off:
        return images
    angle, scale = np.radians(rotation * settings.degrees), 1 + zoom * settings.zoom
    cos, sin = scale * np.cos(angle), scale * np.sin(angle)
    # The sampling grid spans -1 to 1, so a share of the image counts double.
    affines = np.array(
        [[cos, -sin, 2 * shift_x * settings.shift], [sin, cos, 2 * shift_y * settings.shift]]
    )
    grid = (_pixel_centres(*images.shape[-2:]) @ torch.from_numpy(affines.T).float()).view(
        len(images), *images.shape[-2:], 2
    )
    warped = functional.grid_sample(images, grid, padding_mode="border", align_corners=False)
    gains = torch.from_numpy(contrast * settings.contrast).float().view(-1, 1, 1, 1)
    return (warped + gains * (warped - warped.mean(dim=(1, 2, 3), keepdim=True))).clamp_(0, 1)


@cache
def _pixel_centres(height: int, width: int) -> torch.Tensor:
    """Return each pixel's (x, y, 1), which `affine_grid` would recompute for every batch."""
    grid = functional.affine_grid(torch.eye(2, 3)[None], [1, 1, height, width], align_corners=False)
    return functional.pad(grid.view(-1, 2), (0, 1), value=1)
