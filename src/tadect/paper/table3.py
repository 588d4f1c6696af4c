"""Table 3: finding quality against each anchor."""

from pathlib import Path

import numpy as np
import pandas as pd

from tadect.evaluation.metrics import calibration_error, rates
from tadect.evaluation.results import Results, Scored
from tadect.paper.writer import write_table
from tadect.schema.mapping import evaluable

TITLE = "Table 3. Micro-averaged finding quality: the mean over seeds, with F1's 95% interval."
ONLY_IN_CSV = [
    "block",
    "scope",
    *(
        f"{rate}_{bound}"
        for rate in ("precision", "recall", "miss", "unsupported")
        for bound in ("low", "high")
    ),
]


def table3(results: Results) -> pd.DataFrame:
    rows = [
        _row(results, scored)
        for dataset in results.methods
        for anchor in results.cohorts[dataset].anchors()
        for scored in results.on_anchor(dataset, anchor)
    ]
    frame = pd.DataFrame(rows).astype({"seeds": "Int64", "distinct_reports": "Int64"})
    return frame.sort_values("block", kind="stable", key=lambda block: block != "internal")


def write(results: Results, path: Path) -> None:
    write_table(table3(results), path, TITLE, ONLY_IN_CSV)


def _row(results: Results, scored: Scored) -> dict[str, object]:
    reference, runs = scored.reference, scored.runs
    by_seed = () if scored.probabilities is None else scored.probabilities
    errors = [calibration_error(p, reference.states, results.scoring.ece_bins) for p in by_seed]
    return {
        "block": reference.anchor.block,
        "dataset": reference.dataset,
        "anchor": reference.anchor.name,
        "method": scored.method,
        "path": scored.path,
        "section": runs[0].record()["settings"]["labels"]["section"] if runs else None,
        "seeds": len(runs) or None,
        "studies": len(reference.studies),
        "scope": reference.scope,
        "concepts": len(reference.concepts),
        **results.intervals(scored.outcomes.sum(axis=2), reference.studies, rates),
        "ece": np.mean(errors) if errors else np.nan,
        "excluded": 1 - evaluable(reference.states).mean(),
        "distinct_reports": _distinct_reports(scored),
        **results.provenance(reference.dataset, runs, parsed=scored.path == "parser"),
    }


def _distinct_reports(scored: Scored) -> int | None:
    """The fewest of any seed. One normal report for everybody can still beat the trivial rows."""
    if scored.path != "parser":
        return None
    by_seed = (run.read("reports").set_index("study_id")["report"] for run in scored.runs)
    return min(reports[scored.reference.study_ids].nunique() for reports in by_seed)
