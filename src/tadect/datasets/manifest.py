"""A dataset of the user's own: one CSV with a row for each image."""

import logging
from difflib import get_close_matches
from pathlib import Path

import pandas as pd

from tadect.config.workflow import DatasetSettings
from tadect.datasets.release import Release
from tadect.datasets.sections import report_sections
from tadect.files.csv_files import CsvFile, find_csv
from tadect.files.csv_records import find_header, normalize_name
from tadect.schema.concepts import CONCEPT_IDS, released_names
from tadect.schema.errors import InputError
from tadect.schema.tables import SPLITS, label_tuples

log = logging.getLogger(__name__)

SOURCE = "manifest"
REQUIRED, OPTIONAL = ["path", "patient_id", "split"], ["report", "study_id", "view"]
SPLIT_NAMES = {split: split for split in SPLITS} | {"training": "train", "testing": "test"}
SPLIT_NAMES |= dict.fromkeys(["val", "valid", "validation", "dev"], "validate")
VIEWS = dict.fromkeys(["", "frontal", "pa", "ap"], "frontal") | {"lateral": "lateral"}
CONCEPTS = {
    normalize_name(name): concept
    for names in (
        *map(released_names, ("ctrate", "vindr", "chexpert")),
        {c: c for c in CONCEPT_IDS},
    )
    for name, concept in names.items()
}


def read(root: Path, source: DatasetSettings, quick: bool = False) -> Release:
    path = root if root.is_file() else find_csv([root], "manifest.csv") or root / "manifest.csv"
    labels = _label_columns(path)
    table = CsvFile(path, [*REQUIRED, *labels], OPTIONAL)
    paths = table.rows["path"].str.replace("\\", "/").str.removeprefix("./")
    table.check("path", (paths != "") & ~paths.duplicated(), "an image that is listed only once")
    is_volume = paths.str.lower().str.endswith((".nii", ".nii.gz"))
    volumes = source.modality == "ct" if source.modality else is_volume.mean() > 0.5
    kind = "a NIfTI volume" if volumes else "a radiograph"
    table.check("path", is_volume == volumes, f"{kind}: all must fit the dataset's `modality`")

    rows = pd.DataFrame(
        {
            "image_id": paths,
            "path": paths,
            "study_id": table.ids("study_id") if "study_id" in table.rows else paths,
            "patient_id": table.ids("patient_id"),
            "split": table.choices("split", SPLIT_NAMES, "train, validate or test"),
            "report": table.rows.get("report", ""),
            "view": "axial" if volumes else "frontal",
            "label_sources": SOURCE,
        }
    )
    if volumes:
        rows = rows.assign(rescale_slope=1, rescale_intercept=0)
    elif "view" in table.rows:
        rows["view"] = table.choices("view", VIEWS, "frontal, PA, AP or lateral")
    states = table.states(labels)
    studies = rows[["study_id", "patient_id", "split", "report"]].join(states).drop_duplicates()
    expected = "new, or have the patient, split, report and labels of its earlier row"
    table.check("study_id", ~studies["study_id"].duplicated(), expected)

    sections = [report_sections(report) for report in studies["report"]]
    texts = pd.DataFrame(sections, studies.index, ["findings", "impression"], dtype="str")
    tuples = label_tuples(states, studies["study_id"], SOURCE)
    return Release(rows.join(texts, how="inner"), rows, tuples)


def _label_columns(path: Path) -> dict[str, str]:
    """Map label columns to concepts. A near miss of a known name is an error."""
    header = find_header(path, REQUIRED)
    reserved = [normalize_name(name) for name in (*REQUIRED, *OPTIONAL)]
    labels: dict[str, str] = {}
    location = f"{path}, row {header.row}"
    for name in (name for name in header.names if name and normalize_name(name) not in reserved):
        if concept := CONCEPTS.get(normalize_name(name)):
            if concept in labels.values():
                raise InputError(f"{location}: two columns label {concept}. Remove one.")
            labels[name] = concept
        elif matches := get_close_matches(
            normalize_name(name), [*CONCEPTS, *reserved], n=1, cutoff=0.85
        ):
            raise InputError(
                f"{location}: unknown column '{name}'. Rename it '{matches[0]}', or remove it."
            )
        else:
            log.warning("%s: passing over the column '%s', which names no concept.", location, name)
    if not labels:
        raise InputError(
            f"{location}: no column names a concept. Add one for each label, such as "
            "`cardiomegaly`; `tadect label` can make them from the reports."
        )
    return labels
