"""The image cache's files, and how they are read."""

import os
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tadect.datasets.catalog import base_dataset
from tadect.schema.errors import InputError
from tadect.schema.storage import read_parquet, write_parquet

# One shard's pixel file and its table of contents.


class Entry(NamedTuple):
    offset: int
    length: int
    checksum: int
    origin: str
    """The source image's path, size and modification time, and its decoding parameters."""


def read_pixels(path: Path, offset: int, length: int, checksum: int) -> bytes:
    """Read and verify an image. The file is reopened, so that workers share no file offset."""
    try:
        with path.open("rb", buffering=0) as file:
            pixels = os.pread(file.fileno(), length, offset)
    except FileNotFoundError:
        pixels = b""
    if len(pixels) != length or zlib.crc32(pixels) != checksum:
        raise InputError(
            f"{path} is missing or damaged. Delete the files named {path.stem}.* beside it, and "
            "run again with `--forcerun cache_shard`."
        )
    return pixels


class ShardStore:
    def __init__(self, folder: Path, shard: str) -> None:
        self.pixels, self.contents = folder / f"{shard}.pixels", folder / f"{shard}.contents"
        self.entries: dict[str, Entry] = {}
        if self.contents.is_file() and self.pixels.is_file():
            size = self.pixels.stat().st_size
            rows: Any = read_parquet(self.contents, "cache_contents").itertuples(index=False)
            listed = {image: Entry(*entry) for image, *entry in rows}
            self.entries = {i: e for i, e in listed.items() if e.offset + e.length <= size}

    def read(self, image_id: str) -> bytes:
        return read_pixels(self.pixels, *self.entries[image_id][:3])

    def append(self, image_id: str, pixels: bytes, origin: str) -> None:
        """Append an image. What a killed job appended after its last `save` only wastes space."""
        self.pixels.parent.mkdir(parents=True, exist_ok=True)
        with self.pixels.open("ab") as file:
            entry = Entry(file.tell(), len(pixels), zlib.crc32(pixels), origin)
            file.write(pixels)
        self.entries[image_id] = entry

    def save(self) -> None:
        if not self.entries:
            return
        with self.pixels.open("rb+") as file:
            os.fsync(file.fileno())
        rows = [(image, *entry) for image, entry in self.entries.items()]
        table = pd.DataFrame(rows, columns=["image_id", *Entry._fields])
        write_parquet(table, self.contents, "cache_contents")


# Reads cached images for training and prediction.


class ImageCache:
    """Keeps only the index in memory, and reads each image on demand."""

    def __init__(self, index: Path) -> None:
        rows = read_parquet(index, "cache_index")
        cache = index.resolve().parent  # A staged index links to the shared one.
        dataset = cache.parent.parent / base_dataset(cache.parent.name)
        self.token_folder = dataset / cache.name / "tokens"
        """Where a frozen encoder's tokens are kept. A dataset's folds share them."""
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
