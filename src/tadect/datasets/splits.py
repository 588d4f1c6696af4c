"""The examples that TA-DECT trains and is scored on: one row for each image that is used."""

import logging
from pathlib import Path
from typing import Literal

import pandas as pd

from tadect.datasets.catalog import DATASETS
from tadect.datasets.deoverlap import deoverlap
from tadect.datasets.hashing import hash_share
from tadect.datasets.release import read_table
from tadect.schema.errors import InputError
from tadect.schema.storage import write_json, write_parquet
from tadect.schema.tables import SPLITS

log = logging.getLogger(__name__)


def write_splits(
    dataset: str,
    root: Path,
    folder: Path,
    deoverlap_by: Literal["studies", "patients"] | None = None,
    validation_share: float | None = None,
) -> None:
    """Write `splits.parquet` and, in `splits.json`, what was left out and why."""
    studies, counts = read_table(folder, "studies"), dict[str, int]()
    if validation_share:
        studies = _cut_validation(dataset, studies, validation_share)
    if deoverlap_by:
        held_out = folder.with_name(str(DATASETS[dataset].held_out))
        studies, counts = deoverlap(studies, read_table(held_out, "studies"), deoverlap_by)
        _check_files(root, read_table(held_out, "images")["path"], dataset)
    examples = _choose_images(studies, read_table(folder, "images"))
    counts["studies_without_usable_image"] = len(studies) - examples["study_id"].nunique()
    for split in SPLITS:
        counts[f"{split}_studies"] = examples.loc[examples["split"] == split, "study_id"].nunique()
        if not counts[f"{split}_studies"]:
            raise InputError(
                f"{root} gives no '{split}' study with a frontal image or a volume. Check that "
                f"`datasets.{dataset}.root` holds the whole download, with its images unpacked."
            )
    _check_patients(examples, root)
    _check_files(root, examples["path"], dataset)
    write_parquet(examples, folder / "splits.parquet", "splits")
    write_json(counts, folder / "splits.json", "counts")
    log.info("%s: %s", dataset, counts)


def _cut_validation(dataset: str, studies: pd.DataFrame, share: float) -> pd.DataFrame:
    drawn = studies["patient_id"].map(lambda patient: hash_share(dataset, patient)) < share
    return studies.assign(
        split=studies["split"].mask(drawn & (studies["split"] == "train"), "validate")
    )


def _choose_images(studies: pd.DataFrame, images: pd.DataFrame) -> pd.DataFrame:
    """Every frontal for training; otherwise a study's first frontal, or its first volume."""
    usable = studies.merge(images[images["view"].isin(["frontal", "axial"])], on="study_id")
    # By length first, so that reconstruction 2 comes before reconstruction 10.
    usable = usable.assign(length=usable["image_id"].str.len())
    usable = usable.sort_values(["study_id", "length", "image_id"]).drop(columns="length")
    trains_on_all = (usable["split"] == "train") & (usable["view"] == "frontal")
    return usable[trains_on_all | ~usable["study_id"].duplicated()]


def _check_patients(examples: pd.DataFrame, root: Path) -> None:
    splits_of_patient = examples.groupby("patient_id")["split"].nunique()
    if leaked := list(splits_of_patient.index[splits_of_patient > 1]):
        raise InputError(
            f"{root}: {len(leaked)} patients are in more than one split, such as {leaked[0]}. "
            "Restore the released split file."
        )


def _check_files(root: Path, paths: pd.Series, dataset: str) -> None:
    if absent := [p for p in paths if not ((root / p).is_file() and (root / p).stat().st_size)]:
        raise InputError(
            f"{len(absent)} of {len(paths)} images are missing or empty, such as "
            f"{root / absent[0]}. Finish the download from {DATASETS[dataset].url}"
        )
