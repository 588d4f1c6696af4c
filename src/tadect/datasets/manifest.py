"""A dataset of the user's own: one table with a row for each image."""

import logging
import os
from collections.abc import Hashable
from itertools import chain
from pathlib import Path

import pandas as pd

from tadect.config.workflow import DatasetSettings
from tadect.datasets.catalog import MACHINE_LABELS
from tadect.datasets.hashing import hash_share
from tadect.datasets.identifiers import without_identifiers
from tadect.datasets.leaks import check_patients
from tadect.datasets.machine_labels import machine_labels
from tadect.datasets.manifest_columns import (
    OPTIONAL,
    SECTIONS,
    finding_name,
    label_columns,
    read_manifest,
)
from tadect.datasets.release import Release
from tadect.datasets.sections import report_sections
from tadect.datasets.twins import id_spelling, identical_files, one_id_each
from tadect.files.checked_columns import UserColumns
from tadect.schema.concepts import ConceptSet
from tadect.schema.errors import InputError
from tadect.schema.formulas import unescape_formula
from tadect.schema.tables import SPLITS, label_tuples
from tadect.schema.tuples import State

log = logging.getLogger(__name__)

SOURCE = "manifest"
SPLIT_NAMES = {split: split for split in SPLITS} | {"training": "train", "testing": "test"}
SPLIT_NAMES |= dict.fromkeys(["val", "valid", "validation", "dev"], "validate")
VIEWS = dict.fromkeys(["", "frontal", "pa", "ap"], "frontal") | {"lateral": "lateral"}
TEST_SHARE = 0.2
QUICK_REPORTS, QUICK_FILES = 3000, 20_000
Twins = dict[str, list[list[Hashable]]]
"""Groups of rows that are one patient's, by the reason for thinking so."""


def read(root: Path, source: DatasetSettings, quick: bool = False) -> Release:
    raw = read_manifest(root, source.encoding)
    labels = label_columns(raw, source.findings)
    text_columns = [] if raw.find("report") else SECTIONS
    table = UserColumns(raw, ["path", *labels], [*OPTIONAL, *text_columns])
    images = _images(table, source, quick)
    states = table.states(labels)
    if source.blanks == "negative":
        states = states.mask(states == State.BLANK, State.NEGATIVE)
    studies = images[["study_id", "patient_id", "split", "report"]].join(states).drop_duplicates()
    expected = "new, or have the patient, split, report and labels of its earlier row"
    table.check("study_id", ~studies["study_id"].duplicated(), expected)

    check_patients(studies, table.path, "Give all of a patient's rows one split.")

    sections = [report_sections(report) for report in studies["report"]]
    texts = pd.DataFrame(sections, studies.index, SECTIONS, dtype="str")
    studies = studies[["study_id", "patient_id", "split"]].join(texts)
    # Labels are read from the whole text, and test references stay as they were written.
    if not (source.keep_identifiers or quick) and (trained := studies["split"] != "test").any():
        patients = studies.loc[trained, "patient_id"]
        studies.loc[trained, SECTIONS] = without_identifiers(texts[trained], patients)
    is_labelled = not set(labels.values()) <= set(map(finding_name, source.findings))
    if is_labelled or (labels and texts.isna().all(axis=None)):
        tuples = label_tuples(states, studies["study_id"], SOURCE)
        return Release(studies.assign(label_sources=SOURCE), images, tuples)
    sample = texts.sample(min(QUICK_REPORTS, len(texts)), random_state=0) if quick else texts
    reports = sample.sort_index().fillna("").agg("\n\n".join, axis=1).str.strip()
    concept_set: ConceptSet = "ctrate" if (images["view"] == "axial").any() else "chexpert"
    read_states = machine_labels(reports, concept_set, table.path)
    read_states = read_states.drop(columns=states.columns, errors="ignore")
    return _with_machine_labels(studies, images, read_states, states)


def _with_machine_labels(
    studies: pd.DataFrame, images: pd.DataFrame, read_states: pd.DataFrame, own: pd.DataFrame
) -> Release:
    """`read_states` are the labelers' labels, and `own` those of the user's own findings."""
    ids, (labelers, columns) = studies["study_id"], MACHINE_LABELS.sources
    tuples = [
        label_tuples(read_states, ids[read_states.index], labelers),
        label_tuples(own, ids, columns),
    ]
    sources = pd.Series(None if own.empty else columns, ids.index, dtype="str")
    sources[read_states.index] = labelers if own.empty else f"{labelers},{columns}"
    return Release(studies.assign(label_sources=sources), images, pd.concat(tuples))


