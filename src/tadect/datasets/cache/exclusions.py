"""The images that could not be cached, and the index of those that were."""

import logging
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from tadect.datasets.cache.building import FEW_FAULTS
from tadect.schema.errors import InputError
from tadect.schema.storage import read_parquet, read_table, write_parquet, write_text

log = logging.getLogger(__name__)

LISTED = ["image_id", "study_id", "split", "path", "reason"]


def write_exclusions(folder: Path, receipts: Sequence[Path], max_share: float) -> None:
    """List the unusable images of the dataset in `folder`, and stop if they are too many."""
    examples = read_table(folder, "splits")
    faults = _merged(receipts).dropna(subset="reason")
    excluded = examples.merge(faults, on="image_id").sort_values("image_id")
    sheet = folder / "exclusions.csv"
    write_text(excluded[LISTED].map(_as_text).to_csv(index=False, lineterminator="\n"), sheet)
    if not excluded.empty:
        share, of_what = _largest_share(excluded, examples)
        first = excluded.iloc[0]
        fault = (
            f"{folder.name}: {len(excluded)} of {len(examples)} images can't be used, "
            f"{share:.1%} of {of_what}. {first['path']} is {first['reason']}; "
            f"{sheet} lists them all."
        )
        if share > max_share:
            _try_again(faults)
            if excluded["fault"].notna().any():
                (folder / "images.parquet").unlink()  # Their boxes are yet to be read.
            raise InputError(
                f"{fault} Download them and run again, or raise `cache.max_excluded_share` "
                f"(now {max_share:g}) to go on without them."
            )
        log.warning("%s", fault)
    write_parquet(excluded[LISTED], folder / "exclusions.parquet", "exclusions")


def write_index(folder: Path, receipts: Sequence[Path], index: Path) -> None:
    """Where each image lies. Every cache of a dataset must hold all that is not excluded."""
    rows = _merged(receipts)
    rows = rows[~rows["image_id"].isin(read_table(folder, "exclusions")["image_id"])]
    if not (faults := rows.dropna(subset="reason")).empty:
        _try_again(faults)
        first = faults.iloc[0]
        raise InputError(
            f"{index.parent} lacks {len(faults)} images that the dataset's first cache holds: the "
            f"original of {first['image_id']} is {first['reason']}. Download them and run again."
        )
    write_parquet(rows.drop(columns=["reason", "receipt"]), index, "cache_index")


def _largest_share(excluded: pd.DataFrame, examples: pd.DataFrame) -> tuple[float, str]:
    """Split by split too, since a test set that is half missing is a small share of the whole."""
    sizes, counts = examples["split"].value_counts(), excluded["split"].value_counts()
    by_split = [
        (n / sizes[split], f"'{split}'") for split, n in counts[counts > FEW_FAULTS].items()
    ]
    return max([(len(excluded) / len(examples), "all"), *by_split])


def _merged(receipts: Sequence[Path]) -> pd.DataFrame:
    tables = (read_parquet(path, "cache_index").assign(receipt=str(path)) for path in receipts)
    return pd.concat(tables, ignore_index=True)


def _try_again(faults: pd.DataFrame) -> None:
    """Without their receipts, the same command tries these images again, and only these."""
    for receipt in set(faults["receipt"]):
        Path(receipt).unlink()


def _as_text(cell: str) -> str:
    """A spreadsheet would run a manifest's path that starts like a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@")) else cell
