"""Which of our test studies each of another project's outputs is for. It never guesses."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

import pandas as pd

from tadect.datasets.cohort import Cohort
from tadect.files.output_files import ReportFile, read_outputs
from tadect.schema.errors import InputError
from tadect.schema.words import words_of

log = logging.getLogger(__name__)

UNKNOWN = "unk"
"""R2Gen's `<unk>`, once tokenised."""
SHORTEST_CUT = 50
"""R2Gen cuts its references at 59 words or more."""


def aligned_to_studies(
    path: Path, references: Path | None, cohort: Cohort, section: str
) -> list[str]:
    """A report for each test study, in order."""
    found, test = read_outputs(path), cohort.split("test")
    reports = found.texts("generated")
    if found.ids is not None:
        owners = _by_id(found.ids, test)
    elif references:
        owners = _by_reference(found, read_outputs(references), test, section)
    else:
        raise InputError(
            f"{path} has {len(reports)} reports and no ids, so it can't be aligned with the "
            f"{len(test)} test studies. Add a `study_id` column, or name its `references` file."
        )
    by_study = defaultdict(list)
    for owner, report in zip(owners, reports, strict=True):
        by_study[owner].append(report)
    unknown = len(by_study.pop(None, []))
    missing = [study for study in test["study_id"] if study not in by_study]
    repeated = [study for study, given in by_study.items() if len(given) > 1]
    if missing or repeated:
        raise InputError(
            f"{path} can't be scored on {cohort.dataset}: of {len(test)} test studies it misses "
            f"{len(missing)} and repeats {len(repeated)}, such as {[*missing, *repeated][0]}; "
            f"{unknown} of its {len(reports)} reports are for none of them. Give one for each "
            "study of the test split in splits.parquet, with its study_id or image_id."
        )
    if unknown:
        log.warning(
            "%s: %d reports are for other studies or views, and are not scored.", path, unknown
        )
    return [by_study[study][0] for study in test["study_id"]]


def _by_id(ids: Sequence[str], test: pd.DataFrame) -> list[str | None]:
    """An image's id counts only for the image that our own methods are shown."""
    known = {
        own: study
        for name in ("image_id", "study_id")
        for own, study in zip(test[name], test["study_id"], strict=True)
    }
    return [next((known[form] for form in _forms(name) if form in known), None) for name in ids]


def _forms(name: str) -> list[str]:
    """As given; without a file's ending; MIMIC's `s123`; R2Gen's `CXR12_IM-0133`."""
    stem = re.sub(r"\.(nii|nii\.gz|npz|jpe?g|png|dcm)$", "", name, flags=re.IGNORECASE)
    return [name, stem, re.sub(r"^s(?=\d+$)", "", stem), re.sub(r"^(CXR\d+)_.*", r"\1", stem)]


def _by_reference(
    found: ReportFile, references: ReportFile, test: pd.DataFrame, section: str
) -> list[str | None]:
    """By the text of each line's reference. Studies with the same text are told apart by nothing,
    so their reports are accepted only if those are the same too.
    """
    reports, theirs = found.texts("generated"), references.texts("reference")
    if len(reports) != len(theirs):
        raise InputError(
            f"{found.path} has {len(reports)} reports, but {references.path} has {len(theirs)}. "
            "Name the two files of one run."
        )
    ours, lines = defaultdict(list), defaultdict(list)
    for study, text in zip(test["study_id"], test[section].fillna(""), strict=True):
        ours[tuple(words_of(text))].append(study)
    for line, text in enumerate(theirs):
        words = tuple(words_of(text))
        fitting = [words] if words in ours else [own for own in ours if _fits(words, own)]
        lines[fitting[0] if len(fitting) == 1 else None].append(line)
    owners: list[str | None] = [None] * len(reports)
    unclear = 0
    for shared, numbers in lines.items():
        if shared is not None:
            unclear += len(numbers) * (len({reports[line] for line in numbers}) > 1)
            for line, study in zip(numbers, cycle(ours[shared]), strict=False):
                owners[line] = study
    if unclear:
        raise InputError(
            f"{found.path} has no ids, and {unclear} of its {len(reports)} reports share their "
            "reference with one that differs, so they can't be aligned. Add a `study_id` column."
        )
    return owners


def _fits(theirs: Sequence[str], ours: Sequence[str]) -> bool:
    # A reference that was cut has been given a full stop of its own.
    theirs, ours = theirs[:-1], ours[:-1]
    whole = len(theirs) == len(ours) or SHORTEST_CUT <= len(theirs) < len(ours)
    return whole and all(a in (b, UNKNOWN) for a, b in zip(theirs, ours, strict=False))
