"""Boxes on the MIMIC phantoms, laid out as MS-CXR 1.1.0."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tadect.config.workflow import PhantomSettings
from tadect.datasets.mimic import LABELS
from tadect.datasets.phantoms.mimic import studies

CATEGORIES = {concept: name for name, concept in LABELS.items() if name != "Lung Lesion"}
FILE_NAME = "MS_CXR_Local_Alignment_v1.1.0"


def write(root: Path, settings: PhantomSettings) -> None:
    """Write boxes for every ninth study, so that they fall in all of MIMIC's splits."""
    rows = []
    for study in list(studies(settings))[::9]:
        height, width = study.shape
        for finding in (f for f in study.planted if f.concept in CATEGORIES):
            x0, y0, x1, y1 = map(round, np.multiply(finding.box, [width, height] * 2))
            rows.append(
                {
                    "dicom_id": study.dicom_id(0),
                    "category_name": CATEGORIES[finding.concept],
                    "label_text": f"{finding.side} {CATEGORIES[finding.concept].lower()}",
                    "path": f"{study.folder}/{study.dicom_id(0)}.jpg",
                    **{"x": x0, "y": y0, "w": x1 - x0, "h": y1 - y0},
                    **{"image_width": width, "image_height": height, "split": "train"},
                }
            )
    # A row is a box of a phrase, so a box that two phrases describe is listed twice.
    rows += [row | {"label_text": "as described above"} for row in rows[:1]]
    (root / f"{FILE_NAME}.json").write_text(json.dumps(_coco(rows)))
    if settings.edition != "json":
        pd.DataFrame(rows).to_csv(root / f"{FILE_NAME}.csv", index=False)


def _coco(rows: list[dict[str, Any]]) -> dict[str, Any]:
    images = {row["path"]: row for row in rows}
    numbers = {path: number for number, path in enumerate(images)}
    categories = sorted({row["category_name"] for row in rows})
    return {
        "categories": [{"id": number, "name": name} for number, name in enumerate(categories)],
        "images": [
            {"id": numbers[path], "file_name": f"{row['dicom_id']}.jpg", "path": path}
            | {"width": row["image_width"], "height": row["image_height"]}
            for path, row in images.items()
        ],
        "annotations": [
            {"id": number, "image_id": numbers[row["path"]], "bbox": [row[k] for k in "xywh"]}
            | {"category_id": categories.index(row["category_name"])}
            | {"label_text": row["label_text"], "split": row["split"]}
            for number, row in enumerate(rows)
        ],
    }
