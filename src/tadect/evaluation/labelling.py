"""The labelers' reading of a run's generated reports."""

from collections.abc import Sequence

from tadect.evaluation.stored import StoredRun
from tadect.labelers import LABELERS
from tadect.labelers.interface import study_states
from tadect.schema.mapping import label_tuple
from tadect.schema.tables import conform, tuple_frame


def label_reports(run: StoredRun, labelers: Sequence[str]) -> None:
    rows = (
        (study, name, atom)
        for study, report in run.read("reports")[["study_id", "report"]].itertuples(index=False)
        for name in labelers
        for concept, state in study_states(LABELERS[name], report).items()
        if (atom := label_tuple(concept, state))
    )
    run.write(conform(tuple_frame(rows), "tuples"), "tuples")
