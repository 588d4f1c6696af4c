"""Reports that need no model, stored as a run's: constant, unselected, or a user's own."""

import logging
from typing import Any

from tadect.config.generators import OutputsSettings
from tadect.datasets.alignment import aligned_to_studies
from tadect.datasets.cohort import Cohort
from tadect.evaluation.stored import StoredRun
from tadect.evaluation.text.constant import constant_report
from tadect.schema.errors import InputError
from tadect.schema.storage import write_json

log = logging.getLogger(__name__)


def write_constant(run: StoredRun, cohort: Cohort, section: str) -> None:
    training = cohort.written("train", section).drop_duplicates("study_id")[section]
    if training.empty:
        raise InputError(f"No training study of {cohort.dataset} has a '{section}' section.")
    report = constant_report(list(training))
    run.write(
        cohort.split("test")[["study_id", "image_id", "split"]].assign(report=report), "reports"
    )
    write_record(run, cohort, "", {"section": section})


def write_unselected(run: StoredRun, selected: StoredRun) -> None:
    rows = selected.read("reports")
    first = rows[["study_id", "image_id", "split"]].assign(report=rows["unselected"])
    run.write(first, "reports")
    write_json(selected.record(), run.folder / "run.json", "run")


def import_reports(run: StoredRun, cohort: Cohort, settings: OutputsSettings) -> None:
    test = cohort.split("test")
    reports = aligned_to_studies(settings.file, settings.references, cohort, settings.section)
    run.write(test[["study_id", "image_id", "split"]].assign(report=reports), "reports")
    write_record(
        run, cohort, f"the outputs in {settings.file.name}", settings.model_dump(mode="json")
    )


def write_record(run: StoredRun, cohort: Cohort, model: str, settings: dict[str, Any]) -> None:
    record = {"dataset": cohort.dataset, "vision": "", "decoder": model, "extractors": []}
    write_json(record | {"settings": settings}, run.folder / "run.json", "run")
