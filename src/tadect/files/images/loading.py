"""Any original, decoded and resized as a model sees it."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image, ImageOps

from tadect.config.run import ImageSettings
from tadect.files.images.faults import MAX_PIXELS, ImageFault, check_size, faults_named
from tadect.files.images.nifti import read_slices

# Our own limit is lower, and gives a reason.
warnings.simplefilter("ignore", Image.DecompressionBombWarning)


def original(root: Path, path: str) -> Path:
    """A manifest's paths start from its folder, also where the root names the file itself."""
    return (root.parent if root.is_file() else root) / path


def load_original(root: Path, row: Mapping[str, Any], settings: ImageSettings) -> np.ndarray:
    """A row of the `images` table as [slice, row, column] in [0, 1], or an ImageFault."""
    path = original(root, row["path"])
    if row["view"] != "axial":
        return load_radiograph(path, settings.size)
    axes = row["axes"] if pd.notna(row.get("axes")) else None
    return load_volume(path, settings, row["rescale_slope"], row["rescale_intercept"], axes)


def load_radiograph(path: Path, size: int) -> np.ndarray:
    with faults_named(path) as start:
        if start[128:132] == b"DICM" or path.suffix.lower() in (".dcm", ".dicom"):
            # Imported here, since SimpleITK is slow to load and most datasets have no DICOM.
            from tadect.files.images.dicom import read_dicom

            pixels = read_dicom(path)
        else:
            pixels = _read_picture(path, size)
    return _resized(pixels[None], size)


def load_volume(
    path: Path,
    settings: ImageSettings,
    slope: float = 1,
    intercept: float = 0,
    axes: str | None = None,
) -> np.ndarray:
    """Evenly spaced axial slices from the feet up, anterior at the top, windowed in HU."""
    with faults_named(path):
        hounsfield = read_slices(path, settings.slices, slope, intercept, axes)
    low, high = settings.hu_window
    return _resized((hounsfield.clip(low, high) - low) / (high - low), settings.size)


def _read_picture(path: Path, size: int) -> np.ndarray:
    try:
        picture = Image.open(path, formats=["JPEG", "PNG", "TIFF", "JPEG2000", "BMP"])
    except Image.DecompressionBombError:
        raise ImageFault(f"too large: over the limit of {MAX_PIXELS:,} pixels") from None
    with picture:
        check_size(picture.size, MAX_PIXELS)
        # A JPEG decodes several times faster at a fraction of its size.
        picture.draft("L", (2 * size, 2 * size))
        upright = ImageOps.exif_transpose(picture)
    if not upright.mode.startswith("I"):
        return np.asarray(upright.convert("L"), np.float32) / 255
    # 12-bit data in a 16-bit file would otherwise come out nearly black.
    pixels = np.asarray(upright, np.float32)
    return pixels / next((top for top in (255, 1023, 4095, 16383) if pixels.max() <= top), 65535)


def _resized(planes: np.ndarray, size: int) -> np.ndarray:
    if not np.ptp(planes) > 0:
        raise ImageFault("blank: all of its pixels are the same, or some are not numbers")
    pictures = (Image.fromarray(np.ascontiguousarray(plane, np.float32)) for plane in planes)
    resized = [picture.resize((size, size), Image.Resampling.BILINEAR) for picture in pictures]
    return np.stack([np.asarray(picture) for picture in resized]).clip(0, 1)
