"""RadGraph F1 and CheXbert F1: the reports as judged by scorers that training never sees."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from tadect.evaluation.bootstrap import columns
from tadect.evaluation.metrics import means_of, rates
from tadect.evaluation.report_scoring import SIDES, report_pairs
from tadect.evaluation.results import Results
from tadect.evaluation.scorers import FIVE, FOURTEEN, study_outcomes
from tadect.evaluation.scorers.interface import not_configured
from tadect.evaluation.stored import StoredRun
from tadect.paper.writer import write_table
from tadect.schema.storage import read_json

TITLE = "Generated reports against their references: the mean over seeds, with 95% intervals."
NOT_AVAILABLE = "not available"
COLUMNS = {"radgraph": ("radgraph_f1",), "chexbert": ("chexbert_f1_14", "chexbert_f1_5")}
_RADGRAPH = means_of("radgraph_f1")


def report_scores(results: Results) -> pd.DataFrame:
    rows = []
    for dataset, methods in results.methods.items():
        for method in methods:
            runs = results.runs(dataset, method)
            studies = report_pairs(runs[0], results.cohort(dataset))
            row: dict[str, object] = {"dataset": dataset, "method": method}
            row |= {"section": runs[0].record()["settings"]["labels"]["section"]}
            row |= {"seeds": len(runs), "studies": len(studies)}
            for scorer in COLUMNS:
                row |= _scores(results, runs, studies, scorer)
            rows.append(row | results.provenance(dataset, runs))
    return pd.DataFrame(rows)


def write(results: Results, path: Path) -> None:
    table = report_scores(results)
    scorers = " ".join(f"{name}: {'; '.join(table[name].unique())}." for name in COLUMNS)
    write_table(table, path, f"{TITLE} {scorers}", only_in_csv=COLUMNS)


def _scores(
    results: Results, runs: Sequence[StoredRun], studies: pd.DataFrame, scorer: str
) -> dict[str, object]:
    """The scorer's columns, and one that names it. No mean is taken over only some of the seeds."""
    records = [{"unavailable": not_configured(scorer).reason}]
    if scorer in results.scorers:
        records = [read_json(run.folder / f"{scorer}.json", "scorer") for run in runs]
    reasons = [record["unavailable"] for record in records if "unavailable" in record]
    if studies.empty:
        reasons.append("no test study has a reference report")
    if reasons:
        blank = {
            f"{name}{end}": np.nan for name in COLUMNS[scorer] for end in ("", "_low", "_high")
        }
        named = {scorer: f"{NOT_AVAILABLE}, since {reasons[0]}"}
        return {**blank, **dict.fromkeys(COLUMNS[scorer], NOT_AVAILABLE), **named}

    ids, stored = list(studies["study_id"]), [(run, run.read(scorer)) for run in runs]
    if scorer == "radgraph":
        f1 = np.stack([rows.set_index("study_id").loc[ids, "f1"] for _, rows in stored])
        values = np.stack([f1, np.ones_like(f1)], axis=-1)
    else:
        labels = [[run.matrix(rows, s, ids, FOURTEEN) for s in SIDES] for run, rows in stored]
        values = np.array(
            [np.hstack([study_outcomes(g, r, of) for of in (FOURTEEN, FIVE)]) for g, r in labels]
        )
    found = results.estimate(values, studies, _RADGRAPH if scorer == "radgraph" else _chexbert)
    return {**columns(found), scorer: " and ".join(dict.fromkeys(r["identity"] for r in records))}


def _chexbert(sums: np.ndarray) -> dict[str, np.ndarray]:
    return {
        "chexbert_f1_14": rates(sums[..., :3])["f1"],
        "chexbert_f1_5": rates(sums[..., 3:])["f1"],
    }
