"""Checks a dataset's tables, its splits, and a sample of its images."""

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from tadect.config.run import ImageSettings
from tadect.config.workflow import DatasetSettings
from tadect.datasets.cache.store import ShardStore
from tadect.datasets.catalog import describe
from tadect.datasets.cohort import Cohort, require_reports
from tadect.datasets.label_balance import check_labels
from tadect.datasets.release import read_release
from tadect.datasets.sources import require
from tadect.datasets.splits import choose_examples
from tadect.files.images.doubts import doubts_about
from tadect.files.images.faults import ImageError
from tadect.files.images.loading import image_path, load_original
from tadect.preflight.targets import TargetsCheck
from tadect.schema.errors import InputError, all_of
from tadect.schema.tables import is_in
from tadect.training.overlap import HeldOutImages, check_against_parent

log = logging.getLogger(__name__)

SAMPLE_SIZE, SAMPLE_SECONDS, MAX_LISTED = 200, 6, 10


@dataclass(frozen=True)
class DatasetCheck:
    name: str
    source: DatasetSettings
    image_root: Path | None
    splits: Mapping[str, Any]
    needs_reports: bool
    images: ImageSettings
    cache: Path
    max_excluded_share: float
    targets: TargetsCheck | None = None
    parents: Sequence[Path] = ()
    """The `init_from` runs, whose training data must not be in this test split."""

    def __call__(self) -> str:
        if self.source.phantoms:
            return f"{self.source.phantoms.studies} synthetic phantoms, which a rule draws"
        require([(self.name, self.source)])
        assert self.source.root
        release = read_release(self.name, self.source.root, self.source, quick=True)
        studies, images = release.table("studies"), release.table("images")
        examples, _ = choose_examples(self.name, studies, images, **self.splits)
        steps = [partial(self._try_images, examples)]
        if self.needs_reports:
            steps.append(partial(require_reports, self.name, studies))  # type: ignore[arg-type]
        if describe(self.name).reader == "manifest":
            cohort = Cohort(self.name, examples, release.table("tuples"))
            steps.append(partial(check_labels, cohort))
        steps += [partial(self._check_parent, parent, examples) for parent in self.parents]
        summaries = all_of(steps)
        slices = self.images.slices if (examples["view"] == "axial").any() else 1
        gigabytes = len(examples) * slices * self.images.size**2 / 1e9
        counts = f"{len(studies):,} studies, {len(examples):,} images"
        cut = self.targets(examples[examples["split"] == "train"]) if self.targets else []
        size = f"{counts} to cache in {gigabytes:.1f} GB"
        return "; ".join([size, *filter(None, summaries), *cut])

    def _check_parent(self, parent: Path, examples: pd.DataFrame) -> str:
        test = examples[examples["split"] == "test"]
        images = HeldOutImages(test.head(SAMPLE_SIZE), self.image_root)
        check_against_parent(parent, self.name, test["patient_id"], images)
        return ""

    def _try_images(self, examples: pd.DataFrame) -> str:
        if self.image_root is None or not self.image_root.exists():
            return "no images tried, for want of their root"
        stores = (ShardStore(self.cache, path.stem) for path in self.cache.glob("*.contents"))
        cached = pd.Series([image for store in stores for image in store.entries])
        uncached = examples[~is_in(examples["image_id"], cached)]
        sample = uncached.sample(min(SAMPLE_SIZE, len(uncached)), random_state=0)
        errors, sampled, decoded, start = [], len(sample), 0, time.monotonic()
        doubted: list[str] = []
        for row in sample.to_dict("records"):
            path, elapsed = image_path(self.image_root, row["path"]), time.monotonic() - start
            # Once the time for decoding is up, a file only has to be there.
            if elapsed > SAMPLE_SECONDS and path.is_file() and path.stat().st_size:
                continue
            try:
                pixels = load_original(self.image_root, row, self.images)
                if doubts := doubts_about(path, pixels, row["view"]):
                    doubted.append(f"{path}: {' '.join(doubts)}")
                decoded += 1
            except ImageError as fault:
                errors.append(f"{path} is {fault}.")
        if doubted:
            listed = " ".join(doubted[:MAX_LISTED])
            log.warning("%d of %d decoded images are doubtful. %s", len(doubted), decoded, listed)
        if errors:
            count = f"{len(errors)} of {sampled} sampled images can't be used"
            if len(errors) > self.max_excluded_share * sampled:
                hint = "Download them, or raise `cache.max_excluded_share` to go on without them."
                raise InputError("\n".join([f"{count}. {hint}", *errors[:MAX_LISTED]]))
            log.warning("%s, and will be excluded: %s", count, " ".join(errors[:MAX_LISTED]))
        return f"{len(examples) - len(uncached):,} cached, {sampled} sampled, {decoded} decoded"