def _images(table: UserColumns, source: DatasetSettings, quick: bool) -> pd.DataFrame:
    """Return a row for each image, with its study's patient, split and report."""
    for column in {"path", "patient_id", "study_id"} & set(table.rows):
        table.rows[column] = table.rows[column].map(unescape_formula)
    paths = table.rows["path"].str.replace("\\", "/").str.replace(r"^\./+", "", regex=True)
    table.check("path", (paths != "") & ~paths.str.contains("\0"), "the name of an image")
    _check_files_differ(table, paths)
    is_volume = paths.str.lower().str.endswith((".nii", ".nii.gz"))
    volumes = source.modality == "ct" if source.modality else is_volume.mean() > 0.5
    kind = "a NIfTI volume" if volumes else "a radiograph"
    table.check("path", is_volume == volumes, f"{kind}: all must fit the dataset's `modality`")

    studies = table.ids("study_id") if "study_id" in table.rows else paths
    if "patient_id" in table.rows:
        patients = table.ids("patient_id")
    elif "split" in table.rows:
        patients = studies
        log.warning("%s has no column patient_id, so its split can't be checked.", table.path)
    else:
        raise InputError(
            f"{table.path} has no column patient_id, so one patient's studies could be both "
            "trained and tested on. Add it. If every study is another patient's, copy the column "
            f"{'study_id' if 'study_id' in table.rows else 'path'} into it."
        )
    twins = _same_patients(table, paths, patients, quick)
    if "split" in table.rows:
        _check_twins(table, twins, patients, _splits(table, patients))
    patients = one_id_each(patients, chain(*twins.values()))
    images = pd.DataFrame(
        {
            "image_id": paths,
            "path": paths,
            "study_id": studies,
            "patient_id": patients,
            "split": _splits(table, patients),
            "report": _reports(table),
            "view": "axial" if volumes else "frontal",
        }
    )
    if volumes:
        return images.assign(rescale_slope=1, rescale_intercept=0)
    if "view" in table.rows:
        images["view"] = table.choices("view", VIEWS, "frontal, PA, AP or lateral")
    return images


def _splits(table: UserColumns, patients: pd.Series) -> pd.Series:
    """Without a column, a hash picks the test patients, who are then the same in any manifest."""
    if "split" in table.rows:
        return table.choices("split", SPLIT_NAMES, "train, validate or test")
    ids = patients.str.casefold().str.lstrip("0")
    shares = ids.map(lambda patient: hash_share("test patients", patient))
    return shares.map(lambda share: "test" if share < TEST_SHARE else "train")


def _reports(table: UserColumns) -> pd.Series:
    reports = table.rows.get("report", pd.Series("", table.rows.index, dtype="str"))
    for name in (name for name in SECTIONS if name in table.rows):
        section = table.rows[name]
        reports = reports + section.mask(section != "", f"{name.upper()}: " + section + "\n")
    return reports


def _check_files_differ(table: UserColumns, paths: pd.Series) -> None:
    """Refuse an image that is listed twice, under any spelling or link, as it may be a leak."""
    files = paths.map(lambda name: os.path.realpath(table.path.parent / name))
    if (repeated := files.duplicated()).any():
        rows = files.index[files == files[repeated].iloc[0]][:2]
        first, second = (table.rows.loc[row] for row in rows)
        leak = ""
        if first.get("split", "").casefold() != second.get("split", "").casefold():
            leak = f" That leaks it between {first['split']} and {second['split']}."
        raise InputError(
            f"{table.path}, {table.unit} {rows[1]}: path is {second['path']!r:.100}, the same file "
            f"as in {table.unit} {rows[0]}.{leak} List each image once."
        )


def _same_patients(table: UserColumns, paths: pd.Series, patients: pd.Series, quick: bool) -> Twins:
    """Return the groups of rows that have the same image, or the same id in other spellings."""
    twins: Twins = {}
    if not (quick and len(paths) > QUICK_FILES):
        files = paths.map(lambda name: table.path.parent / name)
        twins["their images are the same file under two names"] = identical_files(files)
    if "patient_id" in table.rows:
        distinct = patients.drop_duplicates()
        spellings = distinct.map(id_spelling)
        alike = spellings[spellings.duplicated(keep=False)]
        twins["their ids differ only in spelling"] = [
            *map(list, alike.groupby(alike).groups.values())
        ]
    return twins


def _check_twins(table: UserColumns, twins: Twins, patients: pd.Series, splits: pd.Series) -> None:
    for reason, groups in twins.items():
        if leaks := [rows for rows in groups if splits[rows].nunique() > 1]:
            first, second = splits[leaks[0]].drop_duplicates().index[:2]
            raise InputError(
                f"{table.path}, {table.unit}s {first} and {second}: the patients {patients[first]} "
                f"({splits[first]}) and {patients[second]} ({splits[second]}) seem to be one, "
                f"since {reason}. Such leaks: {len(leaks)}. Give each pair one split, or correct "
                "its rows. Without the column `split`, such patients are kept together."
            )
