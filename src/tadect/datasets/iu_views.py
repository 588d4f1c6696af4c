"""Guess which of Open-i's radiographs are frontal and which are lateral, from their pixels."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter

from tadect.files.images.faults import ImageError
from tadect.files.images.loading import load_radiograph

log = logging.getLogger(__name__)

THUMBNAIL_SIZE = 32
DECODING_THREADS = 4
# The score and both thresholds were chosen on the training split. A study's best image gets the
# benefit of the doubt, since a study without a frontal is left out.
MIN_FRONTAL_SCORE = 0.75
MAX_LATERAL_SCORE = 0.9


def guess_views(paths: Mapping[str, Path]) -> dict[str, str]:
    """Return the view of each image id. An image whose view is not clear is `unknown`."""
    studies: dict[str, dict[str, float | None]] = defaultdict(dict)
    image_ids = sorted(paths)
    # Decoding takes most of the time, and Pillow releases the GIL for it.
    with ThreadPoolExecutor(DECODING_THREADS) as pool:
        scored = pool.map(_score_file, [paths[image] for image in image_ids])
        for image, score in zip(image_ids, scored, strict=True):
            studies[image.split("_")[0]][image] = score
    views = {image: view for scores in studies.values() for image, view in _assign(scores).items()}
    counts = Counter(views.values())
    log.info(
        "The guessed views are %d frontal, %d lateral and %d unknown.",
        *(counts[view] for view in ("frontal", "lateral", "unknown")),
    )
    return views


def first_images_as_frontal(paths: Mapping[str, Path]) -> dict[str, str]:
    """Return a rougher guess that opens no file: each study's first image by id is frontal."""
    first = {image.split("_")[0]: image for image in sorted(paths, reverse=True)}
    return dict.fromkeys(first.values(), "frontal")


def frontal_score(thumbnail: np.ndarray) -> float:
    """Score a [32, 32] radiograph: a typical frontal gets 1.4, and a typical lateral 0.4."""
    if not np.ptp(thumbnail) > 0:
        return 0.0
    return _mirror_symmetry(thumbnail) + _mediastinal_contrast(thumbnail) / 3


def _mirror_symmetry(thumbnail: np.ndarray) -> float:
    """Return the best correlation with the mirror image, over vertical axes near the centre."""
    # The high-pass filter removes the bright abdomen, which is symmetric in both views.
    detail = thumbnail - gaussian_filter(thumbnail, sigma=3)
    crops = (detail[:, max(shift, 0) : THUMBNAIL_SIZE + min(shift, 0)] for shift in range(-8, 9))
    centred = (crop - crop.mean() for crop in crops)
    return max(float((crop * crop[:, ::-1]).sum() / ((crop**2).sum() + 1e-12)) for crop in centred)


def _mediastinal_contrast(thumbnail: np.ndarray) -> float:
    """Return how much brighter the upper chest's midline is than both lungs, in image SDs."""
    profile = thumbnail[8:16].mean(axis=0)
    right_lung, mediastinum, left_lung = profile[6:13], profile[13:19], profile[19:26]
    return float((mediastinum.max() - max(right_lung.min(), left_lung.min())) / thumbnail.std())


def _score_file(path: Path) -> float | None:
    try:
        return frontal_score(load_radiograph(path, THUMBNAIL_SIZE)[0])
    except ImageError as error:
        log.warning("%s is %s. Its pixels can't tell its view.", path, error)
        return None


def _assign(scores: Mapping[str, float | None]) -> dict[str, str]:
    """Return the views of one study's images, of which at most one is frontal."""
    readable = {image: score for image, score in scores.items() if score is not None}
    views = dict.fromkeys(scores, "unknown")
    views |= {image: "lateral" for image, score in readable.items() if score < MAX_LATERAL_SCORE}
    if readable and max(readable.values()) >= MIN_FRONTAL_SCORE:
        views[max(readable, key=readable.__getitem__)] = "frontal"
    elif unreadable := scores.keys() - readable.keys():
        # The cache then lists the file among its exclusions, so the study is not lost unseen.
        views[min(unreadable)] = "frontal"
    return views
