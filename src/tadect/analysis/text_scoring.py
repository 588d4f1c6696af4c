"""A run's text and clinical metrics, stored for each study and read back as estimates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tadect.analysis.measures import Estimates
from tadect.analysis.report_scoring import SIDES, report_pairs
from tadect.analysis.results import Results
from tadect.datasets.cohort import Cohort
from tadect.labelers.interface import Labeler
from tadect.metrics.text.scores import study_statistics, text_scores
from tadect.schema.errors import InputError
from tadect.schema.storage import read_json, write_json
from tadect.schema.stored_run import StoredRun


def score_text(run: StoredRun, cohort: Cohort, labeler: Labeler, with_meteor: bool) -> None:
    pairs = report_pairs(run, cohort)
    if pairs.empty:
        raise InputError(
            f"No test study of {cohort.dataset} has a '{run.section}' section to score against. "
            "Add its reports, or have the method write the other section."
        )
    generated, references = (list(pairs[side]) for side in SIDES)
    rows, record = study_statistics(generated, references, labeler, with_meteor)
    run.write(rows.assign(study_id=list(pairs["study_id"])), "text_scores")
    write_json(record, run.folder / "text_scores.json", "scorer")


@dataclass(frozen=True)
class TextScores:
    runs: Sequence[StoredRun]
    scores: Estimates
    by_study: pd.DataFrame
    """The first seed's statistics for each study."""
    records: Sequence[dict[str, Any]]

    @property
    def distinct_share(self) -> float:
        return float(np.mean([record["distinct_share"] for record in self.records]))

    @property
    def no_meteor(self) -> str | None:
        return next((record["no_meteor"] for record in self.records if record["no_meteor"]), None)


def load_text_scores(results: Results, dataset: str, method: str) -> TextScores:
    def read() -> TextScores:
        runs = results.runs(dataset, method)
        studies = results.cohort(dataset).written("test", runs[0].section)
        stored = [run.in_order("text_scores", list(studies["study_id"])) for run in runs]
        draws, seed = results.scoring.bootstrap_draws, results.scoring.bootstrap_seed
        scores = text_scores(stored, list(studies["patient_id"]), draws, seed)
        records = [read_json(run.folder / "text_scores.json", "scorer") for run in runs]
        return TextScores(runs, scores, stored[0], records)

    return results.cached(("text", dataset, method), read)
