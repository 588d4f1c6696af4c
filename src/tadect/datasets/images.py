"""Image files as [slice, row, column] arrays in [0, 1], with the patient's right on the left."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
from nibabel.filebasedimages import ImageFileError
from PIL import Image

from tadect.config.run import ImageSettings
from tadect.schema.errors import InputError

UNREADABLE = (OSError, EOFError, ValueError, zlib.error, ImageFileError)


@dataclass(frozen=True)
class ImageSource:
    """Loads the rows of an `images` or `splits` table from under a dataset's root."""

    root: Path
    settings: ImageSettings

    def load(self, row: pd.Series) -> np.ndarray:
        path = self.root / row["path"]
        try:
            if row["view"] == "axial":
                rescale = row["rescale_slope"], row["rescale_intercept"]
                return load_volume(path, self.settings, *rescale)
            return load_radiograph(path, self.settings.size)
        except UNREADABLE as error:
            raise InputError(f"{path} can't be read ({error}). Download it again.") from error


def load_radiograph(path: Path, size: int) -> np.ndarray:
    with Image.open(path) as image:
        # A JPEG decodes several times faster at a fraction of its size.
        image.draft("L", (2 * size, 2 * size))
        if image.mode.startswith("I"):
            pixels = np.asarray(image, np.float32) / 65535
        else:
            pixels = np.asarray(image.convert("L"), np.float32) / 255
    return _resized(pixels, size)[None]


def load_volume(
    path: Path, settings: ImageSettings, slope: float = 1, intercept: float = 0
) -> np.ndarray:
    """Evenly spaced axial slices from the feet up, anterior at the top, windowed in HU."""
    volume = nibabel.as_closest_canonical(nibabel.load(path))
    if len(volume.shape) != 3:
        raise ValueError(f"expected 3 dimensions, found {volume.shape}")
    # Canonical axes run towards the patient's right, front and head.
    axial = np.asanyarray(volume.dataobj)[::-1, ::-1].transpose(2, 1, 0)
    chosen = ((np.arange(settings.slices) + 0.5) * len(axial) / settings.slices).astype(int)
    hounsfield = axial[chosen].astype(np.float32) * float(slope) + float(intercept)
    low, high = settings.hu_window
    windowed = (hounsfield.clip(low, high) - low) / (high - low)
    return np.stack([_resized(plane, settings.size) for plane in windowed])


def _resized(pixels: np.ndarray, size: int) -> np.ndarray:
    return np.array(Image.fromarray(pixels).resize((size, size), Image.Resampling.BILINEAR))
