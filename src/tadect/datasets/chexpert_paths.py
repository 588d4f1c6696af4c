"""CheXpert's image paths: what they name, and where each way of downloading puts the files."""

import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from tadect.files.csv_files import CsvFile

# Whatever comes before the part is the name of the release's folder, which users change.
IMAGE_PATH = (
    r"(?:.*/)?(?P<part>train|valid|test)/(?P<patient_id>patient\d+)/(?P<study>study\d+)/"
    r"(?P<name>view\d+_(?P<view>frontal|lateral))\.\w+"
)
EXPECTED = "like train/patient00001/study1/view1_frontal.jpg"


def parse_paths(table: CsvFile, column: str) -> pd.DataFrame:
    table.rows[column] = table.rows[column].str.replace("\\", "/")
    table.check_pattern(column, IMAGE_PATH, EXPECTED)
    images = named_by(table.rows[column])
    table.check(column, ~images["image_id"].duplicated(), "listed only once")
    return images


def named_by(paths: pd.Series) -> pd.DataFrame:
    """`study1` recurs, so a study's id holds its patient's."""
    images = paths.str.extract(IMAGE_PATH)
    images["study_id"] = images["patient_id"] + "_" + images["study"]
    return images.assign(image_id=images["study_id"] + "_" + images["name"])


class ImageFolders:
    """Finds each patient's folder by listing a few others, and opens no image."""

    def __init__(self, root: Path, homes: Sequence[Path]) -> None:
        self.root, self.home = root, homes[0]
        # The full release comes in batches, each with some of the patients directly in it.
        batches = sorted(root.glob("CheXpert-v1.0 batch*/"))
        parts = [home / part for home in homes for part in ("train", "valid", "test")]
        places = [(folder, ".jpg") for folder in (*parts, *batches)]
        # CheXpert Plus says .jpg in its tables, whatever the files are.
        for name, suffix in (("PNG", ".png"), ("DICOM", ".dcm"), ("DICOM/Uncompressed", ".dcm")):
            places += [(root / name / part, suffix) for part in ("train", "valid")]
        self.found: dict[str, tuple[str, str]] = {}
        for folder, suffix in reversed(places):
            if folder.is_dir():
                place = self._shown(folder), suffix
                self.found |= dict.fromkeys(os.listdir(folder), place)  # noqa: PTH208

    def paths(self, images: pd.DataFrame) -> list[str]:
        paths, expected = (
            [],
            {part: self._shown(self.home / part) for part in set(images["part"])},
        )
        for part, patient, study, name in images[
            ["part", "patient_id", "study", "name"]
        ].to_numpy():
            folder, suffix = self.found.get(patient, (expected[part], ".jpg"))
            paths.append(f"{folder}/{patient}/{study}/{name}{suffix}")
        return paths

    def _shown(self, folder: Path) -> str:
        inside = folder.is_relative_to(self.root)
        return (folder.relative_to(self.root) if inside else folder.absolute()).as_posix()
