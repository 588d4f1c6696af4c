"""A small cohort of phantoms that lives in memory."""

from pathlib import Path

import numpy as np
import pandas as pd

from tadect.config.overlays import Modality
from tadect.config.run import ImageSettings
from tadect.datasets.cache.reading import ImageCache
from tadect.datasets.cohort import Cohort
from tadect.datasets.phantoms.drawing import radiograph, volume
from tadect.datasets.phantoms.findings import Planted, plant
from tadect.datasets.phantoms.reporting import write_report
from tadect.schema.mapping import label_tuple
from tadect.schema.tables import tuple_frame

DATASET = "manifest"
"""The name of a user's own dataset, and of the source of its labels."""
CONCEPTS = ("cardiomegaly", "pleural_effusion", "pneumothorax", "consolidation", "atelectasis")
SPLITS = ["train"] * 40 + ["validate"] * 4 + ["test"] * 2


def phantom_cohort(modality: Modality) -> Cohort:
    examples, tuples = [], []
    for number, split in enumerate(SPLITS):
        findings, rng = _findings(number)
        study, report = str(number), write_report(findings, CONCEPTS, rng, negation_rate=1)
        examples.append((study, study, split, report.findings, report.impression))
        for concept, state in report.states.items():
            if label := label_tuple(concept, state):
                tuples.append((study, DATASET, label))
    columns = ["study_id", "image_id", "split", "findings", "impression"]
    table = pd.DataFrame(examples, columns=columns).assign(
        patient_id=lambda rows: rows["study_id"],
        label_sources=DATASET,
        view="axial" if modality == "ct" else "frontal",
    )
    return Cohort(DATASET, table, tuple_frame(tuples))


class PhantomImages(ImageCache):
    """Draws each image of `phantom_cohort` when it is loaded."""

    def __init__(self, settings: ImageSettings, modality: Modality, folder: Path) -> None:
        self.settings, self.modality, self.token_folder = settings, modality, folder / "tokens"

    def load(self, image_id: str) -> np.ndarray:
        (findings, rng), size = _findings(int(image_id)), self.settings.size
        if self.modality == "ct":
            hounsfield = volume(findings, size, self.settings.slices, rng)
            return np.interp(hounsfield, self.settings.hu_window, (0, 1)).astype(np.float32)
        return np.divide(radiograph(findings, (size, size), rng, "mimic"), 255, dtype="f4")[None]


def _findings(number: int) -> tuple[list[Planted], np.random.Generator]:
    rng = np.random.default_rng(number)
    return plant(CONCEPTS, rng), rng
