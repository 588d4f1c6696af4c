"""Phantoms laid out as CT-RATE v2: int16 HU, LPS, slices last."""

from collections import defaultdict
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd

from tadect.config.workflow import PhantomSettings
from tadect.datasets.ctrate import LABELS, PARTS
from tadect.datasets.phantoms.drawing import volume
from tadect.datasets.phantoms.findings import SHAPES, plant
from tadect.datasets.phantoms.reporting import with_errors, write_report
from tadect.schema.tuples import State

CONCEPTS = [concept for concept in SHAPES if concept in LABELS.values()]
SLICES = 8
LPS = np.diag([-0.7, -0.7, 1.5, 1])


def write_ctrate(root: Path, settings: PhantomSettings) -> None:
    rng = np.random.default_rng([settings.seed, 2])
    held_out = settings.studies // 5
    for (part, long_name, _), scans in zip(
        PARTS, (settings.studies - held_out, held_out), strict=True
    ):
        _write_part(root / "dataset", part, long_name, scans, settings.size, rng)


def _write_part(
    folder: Path, part: str, long_name: str, scans: int, size: int, rng: np.random.Generator
) -> None:
    tables: dict[str, list[dict[str, object]]] = defaultdict(list)
    # The extra scan stands for a head, which the release lists as one to drop.
    for number in range(scans + 1):
        patient = f"{part}_{number // 2 + 1}"
        scan = f"{patient}_{'ab'[number % 2]}"
        planted = plant(CONCEPTS, rng)
        report = write_report(planted, CONCEPTS, rng)
        truth = {c: State(any(f.concept == c for f in planted)) for c in CONCEPTS}
        states = with_errors(truth, rng)
        for reconstruction in (1, 2) if number % 5 == 0 and number < scans else (1,):
            name = f"{scan}_{reconstruction}.nii.gz"
            path = folder / f"{part}_fixed" / patient / scan / name
            path.parent.mkdir(parents=True, exist_ok=True)
            nibabel.save(nibabel.Nifti1Image(volume(planted, size, SLICES, rng).T, LPS), path)
            key = {"VolumeName": name}
            tables[f"multi_abnormality_labels/{part}_predicted_labels.csv"].append(
                key | {label: int(states.get(concept, 0)) for label, concept in LABELS.items()}
            )
            tables[f"radiology_text_reports/{long_name}_reports.csv"].append(
                key
                | {"ClinicalInformation_EN": "Not given.", "Technique_EN": "Unenhanced CT."}
                | {"Findings_EN": report.findings or "Not given."}
                | {"Impressions_EN": report.impression}
            )
            tables[f"metadata/{long_name}_metadata.csv"].append(
                key
                | {"RescaleSlope": 1, "RescaleIntercept": -1024, "XYSpacing": "[0.7, 0.7]"}
                | {"ZSpacing": 1.5, "Rows": size, "Columns": size, "NumberofSlices": SLICES}
            )
    for file, rows in tables.items():
        (folder / file).parent.mkdir(exist_ok=True)
        pd.DataFrame(rows).to_csv(folder / file, index=False)
    (folder / f"metadata/no_chest_{part}.txt").write_text(f"{part}/{patient}/{scan}/{name}\n")
