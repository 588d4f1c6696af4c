"""Predictions for Figure 4, on a shift's target images degraded at several severities."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from zlib import crc32

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter

from tadect.config.analyses import Degradation
from tadect.datasets.cohort import Cohort
from tadect.inference.classifier import Images, Inference, cross_join
from tadect.schema.regions import GLOBAL_INDEX
from tadect.schema.stored_run import StoredRun


@dataclass(frozen=True)
class DegradedImages:
    """Applies gamma, then blur within each slice, then noise seeded by the image's id."""

    images: Images
    settings: Degradation
    severity: float

    def load(self, image_id: str) -> np.ndarray:
        image = self.images.load(image_id) ** (1 + self.severity * self.settings.gamma)
        sigma = self.severity * self.settings.blur * image.shape[-1]
        rng = np.random.default_rng(crc32(image_id.encode()))
        noise = self.severity * self.settings.noise * rng.standard_normal(image.shape, np.float32)
        return (gaussian_filter(image, (0, sigma, sigma)) + noise).clip(0, 1)


def predict_degraded(
    run: StoredRun,
    inference: Inference,
    cohort: Cohort,
    settings: Degradation,
    severities: Mapping[str, float],
) -> None:
    studies, tables = cohort.primary_studies(), []
    for stratum, severity in severities.items():
        degraded = replace(inference, images=DegradedImages(inference.images, settings, severity))
        overall = degraded.probabilities_of(studies)[..., GLOBAL_INDEX]
        rows = cross_join(
            studies, stratum=[stratum], severity=[severity], concept=inference.concepts
        )
        tables.append(rows.assign(probability=overall.ravel()))
    run.write(pd.concat(tables), "degraded")
