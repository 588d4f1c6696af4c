"""Pairs a study's lateral view with its frontal, for the methods that use both."""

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
    """Write each study's first lateral. Its image id is the study's id, in the cache too."""
    images = read_table(folder, "images").query("view == 'lateral'").sort_values("image_id")
    studies = read_table(folder, "splits")[["study_id", "patient_id", "split"]].drop_duplicates()
    laterals = studies.merge(images.drop_duplicates("study_id"), on="study_id")
    write_parquet(
        laterals.assign(image_id=laterals["study_id"]), folder / "laterals.parquet", "splits"
    )


def write_lateral_index(receipts: Sequence[Path], index: Path) -> None:
    """Index the readable laterals. A study whose lateral is unreadable counts as having none."""
    rows = pd.concat([read_parquet(path, "cache_index") for path in receipts], ignore_index=True)
    if not (failed := rows.dropna(subset="reason")).empty:
        first = failed.iloc[0]
        log.warning(
            "%d laterals are left out. That of %s is %s",
            len(failed),
            *first[["image_id", "reason"]],
        )
    write_parquet(rows.drop(failed.index).drop(columns="reason"), index, "cache_index")


@dataclass(frozen=True)
class StudyViews:
    frontals: ImageCache
    laterals: ImageCache | None
    paired: bool

    def has_lateral(self, study_id: str) -> bool:
        return self.laterals is not None and study_id in self.laterals.image_ids

    def checksums(self, studies: pd.DataFrame) -> list[int | None]:
        """Return the checksums of all the images that `load` reads for these studies."""
        checksums = self.frontals.checksums(studies["image_id"])
        if self.paired and self.laterals:
            checksums += self.laterals.checksums(studies["study_id"])
        return checksums

    def load(self, study_id: str, image_id: str | None) -> np.ndarray:
        """Return [view, H, W], or the lateral for no `image_id`. A lone frontal is repeated."""
        if image_id is None:
            assert self.laterals
            return self.laterals.load(study_id)
        frontal = self.frontals.load(image_id)
        if not self.paired:
            return frontal
        return np.concatenate(
            [frontal, self.load(study_id, None) if self.has_lateral(study_id) else frontal]
        )
