"""CT-RATE, v1 or v2. A study is a scan, and its images are the scan's reconstructions."""

from pathlib import Path, PurePosixPath

import pandas as pd

from tadect.config.workflow import DatasetSettings
from tadect.datasets.csv_files import CsvFile
from tadect.datasets.release import Release
from tadect.datasets.sections import clean_text
from tadect.schema.concepts import released_names
from tadect.schema.errors import InputError

LABELS = released_names("ctrate")
SOURCE = "classifier"
VOLUME_NAME = r"(?P<image_id>(?P<study_id>(?P<patient_id>[a-z]+_\d+)_[a-z]+)_\d+)\.nii\.gz"
# The release calls its second part `valid` in some file names and `validation` in others.
PARTS = (("train", "train", "train"), ("valid", "validation", "test"))


def read(root: Path, source: DatasetSettings) -> Release:
    parts = [_read_part(root / "dataset", *names) for names in PARTS]
    volumes, tuples = (pd.concat(frames) for frames in zip(*parts, strict=True))
    return Release(volumes.drop_duplicates("study_id"), volumes, tuples)


def _read_part(folder: Path, part: str, long_name: str, split: str) -> tuple[pd.DataFrame, ...]:
    labels = CsvFile.find(
        folder / "multi_abnormality_labels", f"{part}_predicted_labels.csv", ["VolumeName", *LABELS]
    )
    reports = CsvFile.find(
        folder / "radiology_text_reports",
        f"{long_name}_reports.csv",
        ["VolumeName", "Findings_EN", "Impressions_EN"],
    )
    metadata = CsvFile.find(
        folder / "metadata",
        f"{long_name}_metadata.csv",
        ["VolumeName", "RescaleSlope", "RescaleIntercept", "Rows", "Columns"],
    )
    labels.check_pattern("VolumeName", VOLUME_NAME, "like train_1_a_1.nii.gz")
    for table in (labels, reports, metadata):
        table.check_unique("VolumeName")
        listed = labels.rows["VolumeName"].isin(table.rows["VolumeName"])
        labels.check("VolumeName", listed, f"listed in {table.path.name} too")

    names = labels.rows["VolumeName"].sort_values()
    names = names[~names.isin(_not_chest(folder / "metadata" / f"no_chest_{part}.txt"))]
    volumes = names.str.extract(VOLUME_NAME)

    def joined(table: CsvFile, values: pd.Series) -> pd.Series:
        return names.map(values.set_axis(table.rows["VolumeName"]))

    # v2 is already in HU, though the metadata still holds v1's slope and intercept.
    is_v2 = (folder / f"{part}_fixed").is_dir()
    top = f"dataset/{part}_fixed/" if is_v2 else f"dataset/{part}/"
    volumes = volumes.assign(
        split=split,
        label_sources=SOURCE,
        findings=joined(reports, reports.rows["Findings_EN"].map(_text)),
        impression=joined(reports, reports.rows["Impressions_EN"].map(_text)),
        path=top + volumes["patient_id"] + "/" + volumes["study_id"] + "/" + names,
        view="axial",
        height=joined(metadata, metadata.numbers("Rows")),
        width=joined(metadata, metadata.numbers("Columns")),
        rescale_slope=1 if is_v2 else joined(metadata, metadata.numbers("RescaleSlope")),
        rescale_intercept=0 if is_v2 else joined(metadata, metadata.numbers("RescaleIntercept")),
    )
    return volumes, labels.label_tuples(volumes["study_id"].drop_duplicates(), LABELS, SOURCE)


def _text(cell: str) -> str | None:
    return None if cell.rstrip(".").lower() == "not given" else clean_text(cell)


def _not_chest(path: Path) -> set[str]:
    if not path.is_file():
        raise InputError(
            f"{path} is missing. Download it: it lists the volumes that are not of the chest."
        )
    return {PurePosixPath(line).name for line in path.read_text("utf-8-sig").split()}
