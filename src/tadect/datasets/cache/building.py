"""Builds the image cache: its shards, the images that it leaves out, and its index."""

import logging
import time
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tadect.config.run import ImageSettings
from tadect.datasets.cache.naming import in_shard, scaling_note
from tadect.datasets.cache.reading import ShardStore, read_pixels
from tadect.files.images.checks import TAGGED_LATERAL, ImageError, doubts_about
from tadect.files.images.intensity import MARKER_SHARE
from tadect.files.images.loading import has_deep_pixels, image_path, load_original
from tadect.schema.errors import InputError
from tadect.schema.formulas import escape_formula
from tadect.schema.storage import read_parquet, read_table, write_parquet, write_text
from tadect.schema.tables import SPLITS, is_in

log = logging.getLogger(__name__)


# Fills one shard of the cache. No image is decoded twice, and none is ever dropped.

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
    if not scaling_note(receipt).is_file():
        write_text("", scaling_note(receipt))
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
            if _is_too_dark(row, root, settings, candidate):
                continue
            if candidate is not store:
                store.append(image, candidate.read(image), entry.origin)
            return
    pixels = load_original(root, row, settings)
    for doubt in doubts_about(image_path(root, row["path"]), pixels, row["view"]):
        if doubt == TAGGED_LATERAL:
            raise ImageError("a lateral by its tags, so its `view` should say so")
        log.warning("%s: %s", row["path"], doubt)
    store.append(image, _to_bytes(pixels), str(origin))


def note_scaling(examples: Path, root: Path, settings: ImageSettings, receipt: Path) -> str:
    """Look through an earlier release's shard once, and return the text of its `scaling_note`."""
    store = ShardStore(receipt.parent, receipt.name.partition(".")[0])
    rows = read_parquet(examples, "splits")
    cached = rows[is_in(rows["image_id"], pd.Series(list(store.entries)))].to_dict("records")
    note = "13 or 15 bits" * any(_is_too_dark(row, root, settings, store) for row in cached)
    with suppress(OSError):  # A dry run may be in a folder that is read-only.
        write_text(note, scaling_note(receipt))
    return note


def _is_too_dark(
    row: Mapping[str, Any], root: Path, settings: ImageSettings, store: ShardStore
) -> bool:
    """Return whether an earlier release cached 13 or 15 bit pixels at half their brightness."""
    path, image = image_path(root, row["path"]), row["image_id"]
    # The checks are in order of their cost, so that few originals are opened and fewer decoded.
    if path.suffix.lower() in (".jpg", ".jpeg", ".dcm", ".gz") or not has_deep_pixels(path):
        return False
    if (np.frombuffer(store.read(image), np.uint8) > 128).mean() > MARKER_SHARE:
        return False
    return original_checksum(root, row, settings) not in (None, store.entries[image].checksum)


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


# The images that could not be cached or would leak, and the index of the others.

COLUMNS = ["image_id", "study_id", "split", "path", "reason"]


def write_exclusions(folder: Path, receipts: Sequence[Path], max_share: float) -> None:
    """List the unusable images of the dataset in `folder`, and stop if they are too many."""
    examples = read_table(folder, "splits")
    cached = _read_receipts(receipts)
    failed = cached.dropna(subset="reason")
    excluded = examples.merge(failed, on="image_id").sort_values("image_id")
    leaking = _leaking(examples.merge(cached[cached["reason"].isna()], on="image_id"))
    listed, csv_path = pd.concat([excluded[COLUMNS], leaking[COLUMNS]]), folder / "exclusions.csv"
    write_text(listed.map(escape_formula).to_csv(index=False, lineterminator="\n"), csv_path)
    if not leaking.empty:
        log.warning(
            "%s: %d images are left out, since their patients have a picture that is also held "
            "out under another id. %s lists them.",
            folder.name,
            len(leaking),
            csv_path,
        )
    if not excluded.empty:
        share, scope = _largest_share(excluded, examples)
        first = excluded.iloc[0]
        message = (
            f"{folder.name}: {len(excluded)} of {len(examples)} images can't be used, "
            f"{share:.1%} of {scope}. {first['path']} is {first['reason']}; "
            f"{csv_path} lists them all."
        )
        if share > max_share:
            _delete_receipts(failed)
            if excluded["fault"].notna().any():
                (folder / "images.parquet").unlink()  # Their boxes are yet to be read.
            raise InputError(
                f"{message} Download them and run again, or raise `cache.max_excluded_share` "
                f"(now {max_share:g}) to go on without them."
            )
        log.warning("%s", message)
    write_parquet(listed, folder / "exclusions.parquet", "exclusions")


def write_index(folder: Path, receipts: Sequence[Path], index: Path) -> None:
    """Write each image's location. Every cache must hold all images that are not excluded."""
    rows = _read_receipts(receipts)
    rows = rows[~rows["image_id"].isin(read_table(folder, "exclusions")["image_id"])]
    if not (failed := rows.dropna(subset="reason")).empty:
        _delete_receipts(failed)
        first = failed.iloc[0]
        raise InputError(
            f"{index.parent} lacks {len(failed)} images that the dataset's first cache holds: the "
            f"original of {first['image_id']} is {first['reason']}. Download them and run again."
        )
    write_parquet(rows.drop(columns=["reason", "receipt"]), index, "cache_index")


def _leaking(cached: pd.DataFrame) -> pd.DataFrame:
    """Return the images of the patients who have a picture that a later split has too.

    The test split is left as it is, so that it stays the released one.
    """
    alike = cached[cached["checksum"].duplicated(keep=False)]
    # A large dataset has equal checksums by chance.
    locations = alike[["receipt", "file", "offset", "length", "checksum"]].to_numpy().tolist()
    pixels = (read_pixels(Path(at).with_name(file), *where) for at, file, *where in locations)
    digests = [sha256(image).digest() for image in pixels]
    alike = alike.assign(pixels=digests, order=alike["split"].map(SPLITS.index))
    is_leak = alike["order"] < alike.groupby("pixels")["order"].transform("max")
    leaking = cached[cached["patient_id"].isin(alike.loc[is_leak, "patient_id"])]
    return leaking.assign(reason="of a patient with the same picture as a held-out study")


def _largest_share(excluded: pd.DataFrame, examples: pd.DataFrame) -> tuple[float, str]:
    """Return the largest excluded share, overall or in one split, and where it is."""
    sizes, counts = examples["split"].value_counts(), excluded["split"].value_counts()
    by_split = [
        (n / sizes[split], f"'{split}'") for split, n in counts[counts > TOLERATED_ERRORS].items()
    ]
    return max([(len(excluded) / len(examples), "all"), *by_split])


def _read_receipts(receipts: Sequence[Path]) -> pd.DataFrame:
    tables = (read_parquet(path, "cache_index").assign(receipt=str(path)) for path in receipts)
    return pd.concat(tables, ignore_index=True)


def _delete_receipts(failed: pd.DataFrame) -> None:
    """Delete the failed images' receipts, so that a rerun retries only those images."""
    for receipt in set(failed["receipt"]):
        Path(receipt).unlink()
