"""The images that could not be cached or would leak, and the index of the others."""

import logging
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

import pandas as pd

from tadect.datasets.cache.building import TOLERATED_ERRORS
from tadect.datasets.cache.store import read_pixels
from tadect.schema.errors import InputError
from tadect.schema.formulas import escape_formula
from tadect.schema.storage import read_parquet, read_table, write_parquet, write_text
from tadect.schema.tables import SPLITS

log = logging.getLogger(__name__)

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
