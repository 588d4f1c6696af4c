"""The baseline that gives every test study the same training report."""

from typing import TYPE_CHECKING

from tadect.config.entries import CONSTANT
from tadect.methods.base import Method
from tadect.schema.errors import InputError

if TYPE_CHECKING:
    from tadect.datasets.cohort import Cohort
    from tadect.schema.stored_run import StoredRun


class ConstantMethod(Method[None]):
    kind = "constant"

    @property
    def section(self) -> str:
        return self.name.removeprefix(f"{CONSTANT}_")


def write_constant(run: "StoredRun", cohort: "Cohort", section: str) -> None:
    from tadect.metrics.text.constant import constant_report

    training = cohort.written("train", section).drop_duplicates("study_id")[section]
    if training.empty:
        raise InputError(f"No training study of {cohort.dataset} has a '{section}' section.")
    studies = cohort.split("test")[["study_id", "image_id", "split"]]
    run.write(studies.assign(report=constant_report(list(training))), "reports")
    run.write_untrained_record(cohort.dataset, "", {"section": section})
