"""One or two systems' reports, aligned with their references."""

import csv
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tadect.files.output_files import ReportFile, read_outputs
from tadect.schema.errors import InputError
from tadect.schema.storage import atomic, write_text

EXPORTED = ("radeval.json", "gt_reports.csv", "predicted_reports.csv")


@dataclass(frozen=True)
class Pairs:
    ids: list[str]
    patients: list[str]
    references: list[str]
    systems: list[list[str]]


def read_pairs(systems: Sequence[Path], references: Path | None) -> Pairs:
    files = [read_outputs(path) for path in systems]
    truth = read_outputs(references) if references else files[0]
    if not references and "reference" not in truth.fields:
        raise InputError(
            f"{truth.path} has no column `reference`. Add it, or give --references FILE."
        )
    targets = truth.texts("reference")
    if empty := [i for i, text in enumerate(targets) if not text]:
        first = truth.ids[empty[0]] if truth.ids else f"number {empty[0] + 1}"
        raise InputError(
            f"{truth.path}: {len(empty)} of {len(targets)} references are empty, such as "
            f"{first}. Remove those studies."
        )
    generated = []
    for file in files:
        order, texts = _order(file, truth), file.texts("generated")
        generated.append([texts[at] for at in order])
        file_references = file.fields.get("reference", ())
        pairs = zip(order, targets, strict=True) if file_references else ()
        if differ := sum(file_references[at].split() != text.split() for at, text in pairs):
            raise InputError(
                f"{differ} references differ between {file.path} and {truth.path}. Use one set."
            )
    ids = truth.ids or files[0].ids or [str(i + 1) for i in range(len(targets))]
    patients = truth.fields.get("patient", ids)
    patient_ids = [
        patient or f"study {study}" for patient, study in zip(patients, ids, strict=True)
    ]
    return Pairs(ids, patient_ids, targets, generated)


def export(pairs: Pairs, folder: Path) -> None:
    """Write the first system's reports as inputs for RadEval and CXR-Report-Metric."""
    sides = {"refs": pairs.references, "hyps": pairs.systems[0]}
    write_text(json.dumps(sides, indent=1) + "\n", folder / EXPORTED[0])
    for name, texts in zip(EXPORTED[1:], sides.values(), strict=True):
        with (
            atomic(folder / name) as tmp_path,
            tmp_path.open("w", encoding="utf-8", errors="replace", newline="") as file,
        ):
            csv.writer(file).writerows(
                [("study_id", "report"), *zip(pairs.ids, texts, strict=True)]
            )


def _order(file: ReportFile, truth: ReportFile) -> Sequence[int]:
    """Return the index in `file` of each reference's report, by id or else by line."""
    count, expected = len(file.texts("generated")), len(truth.texts("reference"))
    if (file.ids is None) != (truth.ids is None):
        raise InputError(
            f"Only one of {file.path} and {truth.path} has ids. Give both a `study_id`."
        )
    if file.ids is None or truth.ids is None:
        if count != expected:
            raise InputError(
                f"{file.path} has {count} reports and {truth.path} has {expected}, and neither has "
                'ids. Give one for each reference; write an empty last one as "".'
            )
        return range(count)
    index_of = {name: i for i, name in enumerate(file.ids)}
    missing, extra = sorted(set(truth.ids) - set(index_of)), sorted(set(index_of) - set(truth.ids))
    if missing or extra:
        raise InputError(
            f"{file.path} lacks {len(missing)} of the {expected} ids in {truth.path}, and has "
            f"{len(extra)} others, such as {[*missing, *extra][0]!r}. Give both the same studies."
        )
    return [index_of[name] for name in truth.ids]
