"""A run's reports against their references, by a scorer that training never sees."""

import logging

import numpy as np
import pandas as pd

from tadect.config.labelers import ScorerSettings
from tadect.datasets.cohort import Cohort
from tadect.metrics.scorers import (
    FOURTEEN,
    ChexbertLabels,
    RadgraphScores,
    Unavailable,
    label_with_chexbert,
    score_with_radgraph,
)
from tadect.schema.storage import write_json
from tadect.schema.stored_run import StoredRun

log = logging.getLogger(__name__)

SIDES = ("generated", "reference")


def run_scorer(
    scorer: str, settings: ScorerSettings, generated: list[str], references: list[str]
) -> RadgraphScores | ChexbertLabels | Unavailable:
    if scorer == "radgraph":
        return score_with_radgraph(settings.radgraph, generated, references)
    return label_with_chexbert(settings.chexbert, generated, references)


def report_pairs(run: StoredRun, cohort: Cohort) -> pd.DataFrame:
    """The test studies whose reference has the section that the run writes."""
    test = cohort.written("test", run.section)
    pairs = test[["study_id", "patient_id"]].assign(reference=test[run.section])
    return pairs.assign(generated=run.reports(list(pairs["study_id"])))


def score_reports(run: StoredRun, cohort: Cohort, scorer: str, settings: ScorerSettings) -> None:
    """Store each study's result, for the bootstrap, or else why there is none."""
    pairs = report_pairs(run, cohort)
    found = run_scorer(scorer, settings, *(pairs[side].tolist() for side in SIDES))
    rows = pairs[["study_id"]]
    if isinstance(found, Unavailable):
        why = f"{found.reason}. {found.cure} Then run again with `--forcerun score_reports`."
        log.warning("%s is not available: %s", scorer, why)
        rows, record = rows.head(0), {"unavailable": found.reason}
    elif isinstance(found, RadgraphScores):
        rows, record = rows.assign(f1=found.f1), {"identity": found.identity}
    else:
        rows = rows.merge(pd.DataFrame({"concept": FOURTEEN}), how="cross")
        rows = rows.assign(**{side: np.ravel(getattr(found, side)) for side in SIDES})
        record = {"identity": found.identity}
    run.write(rows, scorer)
    write_json(record, run.folder / f"{scorer}.json", "scorer")
