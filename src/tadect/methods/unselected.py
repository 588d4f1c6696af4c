"""A run's reports as they were before a labeler selected among its candidates."""

from typing import TYPE_CHECKING

from tadect.config.run import RunSettings
from tadect.methods.base import Method
from tadect.schema.paths import RECORD_FILE
from tadect.schema.storage import write_json

if TYPE_CHECKING:
    from tadect.schema.stored_run import StoredRun


class UnselectedMethod(Method[RunSettings]):
    """Its settings are those of the method that generated the candidates."""

    kind = "unselected"

    @property
    def section(self) -> str:
        return self.settings.section


def write_unselected(run: "StoredRun", selected: "StoredRun") -> None:
    rows = selected.read("reports")
    first = rows[["study_id", "image_id", "split"]].assign(report=rows["unselected"])
    run.write(first, "reports")
    write_json(selected.record(), run.folder / RECORD_FILE, "run")
