"""Scores a run's reports with the metrics that need a model, which training never sees."""

import logging
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from tadect.config.labelers import RADEVAL, ScorerSettings
from tadect.datasets.cohort import Cohort
from tadect.labelers.language import is_english
from tadect.metrics.scorers import (
    CHEXBERT_14,
    CHEXBERT_METRICS,
    ChexbertLabels,
    StudyScores,
    Unavailable,
    label_with_chexbert,
    load_radeval,
    score_with_radgraph,
)
from tadect.schema.report_text import clean_report
from tadect.schema.storage import write_json
from tadect.schema.stored_run import StoredRun

log = logging.getLogger(__name__)

SIDES = ("generated", "reference")


ScorerOutput = StudyScores | ChexbertLabels | Unavailable
Scorer = Callable[[Sequence[str], Sequence[str]], ScorerOutput]
"""Scores generated reports against their references."""


def metrics_of(scorer: str) -> tuple[str, ...]:
    metric = scorer.removeprefix(RADEVAL)
    if metric.endswith("chexbert"):
        return CHEXBERT_METRICS
    return ("radgraph_f1" if metric == "radgraph" else metric,)


def load_scorer(scorer: str, settings: ScorerSettings) -> Scorer | Unavailable:
    """Return the scorer, which cleans the text first. The workflow and `tadect score` share it."""
    loaded: Scorer | Unavailable
    if scorer == "radgraph":
        loaded = partial(score_with_radgraph, settings.radgraph)
    elif scorer == "chexbert":
        loaded = partial(label_with_chexbert, settings.chexbert)
    else:
        loaded = load_radeval(scorer.removeprefix(RADEVAL))
    return loaded if isinstance(loaded, Unavailable) else partial(_on_clean_text, loaded)


def _on_clean_text(
    scorer: Scorer, generated: Sequence[str], references: Sequence[str]
) -> ScorerOutput:
    if sum(map(is_english, references)) < len(references) / 2:
        return Unavailable("most references are not in English", "It reads no other language.")
    return scorer([*map(clean_report, generated)], [*map(clean_report, references)])


def run_scorer(
    scorer: str, settings: ScorerSettings, generated: list[str], references: list[str]
) -> ScorerOutput:
    loaded = load_scorer(scorer, settings)
    return loaded if isinstance(loaded, Unavailable) else loaded(generated, references)


def report_pairs(run: StoredRun, cohort: Cohort) -> pd.DataFrame:
    """Return the test studies whose reference has the section that the run generates."""
    test = cohort.written("test", run.section)
    pairs = test[["study_id", "patient_id"]].assign(reference=test[run.section])
    return pairs.assign(generated=run.reports(list(pairs["study_id"])))


def score_column(scorer: str) -> str:
    return "f1" if scorer == "radgraph" else "score"


def score_reports(run: StoredRun, cohort: Cohort, scorer: str, settings: ScorerSettings) -> None:
    """Store each study's score for the bootstrap, or the reason why the scorer is unavailable."""
    pairs = report_pairs(run, cohort)
    output = run_scorer(scorer, settings, *(pairs[side].tolist() for side in SIDES))
    rows = pairs[["study_id"]]
    if isinstance(output, Unavailable):
        rule = "score_with_radeval" if scorer.startswith(RADEVAL) else "score_reports"
        message = f"{output.reason}. {output.cure} Then run again with `--forcerun {rule}`."
        log.warning("%s is not available: %s", scorer, message)
        rows, record = rows.head(0), {"unavailable": output.reason}
    elif isinstance(output, StudyScores):
        rows, record = (
            rows.assign(**{score_column(scorer): output.values}),
            {"identity": output.identity},
        )
    else:
        rows = rows.merge(pd.DataFrame({"concept": CHEXBERT_14}), how="cross")
        rows = rows.assign(**{side: np.ravel(getattr(output, side)) for side in SIDES})
        record = {"identity": output.identity}
    run.write(rows, scorer)
    write_json(record, run.folder / f"{scorer}.json", "scorer")
