"""Small random changes of pose and contrast. Never a flip: sides are the patient's."""

import numpy as np
import torch
from torch.nn import functional

from tadect.config.run import AugmentationSettings


def augment(
    image: torch.Tensor, settings: AugmentationSettings, rng: np.random.Generator
) -> torch.Tensor:
    """[slices, H, W] → the same, with one change for all slices."""
    turn, across, down, zoom, contrast = rng.uniform(-1, 1, 5)
    angle, scale = np.radians(turn * settings.degrees), 1 + zoom * settings.zoom
    cos, sin = scale * np.cos(angle), scale * np.sin(angle)
    # The sampling grid spans -1 to 1, so a share of the image counts double.
    pose = [[cos, -sin, 2 * across * settings.shift], [sin, cos, 2 * down * settings.shift]]
    grid = functional.affine_grid(
        torch.tensor([pose], dtype=torch.float32), [1, *image.shape], align_corners=False
    )
    moved = functional.grid_sample(image[None], grid, padding_mode="border", align_corners=False)[0]
    return (moved + float(contrast * settings.contrast) * (moved - moved.mean())).clamp(0, 1)
