"""Checks that the cached images still match their originals."""

import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from tadect.config.run import ImageSettings
from tadect.datasets.cache.building import original_checksum, source_signature
from tadect.datasets.cache.store import Entry, ShardStore
from tadect.files.images.loading import image_path
from tadect.schema.errors import InputError
from tadect.schema.storage import read_parquet
from tadect.schema.tables import is_in

log = logging.getLogger(__name__)

MAX_LISTED = 10


class Cache(NamedTuple):
    examples: Path
    """The table of the images that it holds."""
    settings: ImageSettings
    receipts: Sequence[Path]


@dataclass(frozen=True)
class CachedImagesCheck:
    """Compares sizes and dates, and then the pixels of those originals whose size or date differs.

    A deleted original is no change.
    """

    root: Path
    caches: Sequence[Cache]
    seconds: float

    def __call__(self) -> str:
        deadline = time.monotonic() + self.seconds
        changed: dict[str, None] = {}
        stale: dict[Path, None] = {}
        compared = skipped = 0
        for cache, receipt, row, entry in self._cached():
            if time.monotonic() > deadline:
                skipped += 1
                continue
            compared += 1
            # Once an image is known to have changed, another cache's copy needs no decoding.
            if source_signature(self.root, row) not in (None, entry.origin) and (
                row["path"] in changed
                or original_checksum(self.root, row, cache.settings) != entry.checksum
            ):
                changed[row["path"]] = stale[receipt] = None
        if skipped:
            log.warning(
                "%d cached images were not compared with their originals, for lack of time. "
                "Give it longer with --seconds.",
                skipped,
            )
        if changed:
            # If images were skipped, any other shard may be stale too.
            forced = (
                "cache_shard" if skipped or len(stale) > MAX_LISTED else " ".join(map(str, stale))
            )
            message = (
                f"{len(changed)} of the images changed after they were cached. Run `snakemake data "
                f"--forcerun {forced}` with your usual --cores and --configfile. The runs that "
                "read them are then made again."
            )
            names = [
                f"{image_path(self.root, path)} has changed." for path in [*changed][:MAX_LISTED]
            ]
            raise InputError("\n".join([message, *names]))
        return f"{compared:,} compared with their originals, and none has changed"

    def _cached(self) -> Iterator[tuple[Cache, Path, Mapping[str, Any], Entry]]:
        """Yield the images of the finished shards. The job of any other is still to run."""
        for cache in (cache for cache in self.caches if cache.examples.is_file()):
            examples = read_parquet(cache.examples, "splits")
            for receipt in (path for path in cache.receipts if path.is_file()):
                entries = ShardStore(receipt.parent, receipt.name.partition(".")[0]).entries
                listed = read_parquet(receipt, "cache_index").dropna(subset="checksum")
                rows = examples[is_in(examples["image_id"], listed["image_id"])]
                for row in rows.to_dict("records"):
                    if entry := entries.get(row["image_id"]):
                        yield cache, receipt, row, entry
