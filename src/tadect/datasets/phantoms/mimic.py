"""Phantoms laid out as MIMIC-CXR-JPG 2.1.0 with MIMIC-CXR's reports, and as MS-CXR 1.1.0."""

import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import pandas as pd
from PIL import Image

from tadect.config.workflow import PhantomSettings
from tadect.datasets.mimic import LABEL_FILES, LABELS, study_folder
from tadect.datasets.phantoms.drawing import radiograph
from tadect.datasets.phantoms.findings import SHAPES, Planted, plant
from tadect.datasets.phantoms.reporting import Report, with_errors, write_report
from tadect.schema.tuples import State

CONCEPTS = [concept for concept in SHAPES if concept in LABELS.values()]
SPLIT_CYCLE = ("train",) * 7 + ("validate", "test", "test")
STUDIES_PER_PATIENT = 2


@dataclass(frozen=True)
class Study:
    number: int
    planted: list[Planted]
    shape: tuple[int, int]

    @property
    def ids(self) -> dict[str, str]:
        patient = 10_000_000 + self.number // STUDIES_PER_PATIENT
        return {"subject_id": str(patient), "study_id": str(50_000_000 + self.number)}

    @property
    def split(self) -> str:
        return SPLIT_CYCLE[self.number // STUDIES_PER_PATIENT % len(SPLIT_CYCLE)]

    @property
    def folder(self) -> str:
        return study_folder(self.ids["subject_id"], self.ids["study_id"])

    def dicom_id(self, view: int) -> str:
        return f"{self.number:08x}-{view:08x}-00000000-00000000-00000000"


def studies(settings: PhantomSettings) -> Iterator[Study]:
    """The ground truth of both datasets."""
    rng = np.random.default_rng(settings.seed)
    for number in range(settings.studies):
        shape = (settings.size + settings.size // 8, settings.size)
        yield Study(number, plant(CONCEPTS, rng), shape)


def write_mimic(root: Path, settings: PhantomSettings) -> None:
    images: list[dict[str, Any]] = []
    labels: dict[str, list[dict[str, Any]]] = {source: [] for source in LABEL_FILES}
    with ZipFile(root / "mimic-cxr-reports.zip", "w") as archive:
        for study in studies(settings):
            rng = np.random.default_rng([settings.seed, 1, study.number])
            report = write_report(study.planted, CONCEPTS, rng)
            archive.writestr(f"{study.folder}.txt", _report_file(report))
            images += _write_images(root, study, rng)
            for source in ("chexpert", "negbio"):
                labels[source].append(study.ids | _cells(with_errors(report.states, rng), source))
            # Like the real curated file, this one strays into the validation split.
            if study.split == "test" or (study.split == "validate" and not labels["curated"]):
                row = {"study_id": study.ids["study_id"]} | _cells(report.states, "curated")
                labels["curated"].append(row)

    table = pd.DataFrame(images)
    table.drop(columns="split").to_csv(root / "mimic-cxr-2.0.0-metadata.csv.gz", index=False)
    split = table[["dicom_id", "study_id", "subject_id", "split"]]
    split.to_csv(root / "mimic-cxr-2.0.0-split.csv.gz", index=False)
    for source, (name, _) in LABEL_FILES.items():
        suffix = "" if source == "curated" else ".gz"
        pd.DataFrame(labels[source]).to_csv(root / f"{name}{suffix}", index=False)


def write_mscxr(root: Path, settings: PhantomSettings) -> None:
    """Boxes for every ninth study, so that they fall in all of MIMIC's splits."""
    categories = {concept: name for name, concept in LABELS.items() if name != "Lung Lesion"}
    rows = []
    for study in list(studies(settings))[::9]:
        height, width = study.shape
        for finding in (f for f in study.planted if f.concept in categories):
            x0, y0, x1, y1 = np.rint(np.multiply(finding.box, [width, height] * 2)).astype(int)
            rows.append(
                {
                    "dicom_id": study.dicom_id(0),
                    "category_name": categories[finding.concept],
                    "label_text": f"{finding.side} {categories[finding.concept].lower()}",
                    "path": f"{study.folder}/{study.dicom_id(0)}.jpg",
                    **{"x": x0, "y": y0, "w": x1 - x0, "h": y1 - y0},
                    **{"image_width": width, "image_height": height, "split": "train"},
                }
            )
    pd.DataFrame(rows).to_csv(root / "MS_CXR_Local_Alignment_v1.1.0.csv", index=False)


def _write_images(root: Path, study: Study, rng: np.random.Generator) -> list[dict[str, Any]]:
    views = ["AP" if study.number % 3 else "PA"] + ["LATERAL"] * (study.number % 7 == 0)
    (root / study.folder).mkdir(parents=True, exist_ok=True)
    rows: list[dict[str, Any]] = []
    for index, view in enumerate(views):
        pixels = radiograph([] if view == "LATERAL" else study.planted, study.shape, rng)
        path = root / study.folder / f"{study.dicom_id(index)}.jpg"
        Image.fromarray(pixels).save(path, quality=95)
        described = {"ViewPosition": view, "Rows": study.shape[0], "Columns": study.shape[1]}
        rows.append({"dicom_id": path.stem, **study.ids, **described, "split": study.split})
    return rows


def _cells(states: Mapping[str, State], source: str) -> dict[str, Any]:
    return {
        name: float(states[concept]) if concept in states else None
        for name, concept in LABEL_FILES[source][1].items()
    }


def _report_file(report: Report) -> str:
    sections = [
        "EXAMINATION:  CHEST (PA AND LAT)",
        "INDICATION:  ___ year old with cough, evaluate for pneumonia",
        f"FINDINGS:  {report.findings}",
        f"IMPRESSION:  {report.impression}",
    ]
    body = "\n\n".join(textwrap.fill(section, 78) for section in sections)
    return textwrap.indent(f"{'FINAL REPORT':>44}\n{body}\n", " ", lambda line: True)
