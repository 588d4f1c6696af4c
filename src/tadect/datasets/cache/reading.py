"""The cache as training and prediction read it."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from tadect.datasets.cache.store import read_pixels
from tadect.schema.storage import read_parquet


class ImageCache:
    """Holds the index alone, and reads an image when it is asked for."""

    def __init__(self, index: Path) -> None:
        rows = read_parquet(index, "cache_index")
        self.token_folder = index.with_name("tokens")
        """Where a frozen encoder's tokens of these images are kept."""
        self.image_ids = pd.Index(rows["image_id"])
        files, names = pd.factorize(rows["file"])
        self._files = [index.with_name(name) for name in names]
        # Arrays, not Python objects, which each of a loader's workers would end up copying.
        numbers = rows[["size", "offset", "length", "checksum"]].to_numpy(np.int64)
        self._places = np.column_stack([files, numbers])

    def checksums(self, image_ids: Iterable[str]) -> list[int | None]:
        """Return the checksum of each image's pixels, or None for one that is not cached."""
        rows = self.image_ids.get_indexer(list(image_ids))
        return [int(self._places[row, -1]) if row >= 0 else None for row in rows]

    def load(self, image_id: str) -> np.ndarray:
        """[slice, row, column] in [0, 1]."""
        file, size, *place = self._places[self.image_ids.get_loc(image_id)].tolist()
        pixels = np.frombuffer(read_pixels(self._files[file], *place), np.uint8)
        return np.divide(pixels.reshape(-1, size, size), 255, dtype=np.float32)
