"""Fills one shard of the cache. No image is decoded twice, and none is ever dropped."""

import logging
import time
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tadect.config.run import ImageSettings
from tadect.datasets.cache.naming import in_shard
from tadect.datasets.cache.store import ShardStore
from tadect.files.images.doubts import TAGGED_LATERAL, doubts_about
from tadect.files.images.faults import ImageError
from tadect.files.images.loading import image_path, load_original
from tadect.schema.errors import InputError
from tadect.schema.storage import write_parquet, write_text

log = logging.getLogger(__name__)

RECEIPT_DTYPES = dict.fromkeys(["image_id", "file", "reason"], "str") | (
    dict.fromkeys(["offset", "length", "checksum", "size"], "Int64")
)
SAVE_EVERY_SECONDS = 60
# A shard that is mostly unreadable has not been downloaded yet.
TOLERATED_ERRORS, MAX_ERROR_SHARE = 5, 0.5


def list_shard(examples: pd.DataFrame, path: Path) -> None:
    """Write the paths of a shard's source images, one on each line, to download or delete."""
    write_text("".join(f"{name}\n" for name in in_shard(examples, path.stem)["path"]), path)


def fill_shard(
    examples: pd.DataFrame, root: Path, settings: ImageSettings, receipt: Path, max_share: float = 0
) -> None:
    """Cache the examples of the shard that `receipt` is named after."""
    folder, shard = receipt.parent, receipt.name.partition(".")[0]
    store, shard_examples = ShardStore(folder, shard), in_shard(examples, shard)
    # Shards from an earlier shard count may hold images whose originals are gone.
    others = [path.stem for path in folder.glob("*.contents") if path.stem[3:] != shard[3:]]
    earlier = [ShardStore(folder, name) for name in others]
    rows, last_save = [], time.monotonic()
    try:
        for row in shard_examples.to_dict("records"):
            image = row["image_id"]
            try:
                _ensure_cached(row, root, settings, store, earlier)
                location = {"file": store.pixels.name, "size": settings.size}
                rows.append({"image_id": image} | location | store.entries[image]._asdict())
            except ImageError as error:
                rows.append({"image_id": image, "reason": str(error)})
                log.info("%s is %s", row["path"], error)
            if time.monotonic() - last_save > SAVE_EVERY_SECONDS:
                store.save()
                last_save = time.monotonic()
                log.info("%d of %d images", len(rows), len(shard_examples))
    finally:
        store.save()
    table = pd.DataFrame(rows, columns=list(RECEIPT_DTYPES)).astype(RECEIPT_DTYPES)
    failed = shard_examples.merge(table.dropna(subset="reason"), on="image_id")
    if len(failed) > max(TOLERATED_ERRORS, max(MAX_ERROR_SHARE, max_share) * len(shard_examples)):
        first = failed.iloc[0]
        raise InputError(
            f"{len(failed)} of the {len(shard_examples)} images of shard {shard} can't be used: "
            f"{image_path(root, first['path'])} is {first['reason']}. The job's log has the rest. "
            "Finish the download and run again; what is cached already is kept."
        )
    write_parquet(table, receipt, "cache_index")


def _ensure_cached(
    row: Mapping[str, Any],
    root: Path,
    settings: ImageSettings,
    store: ShardStore,
    earlier: Sequence[ShardStore],
) -> None:
    image, origin = row["image_id"], source_signature(root, row)
    if pd.notna(row.get("fault")):
        raise ImageError(row["fault"])
    for candidate in (store, *earlier):
        entry = candidate.entries.get(image)
        if entry and origin in (None, entry.origin):
            if candidate is not store:
                store.append(image, candidate.read(image), entry.origin)
            return
    pixels = load_original(root, row, settings)
    for doubt in doubts_about(image_path(root, row["path"]), pixels, row["view"]):
        if doubt == TAGGED_LATERAL:
            raise ImageError("a lateral by its tags, so its `view` should say so")
        log.warning("%s: %s", row["path"], doubt)
    store.append(image, _to_bytes(pixels), str(origin))


def original_checksum(root: Path, row: Mapping[str, Any], settings: ImageSettings) -> int | None:
    """Return the checksum that the cache would give an original, or None if it can't be read."""
    try:
        return zlib.crc32(_to_bytes(load_original(root, row, settings)))
    except ImageError:
        return None


def _to_bytes(pixels: np.ndarray) -> bytes:
    return np.rint(255 * pixels).astype(np.uint8).tobytes()


def source_signature(root: Path, row: Mapping[str, Any]) -> str | None:
    """Return a source image's signature, or None if it is gone and the cached copy stands."""
    try:
        stat = image_path(root, row["path"]).stat()
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return None
    decode_fields = (
        row.get(name) for name in ("path", "rescale_slope", "rescale_intercept", "axes")
    )
    return " ".join(map(str, (*decode_fields, stat.st_size, stat.st_mtime_ns)))
