"""Any number of systems' reports, aligned with their references."""

import csv
import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from tadect.files.report_files import ReportFile
from tadect.files.tables.table import column_key
from tadect.schema.errors import InputError
from tadect.schema.formulas import escape_formula
from tadect.schema.paths import REPORTS_FILE
from tadect.schema.report_text import clean_report
from tadect.schema.storage import atomic, write_text

log = logging.getLogger(__name__)

EXPORTED = ("radeval.json", "gt_reports.csv", "predicted_reports.csv")


@dataclass(frozen=True)
class Pairs:
    ids: list[str]
    patients: list[str]
    references: list[str]
    systems: list[list[str]]
    has_ids: bool = True
    """Whether the ids are the references' own, and not their line numbers."""
    other_references: Sequence[str] = ()
    """Those of the studies that a subset leaves out. They count in CIDEr's weights."""

    def subset(self, rows: Sequence[int]) -> "Pairs":
        ids, patients, references, *systems = (
            [column[row] for row in rows]
            for column in (self.ids, self.patients, self.references, *self.systems)
        )
        others = [self.references[row] for row in {*range(len(self.ids))} - {*rows}]
        return Pairs(ids, patients, references, systems, self.has_ids, others)


def pair_files(systems: Sequence[ReportFile], references: ReportFile | None) -> Pairs:
    """Align each system's outputs with the references, which are else in the first one's file."""
    truth = systems[0] if references is None else references
    _prefer_a_shared_id([*systems, truth])
    outputs = [file.column("generated") for file in systems]
    reference = _reference_column(truth, systems, outputs)
    for file, output in zip(systems, outputs, strict=True):
        own = {"reference": reference, "patient": truth.patient_column} if file is truth else {}
        file.log_columns(output=output, **own)
    if references is not None:
        truth.log_columns(reference=reference, patient=truth.patient_column)
        _keep_scored_studies(truth, reference, systems)

    targets = truth.reports(reference)
    if empty := [row for row, text in enumerate(targets) if not clean_report(text).strip()]:
        raise InputError(
            f"{truth.path}: {len(empty)} of {len(targets)} references are empty, such as at "
            f"{truth.table.place(empty[0])}. Remove those studies."
        )
    generated = []
    for file, output in zip(systems, outputs, strict=True):
        order = range(len(file)) if file is truth else _order(file, truth)
        texts = file.reports(output)
        generated.append([texts[row] for row in order])
        if file is not truth:
            _check_own_references(file, output, order, targets, reference, truth.path)
    ids = truth.ids() or [str(number) for number in range(1, len(targets) + 1)]
    patients = truth.table.ids(truth.patient_column) if truth.patient_column else ids
    patient_ids = [
        patient or f"study {study}" for patient, study in zip(patients, ids, strict=True)
    ]
    return Pairs(ids, patient_ids, targets, generated, truth.id_column is not None)


def export(pairs: Pairs, folder: Path) -> None:
    """Write the first system's reports as inputs for RadEval and CXR-Report-Metric."""
    sides = {"refs": pairs.references, "hyps": pairs.systems[0]}
    write_text(json.dumps(sides, indent=1) + "\n", folder / EXPORTED[0])
    for name, texts in zip(EXPORTED[1:], sides.values(), strict=True):
        with (
            atomic(folder / name) as tmp_path,
            tmp_path.open("w", encoding="utf-8", errors="replace", newline="") as file,
        ):
            rows = zip(map(escape_formula, pairs.ids), texts, strict=True)
            csv.writer(file).writerows([("study_id", "report"), *rows])


def _prefer_a_shared_id(files: Sequence[ReportFile]) -> None:
    """Pair by a kind of id that every file has, such as `image_id` beside COCO's own `id`."""
    if any(file.options.id for file in files):
        return
    known = [{column_key(name): name for name in file.known_id_columns()} for file in files]
    if shared := [key for key in known[0] if all(key in names for names in known)]:
        for file, names in zip(files, known, strict=True):
            file.id_column = names[shared[0]]


def _keep_scored_studies(truth: ReportFile, reference: str, systems: Sequence[ReportFile]) -> None:
    """Leave a row for each test study, as a manifest lists every view and every split."""
    if truth.id_column is None or (written := systems[0].ids()) is None:
        return
    table, scored = truth.table, set(written)
    ids, texts = table.ids(truth.id_column), truth.reports(reference)
    rows = list(range(len(table)))
    if systems[0].table.path.name == REPORTS_FILE and scored <= set(ids):
        # A run has every test study, and the workflow scores those that have a reference.
        rows = [row for row in rows if ids[row] in scored and texts[row].strip()] or rows
        blank = scored - {ids[row] for row in rows}
        for file in systems:
            if own := file.ids():
                file.keep([row for row, name in enumerate(own) if name not in blank])
        if blank:
            log.warning("%s: %d studies have no reference to score.", truth.path, len(blank))
    elif split := table.find("split"):
        splits = [name.strip().lower() for name in table.texts(split, absent_is_blank=True)]
        test = [row for row in rows if splits[row] in ("test", "testing")]
        rows = test if scored <= {ids[row] for row in test} else rows
    if study := table.find("study_id"):
        # Outputs may be named by one image of each study.
        studies = table.texts(study, absent_is_blank=True)
        covered = {studies[row] for row in rows if ids[row] in scored} - {""}
        rows = [row for row in rows if ids[row] in scored or studies[row] not in covered]
    # Views that disagree on their report both stay, and are then refused as a repeated id.
    rows = sorted({(ids[row], texts[row].strip()): row for row in reversed(rows)}.values())
    if len(rows) < len(table):
        log.info(
            "%s: taking %d of its %d rows, one for each scored study.",
            truth.path,
            len(rows),
            len(table),
        )
        truth.keep(rows)


