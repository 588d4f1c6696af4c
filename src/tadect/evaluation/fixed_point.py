"""The pointing game's baseline that sees no image: one fixed point for each finding."""

import numpy as np
import pandas as pd

from tadect.datasets.boxes import CORNERS
from tadect.schema.regions import pixels_of

GRID = 256
"""The candidate points are the pixels of an image of this size."""
KEYS = ["image_id", "study_id", "patient_id", "concept"]


def fixed_point_pga(boxes: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each image and finding, with the leave-one-patient-out `pga`.

    A patient's point is the one inside that finding's boxes on the most images of other patients.
    Tied points share the score, as a saliency map's do, so without other patients it is chance.
    """
    rows = []
    for _, finding in boxes.groupby("concept"):
        coverage = np.zeros((GRID, GRID), np.int32)
        for _, image in finding.groupby("image_id"):
            coverage += _mask(image)
        for _, patient in finding.groupby("patient_id"):
            masks = {key: _mask(image) for key, image in patient.groupby(KEYS)}
            others = coverage - sum(masks.values())
            best = others == others.max()
            rows += [(*key, mask[best].mean()) for key, mask in masks.items()]
    return pd.DataFrame(rows, columns=[*KEYS, "pga"]).sort_values(KEYS, ignore_index=True)


def _mask(boxes: pd.DataFrame) -> np.ndarray:
    """Return the union of the boxes, so that an image counts once however many it has."""
    mask = np.zeros((GRID, GRID), bool)
    for box in boxes[CORNERS].to_numpy():
        mask[pixels_of(tuple(box), GRID, GRID)] = True
    return mask
