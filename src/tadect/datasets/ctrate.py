"""CT-RATE, v1 or v2. A study is a scan, and its images are the scan's reconstructions."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from nibabel.orientations import aff2axcodes

from tadect.config.workflow import DatasetSettings
from tadect.datasets.release import Release
from tadect.datasets.sections import clean_text
from tadect.files.csv_files import CsvFile, find_csv
from tadect.schema.concepts import released_names
from tadect.schema.errors import InputError, all_of
from tadect.schema.tables import label_tuples

LABELS = released_names("ctrate")
SOURCE = "classifier"
VOLUME_NAME = r"(?P<image_id>(?P<study_id>(?P<patient_id>[a-z]+_\d+)_[a-z]+)_\d+)\.nii\.gz"
# The release calls its second part `valid` in some file names and `validation` in others.
PARTS = (("train", "train", "train"), ("valid", "validation", "test"))
ORIENTATION = "ImageOrientationPatient"


def read(root: Path, source: DatasetSettings, quick: bool = False) -> Release:
    folder = root if (root / "multi_abnormality_labels").is_dir() else root / "dataset"
    labels = [folder / "multi_abnormality_labels"]
    present = [names for names in PARTS if find_csv(labels, f"{names[0]}_predicted_labels.csv")]
    parts = all_of(partial(_read_part, folder, *names) for names in present or PARTS)
    volumes, tuples = (pd.concat([part[kind] for part in parts]) for kind in (0, 1))
    if folder != root:
        volumes["path"] = "dataset/" + volumes["path"]
    left_out = {"volumes_not_of_the_chest": sum(part[2] for part in parts)}
    return Release(volumes.drop_duplicates("study_id"), volumes, tuples, left_out=left_out)


def _read_part(
    folder: Path, part: str, long_name: str, split: str
) -> tuple[pd.DataFrame, pd.DataFrame, int]:
    """Return the volumes, their scans' tuples, and how many volumes are not of the chest."""
    is_v1 = _is_v1(folder, part)
    rescale = ["RescaleSlope", "RescaleIntercept"] if is_v1 else []
    required_columns = {
        f"multi_abnormality_labels/{part}_predicted_labels.csv": list(LABELS),
        f"radiology_text_reports/{long_name}_reports.csv": ["Findings_EN", "Impressions_EN"],
        f"metadata/{long_name}_metadata.csv": ["Rows", "Columns", *rescale],
    }
    labels, reports, metadata = all_of(
        partial(CsvFile.find, folder, name, ["VolumeName", *columns], [ORIENTATION])
        for name, columns in required_columns.items()
    )
    labels.check_pattern("VolumeName", VOLUME_NAME, "like train_1_a_1.nii.gz")
    listed = labels.rows["VolumeName"]
    # Sort by length first, so that reconstruction 2 comes before reconstruction 10.
    names = listed[~listed.isin(_not_chest(folder / "metadata" / f"no_chest_{part}.txt"))]
    names = names.sort_values().sort_values(key=lambda name: name.str.len(), kind="stable")
    for table in (labels, reports, metadata):
        table.check_unique("VolumeName")
        known = names.isin(table.rows["VolumeName"])
        labels.check("VolumeName", known, f"listed in {table.path.name} too")
        table.rows = table.rows[table.rows["VolumeName"].isin(names)]

    def by_volume(table: CsvFile, values: pd.Series) -> pd.Series:
        return names.map(values.set_axis(table.rows["VolumeName"]))

    volumes = names.str.extract(VOLUME_NAME)
    prefix = f"{part}/" if is_v1 else f"{part}_fixed/"
    volumes = volumes.assign(
        split=split,
        label_sources=SOURCE,
        findings=by_volume(reports, reports.rows["Findings_EN"].map(clean_text)),
        impression=by_volume(reports, reports.rows["Impressions_EN"].map(clean_text)),
        path=prefix + volumes["patient_id"] + "/" + volumes["study_id"] + "/" + names,
        view="axial",
        height=by_volume(metadata, metadata.sizes("Rows")),
        width=by_volume(metadata, metadata.sizes("Columns")),
        # v2 is already in HU, though the metadata still holds v1's slope and intercept.
        rescale_slope=by_volume(metadata, metadata.numbers("RescaleSlope")) if is_v1 else 1,
        rescale_intercept=by_volume(metadata, metadata.numbers("RescaleIntercept")) if is_v1 else 0,
        axes=by_volume(metadata, _axes(metadata)) if is_v1 else None,
    )
    scans = volumes["study_id"].drop_duplicates()
    tuples = label_tuples(labels.states(LABELS, binary=True), scans, SOURCE)
    return volumes, tuples, len(listed) - len(names)


def _is_v1(folder: Path, part: str) -> bool:
    """Detect the version from this part's folder, else the other's. The default is v2."""
    for name in (part, "train", "valid"):
        if (folder / f"{name}_fixed").is_dir() or (folder / name).is_dir():
            return not (folder / f"{name}_fixed").is_dir()
    return False


def _axes(metadata: CsvFile) -> pd.Series:
    """Return v1's axis codes from the metadata, since its NIfTI headers are wrong."""
    cells = metadata.rows.get(ORIENTATION, pd.Series("", metadata.rows.index))
    axes = cells.map({cell: _axis_codes(cell) for cell in cells.unique()})
    metadata.check(ORIENTATION, axes.notna() | (cells == ""), "six direction cosines in brackets")
    return axes


def _axis_codes(cosines: str) -> str | None:
    try:
        along_row, along_column = np.array(json.loads(cosines.replace("'", "")), float).reshape(
            2, 3
        )
        affine = np.eye(4)
        affine[:3, :3] = np.column_stack(
            [along_row, along_column, np.cross(along_row, along_column)]
        )
        # DICOM counts towards the left and the back, and NIfTI the other way.
        return "".join(aff2axcodes(np.diag([-1, -1, 1, 1]) @ affine))
    except (ValueError, TypeError):
        return None


def _not_chest(path: Path) -> set[str]:
    if not path.is_file():
        raise InputError(f"{path} is missing, and it lists the scans of heads. Download it.")
    lines = path.read_text("utf-8-sig").replace("\\", "/").split()
    return {line.rpartition("/")[2] for line in lines}
