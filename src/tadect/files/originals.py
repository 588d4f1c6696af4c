"""One study of the user's own: a file, a CT's DICOM slices, or an image in memory."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from tadect.config.run import ImageSettings
from tadect.files.images.ct_series import Slice, read_stack
from tadect.files.images.doubts import doubts_about
from tadect.files.images.faults import ImageError
from tadect.files.images.loading import (
    load_radiograph,
    load_volume,
    radiograph_from_memory,
    windowed,
)
from tadect.schema.errors import InputError


@dataclass(frozen=True)
class Original:
    path: Path
    is_volume: bool
    series: tuple[Slice, ...] = ()
    """A CT's DICOM slices, in order along its axis."""
    description: str | None = None
    """Which volume it is, if its path holds several."""

    @property
    def name(self) -> str:
        return str(self.path)

    def load(self, settings: ImageSettings) -> np.ndarray:
        """Return [slice, row, column] pixels, quantised to 8 bits as in the workflow's cache."""
        try:
            if self.series:
                pixels = windowed(read_stack(self.series, settings.slices), settings)
            elif self.is_volume:
                pixels = load_volume(self.path, settings)
            else:
                pixels = load_radiograph(self.path, settings.size)
        except ImageError as error:
            raise InputError(unusable(self.path, error)) from error
        return _quantised(pixels)

    def doubts(self, pixels: np.ndarray) -> list[str]:
        """Return the reasons to doubt that the loaded `pixels` show what the model expects."""
        file = self.series[0].file if self.series else self.path
        return doubts_about(file, pixels, "axial" if self.is_volume else "frontal")


@dataclass(frozen=True)
class InMemory:
    """A radiograph as a PIL image, or as an [H, W] or [H, W, channel] array."""

    image: Image.Image | np.ndarray
    name: str
    is_volume = False
    description = None

    def load(self, settings: ImageSettings) -> np.ndarray:
        try:
            return _quantised(radiograph_from_memory(self.image, settings.size))
        except ImageError as error:
            raise InputError(f"{self.name} is {error}. Leave it out.") from error

    def doubts(self, pixels: np.ndarray) -> list[str]:
        return doubts_about(None, pixels, "frontal")


def _quantised(pixels: np.ndarray) -> np.ndarray:
    return np.divide(np.rint(255 * pixels), 255, dtype=np.float32)


def unusable(path: Path, reason: object) -> str:
    return f"{path} is {reason}. Export it again, or leave it out."
