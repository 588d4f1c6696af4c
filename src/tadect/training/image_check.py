"""Whether an image is laid out like those that a run was validated on.

It compares histograms of oriented gradients (Dalal and Triggs, CVPR 2005), and uses no network, so
it serves every kind of method. `docs/results.md` says how the constants were chosen.
"""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from PIL import Image

from tadect.datasets.cache.reading import ImageCache
from tadect.datasets.cohort import Cohort
from tadect.datasets.hashing import in_hashed_order
from tadect.schema.errors import InputError
from tadect.schema.paths import RECORD_FILE, RUN_FOLDERS, ResultsPaths
from tadect.schema.storage import check_stamp, stamp
from tadect.training.progress import tables_and_index

log = logging.getLogger(__name__)

SIDE, CELLS, DIRECTIONS = 32, 8, 12
CELL_BLUR, WEAK_EDGE = 0.7, 0.3
WINDOWS = [(0, 0, 1, 1), *((x, y, x + 0.8, y + 0.8) for x, y in product((0, 0.1, 0.2), repeat=2))]
"""The whole image and nine crops, since hospitals frame a chest differently."""
SHARE_OF_MEDIAN, MAX_REFUSED_SHARE = 0.6, 0.02
# An average of fewer patients than the first number would be too close to one of them to share.
MIN_PATIENTS, ENOUGH_PATIENTS, MAX_PATIENTS = 10, 50, 300
UNLIKE = "It does not look like this model's validation images"


@dataclass(frozen=True)
class ImageCheck:
    template: np.ndarray
    """The patients' mean histogram, as 8-bit integers."""
    threshold: float
    patients: int

    @classmethod
    def calibrate(cls, histograms: np.ndarray) -> Self:
        """Fit the check to [patient, window, bin] histograms."""
        mean = histograms[:, 0].mean(axis=0)
        template = np.rint(127 * mean / np.abs(mean).max()).astype(np.int8)
        scores = _likeness(histograms, template)
        # The quantile takes over where a dataset's own images are very varied.
        lowest = np.quantile(scores, MAX_REFUSED_SHARE, method="higher")
        threshold = min(SHARE_OF_MEDIAN * np.median(scores), lowest)
        return cls(template, round(float(threshold), 2), len(histograms))

    @classmethod
    def from_record(cls, record: Mapping[str, Any], path: Path) -> Self:
        check_stamp(record, "image_check", path)
        template = np.frombuffer(bytes.fromhex(record["template"]), np.int8)
        return cls(
            template.reshape(CELLS * CELLS * DIRECTIONS), record["threshold"], record["patients"]
        )

    def record(self) -> dict[str, Any]:
        numbers = {"patients": self.patients, "threshold": self.threshold}
        return stamp("image_check") | numbers | {"template": self.template.tobytes().hex()}

    def doubts(self, pixels: np.ndarray) -> list[str]:
        """Return a reason to refuse [slice, row, column] pixels, if there is one."""
        histograms = histograms_of(pixels)
        if (likeness := _likeness(histograms, self.template)) < self.threshold:
            return [
                f"{UNLIKE} (likeness {likeness:.2f}, where {self.threshold:.2f} is needed). It may "
                "be a lateral, turned, inverted or no chest."
            ]
        # Phantoms and axial slices are so symmetric that they pass the threshold either way up.
        cells = self.template.reshape(CELLS, CELLS, DIRECTIONS)
        half_turned = np.roll(cells[::-1, ::-1], DIRECTIONS // 2, axis=-1).ravel()
        if _likeness(histograms, half_turned) > likeness:
            return [f"{UNLIKE}, which it fits better upside down."]
        return []


def calibrated_record(dataset: str, tables: Path, index: Path) -> dict[str, Any] | None:
    """Calibrate on an image of each validation patient. Too few are topped up from training."""
    try:
        cohort, cache = Cohort.read(dataset, tables), ImageCache(index)
        validation, training = (
            in_hashed_order(cohort.split(split), "image check").drop_duplicates("patient_id")
            for split in ("validate", "train")
        )
        count = np.clip(len(validation), ENOUGH_PATIENTS, MAX_PATIENTS)
        rows = pd.concat([validation, training]).drop_duplicates("patient_id").head(count)
        histograms = [histograms_of(cache.load(image)) for image in rows["image_id"]]
    except (InputError, OSError, KeyError) as error:
        # A finished run must stay usable after its image cache is deleted.
        log.warning("The image check can't be calibrated from %s: %s", index, error)
        return None
    if len(histograms) < MIN_PATIENTS:
        return None
    return ImageCheck.calibrate(np.stack(histograms)).record()


def image_check_of(run_dir: Path, record: Mapping[str, Any]) -> ImageCheck | None:
    """Return a run's check. An older run is calibrated now, if its results folder is around it."""
    folder = run_dir.resolve()
    home = next((path for path in (folder, *folder.parents) if path.match(RUN_FOLDERS)), None)
    if not (stored := record.get("image_check")) and home:
        tables, index = tables_and_index(ResultsPaths.around(home), record)
        stored = calibrated_record(record["dataset"], tables, index)
    return ImageCheck.from_record(stored, run_dir / RECORD_FILE) if stored else None


def histograms_of(pixels: np.ndarray) -> np.ndarray:
    """Return [window, bin] unit vectors of where edges point. A volume's slices are averaged."""
    image = Image.fromarray(pixels.mean(axis=0, dtype=np.float32))
    boxes = (np.minimum(window, 1) * (*image.size, *image.size) for window in WINDOWS)
    crops = [image.resize((SIDE, SIDE), Image.Resampling.BILINEAR, tuple(box)) for box in boxes]
    down, right = np.gradient(np.array(crops), axis=(1, 2))
    # Every clear edge counts alike, so that contrast and exposure do not matter.
    strength = np.hypot(down, right)
    strength /= strength + WEAK_EDGE * strength.mean(axis=(1, 2), keepdims=True) + 1e-9
    direction = np.arctan2(down, right)[..., None] * DIRECTIONS / (2 * np.pi)
    offset = (direction - np.arange(DIRECTIONS) + DIRECTIONS / 2) % DIRECTIONS - DIRECTIONS / 2
    votes = np.maximum(0, 1 - np.abs(offset)) * strength[..., None]
    centres, places = ((np.arange(count) + 0.5) / count for count in (CELLS, SIDE))
    pooling = np.exp(-0.5 * ((places - centres[:, None]) * CELLS / CELL_BLUR) ** 2)
    # In many small products. One large one wakes BLAS's threads, which then spin on torch's cores.
    cells = (pooling @ (pooling @ votes).swapaxes(1, 2)).swapaxes(1, 2)
    cells = np.sqrt(cells / (cells.sum(axis=-1, keepdims=True) + 1e-9))
    # The middle columns count most: a frontal has the spine there, and its sides vary.
    cells = (cells - cells.mean(axis=-1, keepdims=True)) * np.sin(np.pi * centres)[:, None]
    return _unit(cells.reshape(len(WINDOWS), -1))


def _likeness(histograms: np.ndarray, template: np.ndarray) -> np.ndarray:
    """Return the cosine between the template and the window that fits it best."""
    return (histograms @ _unit(template.astype(float))).max(axis=-1)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)
