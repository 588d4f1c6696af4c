"""Filling one shard. Nothing is decoded twice, and nothing cached is ever dropped."""

import logging
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tadect.config.run import ImageSettings
from tadect.datasets.cache.naming import in_shard
from tadect.datasets.cache.store import ShardStore
from tadect.files.images.faults import ImageFault
from tadect.files.images.loading import load_original, original
from tadect.schema.errors import InputError
from tadect.schema.storage import write_parquet, write_text

log = logging.getLogger(__name__)

RECEIPT = dict.fromkeys(["image_id", "file", "reason"], "str") | (
    dict.fromkeys(["offset", "length", "checksum", "size"], "Int64")
)
SAVE_EVERY_SECONDS = 60
# A shard that is mostly unreadable has not been downloaded yet.
FEW_FAULTS, MOST = 5, 0.5


def list_shard(examples: pd.DataFrame, path: Path) -> None:
    """The originals that a shard needs, a line each, to download or to delete."""
    write_text("".join(f"{name}\n" for name in in_shard(examples, path.stem)["path"]), path)


def fill_shard(
    examples: pd.DataFrame, root: Path, settings: ImageSettings, receipt: Path, max_share: float = 0
) -> None:
    """Cache the examples of the shard that `receipt` is named after."""
    folder, shard = receipt.parent, receipt.name.partition(".")[0]
    store, wanted = ShardStore(folder, shard), in_shard(examples, shard)
    # Shards of another count may hold images whose originals are gone.
    others = [path.stem for path in folder.glob("*.contents") if path.stem[3:] != shard[3:]]
    earlier = [ShardStore(folder, name) for name in others]
    rows, saved = [], time.monotonic()
    try:
        for row in wanted.to_dict("records"):
            image = row["image_id"]
            try:
                _ensure_cached(row, root, settings, store, earlier)
                where = {"file": store.pixels.name, "size": settings.size}
                rows.append({"image_id": image} | where | store.entries[image]._asdict())
            except ImageFault as fault:
                rows.append({"image_id": image, "reason": str(fault)})
                log.info("%s is %s", row["path"], fault)
            if time.monotonic() - saved > SAVE_EVERY_SECONDS:
                store.save()
                saved = time.monotonic()
                log.info("%d of %d images", len(rows), len(wanted))
    finally:
        store.save()
    table = pd.DataFrame(rows, columns=list(RECEIPT)).astype(RECEIPT)
    faults = wanted.merge(table.dropna(subset="reason"), on="image_id")
    if len(faults) > max(FEW_FAULTS, max(MOST, max_share) * len(wanted)):
        first = faults.iloc[0]
        raise InputError(
            f"{len(faults)} of the {len(wanted)} images of shard {shard} can't be used: "
            f"{original(root, first['path'])} is {first['reason']}. The job's log has the rest. "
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
    image, origin = row["image_id"], origin_of(root, row)
    if pd.notna(row.get("fault")):
        raise ImageFault(row["fault"])
    for holder in (store, *earlier):
        entry = holder.entries.get(image)
        if entry and origin in (None, entry.origin):
            if holder is not store:
                store.append(image, holder.read(image), entry.origin)
            return
    store.append(image, cached_pixels(root, row, settings), str(origin))


def cached_pixels(root: Path, row: Mapping[str, Any], settings: ImageSettings) -> bytes:
    """Decode an original to the bytes that the cache holds of it."""
    return np.rint(255 * load_original(root, row, settings)).astype(np.uint8).tobytes()


def origin_of(root: Path, row: Mapping[str, Any]) -> str | None:
    """Describe an original, or return None if it is gone, so that the cached image stands."""
    try:
        found = original(root, row["path"]).stat()
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return None
    read_as = (row.get(name) for name in ("path", "rescale_slope", "rescale_intercept", "axes"))
    return " ".join(map(str, (*read_as, found.st_size, found.st_mtime_ns)))
