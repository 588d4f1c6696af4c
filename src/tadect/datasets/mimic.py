"""MIMIC-CXR-JPG's images and labels, with the reports of MIMIC-CXR."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import pandas as pd

from tadect.config.workflow import DatasetSettings
from tadect.datasets.csv_files import CsvFile
from tadect.datasets.release import Release
from tadect.datasets.sections import report_sections
from tadect.schema.concepts import released_names
from tadect.schema.errors import InputError
from tadect.schema.tables import SPLITS

log = logging.getLogger(__name__)

LABELS = released_names("chexpert")
CURATED_LABELS = {
    name.replace("Lung Opacity", "Airspace Opacity"): concept for name, concept in LABELS.items()
}
LABEL_FILES = {
    "chexpert": ("mimic-cxr-2.0.0-chexpert.csv", LABELS),
    "negbio": ("mimic-cxr-2.0.0-negbio.csv", LABELS),
    "curated": ("mimic-cxr-2.1.0-test-set-labeled.csv", CURATED_LABELS),
}
VIEWS = {"PA": "frontal", "AP": "frontal", "LATERAL": "lateral", "LL": "lateral"}
GET_REPORTS = (
    "Get mimic-cxr-reports.zip from https://physionet.org/content/mimic-cxr/ and set "
    "`datasets.mimic.reports` to it, or to the folder that it was unpacked in."
)


def study_folder(patient_id: str, study_id: str) -> str:
    return f"files/p{patient_id[:2]}/p{patient_id}/s{study_id}"


def read(root: Path, source: DatasetSettings) -> Release:
    listed = _read_split(root)
    studies = listed.drop_duplicates("study_id")[["study_id", "patient_id", "split"]]
    labelled, tuples = _read_labels(root, studies)
    sections = [report_sections(text) for text in _reports(root, source.reports, studies)]
    studies = studies.assign(
        findings=[findings for findings, _ in sections],
        impression=[impression for _, impression in sections],
        label_sources=[
            ",".join(name for name, ids in labelled.items() if study in ids)
            for study in studies["study_id"]
        ],
    )
    return Release(studies, _read_images(root, listed), tuples)


def _read_split(root: Path) -> pd.DataFrame:
    columns = ["dicom_id", "study_id", "subject_id", "split"]
    table = CsvFile.find(root, "mimic-cxr-2.0.0-split.csv", columns)
    table.check_unique("dicom_id")
    table.check("split", table.rows["split"].isin(SPLITS), "train, validate or test")
    for column in ("study_id", "subject_id"):
        table.check_pattern(column, r"\d+", "digits alone")
    return table.rows.rename(columns={"dicom_id": "image_id", "subject_id": "patient_id"})


def _read_images(root: Path, listed: pd.DataFrame) -> pd.DataFrame:
    columns = ["dicom_id", "ViewPosition", "Rows", "Columns"]
    table = CsvFile.find(root, "mimic-cxr-2.0.0-metadata.csv", columns)
    table.check_unique("dicom_id")
    if absent := sorted(set(listed["image_id"]) - set(table.rows["dicom_id"])):
        raise InputError(
            f"{table.path} has no row for {len(absent)} images of the split file, such as "
            f"{absent[0]}. Download both files again."
        )
    described = pd.DataFrame(
        {
            "image_id": table.rows["dicom_id"],
            "view": table.rows["ViewPosition"].str.upper().map(VIEWS).fillna("unknown"),
            "height": table.numbers("Rows"),
            "width": table.numbers("Columns"),
        }
    )
    paths = [
        f"{study_folder(row.patient_id, row.study_id)}/{row.image_id}.jpg"
        for row in listed.itertuples()
    ]
    return listed.assign(path=paths).merge(described, on="image_id")


def _read_labels(root: Path, studies: pd.DataFrame) -> tuple[dict[str, set[str]], pd.DataFrame]:
    """The studies that each source has a row for, and the tuples of all sources."""
    labelled, tuples = {}, []
    for source, (name, concepts) in LABEL_FILES.items():
        table = CsvFile.find(root, name, ["study_id", *concepts])
        table.check_pattern("study_id", r"\d+", "digits alone")
        table.check_unique("study_id")
        eligible = studies[studies["split"] == "test"] if source == "curated" else studies
        ids = table.rows["study_id"][table.rows["study_id"].isin(eligible["study_id"])]
        if left_out := len(table.rows) - len(ids):
            log.warning("%s: left out %d studies that its split does not hold", name, left_out)
        labelled[source] = set(ids)
        tuples.append(table.label_tuples(ids, concepts, source))
    return labelled, pd.concat(tuples)


def _reports(root: Path, place: Path | None, studies: pd.DataFrame) -> Iterator[str]:
    archive = root / "mimic-cxr-reports.zip"
    place = place or (archive if archive.is_file() else root)
    with ExitStack() as stack:
        try:
            zipped = stack.enter_context(ZipFile(place)) if place.is_file() else None
        except BadZipFile as error:
            raise InputError(f"{place} is not a whole zip archive. {GET_REPORTS}") from error
        for study in studies.itertuples():
            name = f"{study_folder(study.patient_id, study.study_id)}.txt"
            try:
                text = zipped.read(name) if zipped else (place / name).read_bytes()
            except (KeyError, OSError, BadZipFile) as error:
                raise InputError(f"{place} has no readable {name}. {GET_REPORTS}") from error
            yield text.decode("utf-8", errors="replace")
