"""A study's lateral beside its frontal, for the methods that use both."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from tadect.datasets.cache.reading import ImageCache
from tadect.schema.storage import read_parquet, read_table, write_parquet

log = logging.getLogger(__name__)


def write_laterals(folder: Path) -> None:
    """The first of each study in the splits. It goes by the study's id, in its cache too."""
    images = read_table(folder, "images").query("view == 'lateral'").sort_values("image_id")
    studies = read_table(folder, "splits")[["study_id", "patient_id", "split"]].drop_duplicates()
    laterals = studies.merge(images.drop_duplicates("study_id"), on="study_id")
    write_parquet(
        laterals.assign(image_id=laterals["study_id"]), folder / "laterals.parquet", "splits"
    )


def write_lateral_index(receipts: Sequence[Path], index: Path) -> None:
    """A study whose lateral can't be read goes on as one without."""
    rows = pd.concat([read_parquet(path, "cache_index") for path in receipts], ignore_index=True)
    if not (faults := rows.dropna(subset="reason")).empty:
        first = faults.iloc[0]
        log.warning(
            "%d laterals are left out. That of %s is %s",
            len(faults),
            *first[["image_id", "reason"]],
        )
    write_parquet(rows.drop(faults.index).drop(columns="reason"), index, "cache_index")


@dataclass(frozen=True)
class StudyViews:
    frontals: ImageCache
    laterals: ImageCache | None
    paired: bool

    def has_lateral(self, study_id: str) -> bool:
        return self.laterals is not None and study_id in self.laterals.image_ids

    def checksums(self, studies: pd.DataFrame) -> list[int | None]:
        """Return the checksums of all the images that `load` reads for these studies."""
        found = self.frontals.checksums(studies["image_id"])
        if self.paired and self.laterals:
            found += self.laterals.checksums(studies["study_id"])
        return found

    def load(self, study_id: str, image_id: str | None) -> np.ndarray:
        """[planes, H, W]. No `image_id` means the lateral. A lone frontal pairs with itself."""
        if image_id is None:
            assert self.laterals
            return self.laterals.load(study_id)
        frontal = self.frontals.load(image_id)
        if not self.paired:
            return frontal
        return np.concatenate(
            [frontal, self.load(study_id, None) if self.has_lateral(study_id) else frontal]
        )
