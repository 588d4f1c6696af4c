"""Reads cached images for training and prediction."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from tadect.datasets.cache.store import read_pixels
from tadect.schema.storage import read_parquet


class ImageCache:
    """Keeps only the index in memory, and reads each image on demand."""

    def __init__(self, index: Path) -> None:
        rows = read_parquet(index, "cache_index")
        self.token_folder = index.resolve().with_name("tokens")
        """Where a frozen encoder's tokens are kept. A staged index links to the shared one."""
        self.image_ids = pd.Index(rows["image_id"])
        files, names = pd.factorize(rows["file"])
        self._files = [index.with_name(name) for name in names]
        # Arrays are used, since every DataLoader worker would end up copying Python objects.
        numbers = rows[["size", "offset", "length", "checksum"]].to_numpy(np.int64)
        self._locations = np.column_stack([files, numbers])

    def checksums(self, image_ids: Iterable[str]) -> list[int | None]:
        """Return the checksum of each image's pixels, or None for one that is not cached."""
        rows = self.image_ids.get_indexer(list(image_ids))
        return [int(self._locations[row, -1]) if row >= 0 else None for row in rows]

    def load(self, image_id: str) -> np.ndarray:
        """Return an image as [slice, row, column] in [0, 1]."""
        file, size, *location = self._locations[self.image_ids.get_loc(image_id)].tolist()
        pixels = np.frombuffer(read_pixels(self._files[file], *location), np.uint8)
        return np.divide(pixels.reshape(-1, size, size), 255, dtype=np.float32)
