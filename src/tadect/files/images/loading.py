"""Decodes and resizes any source image to the model's input."""

import re
import warnings
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image, ImageOps, ImageSequence

from tadect.config.run import ImageSettings
from tadect.files.images.checks import MAX_PIXELS, ImageError, check_size, image_errors, is_dicom
from tadect.files.images.intensity import by_bit_depth
from tadect.files.images.nifti import NOT_IN_HU, read_slices

# Pillow's warning is not needed, since `check_size` has a lower limit.
warnings.simplefilter("ignore", Image.DecompressionBombWarning)
LUMA = np.array([0.299, 0.587, 0.114], np.float32)
"""The weights of red, green and blue in a grey level, as Pillow has them."""
RASTER_FORMATS = ("JPEG", "PNG", "TIFF", "JPEG2000", "BMP")
DEEP_MODES = ("I", "F")
CTRATE_V2 = re.compile(r"(^|/)(train|valid)_fixed/")


def image_path(root: Path, path: str) -> Path:
    """Resolve an image's path. If `root` is a manifest file, paths are relative to its folder."""
    return (root.parent if root.is_file() else root) / path


def load_original(root: Path, row: Mapping[str, Any], settings: ImageSettings) -> np.ndarray:
    """Load a row of the `images` table as [slice, row, column] in [0, 1], or raise ImageError."""
    path = image_path(root, row["path"])
    if row["view"] != "axial":
        return load_radiograph(path, settings.size)
    axes = row["axes"] if pd.notna(row.get("axes")) else None
    try:
        return load_volume(path, settings, row["rescale_slope"], row["rescale_intercept"], axes)
    except ImageError as error:
        if str(error).startswith(NOT_IN_HU) and CTRATE_V2.search(row["path"]):
            raise ImageError(f"{error}. CT-RATE's v1 belongs in `train` and `valid`") from error
        raise


def load_radiograph(path: Path, size: int) -> np.ndarray:
    return _resize(read_radiograph(path, size)[None], size)


def read_radiograph(path: Path, size: int | None = None) -> np.ndarray:
    """Return [row, column] pixels for a model's `size`, or else with all that a viewer can show."""
    with image_errors(path) as magic:
        if is_dicom(path, magic):
            # Imported here, since pydicom is slow to load and most datasets have no DICOM.
            from tadect.files.images.dicom import read_dicom

            return read_dicom(path, clip=size is not None)
        return _read_raster(path, size)


def radiograph_from_memory(image: Image.Image | np.ndarray, size: int) -> np.ndarray:
    """Treat a PIL image, or an [H, W] or [H, W, channel] array, as if it were read from a file."""
    if isinstance(image, Image.Image):
        return _resize(_grey_levels(image)[None], size)
    if image.dtype == np.uint8:
        return radiograph_from_memory(Image.fromarray(image), size)
    if not np.isfinite(image).all():
        raise ImageError("not all numbers: it has a NaN or an infinity")
    return _resize(by_bit_depth(image if image.ndim == 2 else image[..., :3] @ LUMA)[None], size)


def load_volume(
    path: Path,
    settings: ImageSettings,
    slope: float = 1,
    intercept: float = 0,
    axes: str | None = None,
) -> np.ndarray:
    """Return evenly spaced axial slices from the feet up, anterior at the top, windowed in HU."""
    with image_errors(path):
        hounsfield = read_slices(path, settings.slices, slope, intercept, axes)
    return windowed(hounsfield, settings)


def windowed(hounsfield: np.ndarray, settings: ImageSettings) -> np.ndarray:
    low, high = settings.hu_window
    return _resize((hounsfield.clip(low, high) - low) / (high - low), settings.size)


def has_deep_pixels(path: Path) -> bool:
    """Return whether a file is a picture, not DICOM, with more than 8 bits. It reads the header."""
    try:
        with Image.open(path, formats=RASTER_FORMATS) as image:
            return image.mode.startswith(DEEP_MODES)
    except (OSError, Image.DecompressionBombError):
        return False


def _read_raster(path: Path, size: int | None) -> np.ndarray:
    try:
        image = Image.open(path, formats=RASTER_FORMATS)
    except Image.DecompressionBombError:
        raise ImageError(f"too large: over the limit of {MAX_PIXELS:,} pixels") from None
    with image:
        check_size(image.size, MAX_PIXELS)
        if image.format == "TIFF" and _is_a_stack(image):
            raise ImageError("not a radiograph: it has several pages")
        if size:
            # A JPEG decodes several times faster at a fraction of its size.
            image.draft("L", (2 * size, 2 * size))
        return _grey_levels(image)


def _grey_levels(image: Image.Image) -> np.ndarray:
    upright = ImageOps.exif_transpose(image)
    if not upright.mode.startswith(DEEP_MODES):
        return np.asarray(upright.convert("L"), np.float32) / 255
    return by_bit_depth(np.asarray(upright))


def _is_a_stack(image: Image.Image) -> bool:
    """Return whether a second page has the first one's size, and so is no thumbnail."""
    sizes = [page.size for page in islice(ImageSequence.Iterator(image), 2)]
    image.seek(0)
    return sizes[1:] == sizes[:1]


def _resize(slices: np.ndarray, size: int) -> np.ndarray:
    if not np.ptp(slices) > 0:
        raise ImageError("blank: all of its pixels are the same, or some are not numbers")
    images = (Image.fromarray(np.ascontiguousarray(pixels, np.float32)) for pixels in slices)
    resized = [image.resize((size, size), Image.Resampling.BILINEAR) for image in images]
    return np.stack([np.asarray(image) for image in resized]).clip(0, 1)
