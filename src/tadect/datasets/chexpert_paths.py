"""Parses CheXpert's image paths, and finds the files in each layout of the download."""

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
    images = ids_from_paths(table.rows[column])
    table.check(column, ~images["image_id"].duplicated(), "listed only once")
    return images


def ids_from_paths(paths: pd.Series) -> pd.DataFrame:
    """Extract the ids. A study's id includes its patient's, since `study1` recurs."""
    images = paths.str.extract(IMAGE_PATH)
    images["study_id"] = images["patient_id"] + "_" + images["study"]
    return images.assign(image_id=images["study_id"] + "_" + images["name"])


class ImageFolders:
    """Finds each patient's folder by listing a few others, and opens no image."""

    def __init__(self, root: Path, release_dirs: Sequence[Path]) -> None:
        self.root, self.default_dir = root, release_dirs[0]
        # The full release comes in batches, each with some of the patients directly in it.
        batches = sorted(root.glob("CheXpert-v1.0 batch*/"))
        parts = [
            release_dir / part
            for release_dir in release_dirs
            for part in ("train", "valid", "test")
        ]
        candidates = [(folder, ".jpg") for folder in (*parts, *batches)]
        # CheXpert Plus says .jpg in its tables, whatever the files are.
        for name, suffix in (("PNG", ".png"), ("DICOM", ".dcm"), ("DICOM/Uncompressed", ".dcm")):
            candidates += [(root / name / part, suffix) for part in ("train", "valid")]
        self.patient_dirs: dict[str, tuple[str, str]] = {}
        for folder, suffix in reversed(candidates):
            if folder.is_dir():
                location = self._stored_path(folder), suffix
                self.patient_dirs |= dict.fromkeys(os.listdir(folder), location)  # noqa: PTH208

    def paths(self, images: pd.DataFrame) -> list[str]:
        paths = []
        defaults = {
            part: self._stored_path(self.default_dir / part) for part in set(images["part"])
        }
        for part, patient, study, name in images[
            ["part", "patient_id", "study", "name"]
        ].to_numpy():
            folder, suffix = self.patient_dirs.get(patient, (defaults[part], ".jpg"))
            paths.append(f"{folder}/{patient}/{study}/{name}{suffix}")
        return paths

    def _stored_path(self, folder: Path) -> str:
        is_inside = folder.is_relative_to(self.root)
        return (folder.relative_to(self.root) if is_inside else folder.absolute()).as_posix()