def _reference_column(truth: ReportFile, systems: Sequence[ReportFile], outputs: list[str]) -> str:
    """Return the references' column, which is never one that is being scored."""
    if truth is systems[0] and len(truth.table.names) == 1:
        raise InputError(f"{truth.path} has no column `reference`. Give --references FILE.")
    try:
        reference = truth.column("reference")
    except InputError as error:
        if truth is systems[0] and not truth.explicit("reference"):
            raise InputError(f"{error} Or give --references FILE.") from None
        raise
    for file, output in zip(systems, outputs, strict=True):
        if file is truth and output == reference:
            raise InputError(
                f"{truth.path} has no column `reference` beside `{output}`. Name it with "
                f"{truth.options.how_to_name('reference')}, or give --references FILE."
            )
    return reference


def _check_own_references(
    file: ReportFile, output: str, order: Sequence[int], targets: list[str], name: str, path: Path
) -> None:
    """Refuse a system's file whose own references are not the ones that it is scored against."""
    own = [column for column in file.explicit("reference") if column != output]
    if len(own) > 1:
        own = [column for column in own if column_key(column) == column_key(name)]
    for texts in map(file.reports, own):
        pairs = zip(order, targets, strict=True)
        if differ := sum(_words(texts[row]) != _words(target) for row, target in pairs):
            raise InputError(
                f"{differ} references differ between {file.path} and {path}. Use one set."
            )


def _words(report: str) -> list[str]:
    return clean_report(report).split()


def _order(file: ReportFile, truth: ReportFile) -> Sequence[int]:
    """Return the row in `file` of each reference's report, by id or else by line."""
    ids, expected = file.ids(), truth.ids()
    bare = file if ids is None else truth
    # A file without ids follows the references' order. The references can't follow each system's.
    if (ids is None) != (expected is None) and (bare is truth or bare.id_like_columns()):
        raise InputError(
            f"Only one of {file.path} and {truth.path} has a known column of ids. Give {bare.path} "
            f"a `study_id`, or add {bare.options.how_to_name('id')} once for each file."
        )
    if ids is None or expected is None:
        _check_line_order(file, truth)
        log.warning("%s has no ids, so it is paired by line with %s.", file.path, truth.path)
        return range(len(file))
    row_of = {name: row for row, name in enumerate(ids)}
    missing, extra = sorted(set(expected) - set(ids)), sorted(set(ids) - set(expected))
    if missing or extra:
        raise InputError(
            f"{file.path} lacks {len(missing)} of the {len(expected)} ids in {truth.path}, and has "
            f"{len(extra)} others, such as {[*missing, *extra][0]!r:.100}. Give both the same "
            f"studies. The ids were read from `{file.id_column}` and `{truth.id_column}`."
        )
    return [row_of[name] for name in expected]


def _check_line_order(file: ReportFile, truth: ReportFile) -> None:
    """Refuse to pair by line if the lengths, or columns that look like ids, speak against it."""
    columns = product(file.id_like_columns().items(), truth.id_like_columns().items())
    for (name, values), (other_name, other_values) in columns:
        same_name = column_key(name) == column_key(other_name)
        overlap = len(set(values) & set(other_values)) > len(values) / 2
        if (same_name or overlap) and values != other_values:
            names = [name] if same_name else [name, other_name]
            flags = " ".join(file.options.how_to_name("id", one) for one in names)
            raise InputError(
                f"`{name}` in {file.path} and `{other_name}` in {truth.path} look like ids, and "
                f"differ from line to line. To pair by them, add {flags}. If they are no ids, "
                "remove one."
            )
    if len(file) != len(truth):
        raise InputError(
            f"{file.path} has {len(file)} reports and {truth.path} has {len(truth)}, and without "
            "ids they are paired by line. Give one for each reference; write an empty last one "
            'as "".'
        )
    if file.patient_column and truth.patient_column:
        ours, theirs = (one.table.ids(str(one.patient_column)) for one in (file, truth))
        if ours != theirs:
            raise InputError(
                f"{file.path} has no ids, and its patients differ from those of {truth.path} from "
                "line to line. Give both a `study_id`."
            )
