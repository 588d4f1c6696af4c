"""The rows of a table of text scores: ours, the constant report's, and those that NADM quotes."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from tadect.analysis.results import SELECTED, Results
from tadect.analysis.text_scoring import TextScored, text_scored
from tadect.config.entries import CONSTANT
from tadect.metrics.bootstrap import columns
from tadect.metrics.text.scores import TEXT_METRICS
from tadect.paper.quoted import quoted
from tadect.paper.render.rows import bounds
from tadect.paper.render.writer import write_table

READING = (
    "The mean over seeds, with 95% intervals, against whole references under one tokenisation. "
    "'constant' is one training report for every study, and 'distinct_share' the share of a "
    "method's reports that differ."
)
QUOTED = "quoted from NADM's paper"
AS_QUOTED = "Quoted rows are on their own splits and tokenisations, and have no intervals."
OURS = ("nadm", "tadect")
Row = dict[str, object]


def text_rows(results: Results, target: str, metrics: Sequence[str], lead: str) -> pd.DataFrame:
    """`lead` is the metric in which each row is also compared with ours, study by study."""
    rows = []
    for dataset, methods in results.methods.items():
        scored = {method: text_scored(results, dataset, method) for method in methods}
        for method, own in scored.items():
            cells = _cells(own, metrics) | _behind_ours(scored, method, lead)
            rows.append(described(results, dataset, method, own, cells))
        rows += quoted_rows(target, dataset)
    return pd.DataFrame(rows).astype({"seeds": "Int64", "studies": "Int64"})


def described(results: Results, dataset: str, method: str, scored: TextScored, cells: Row) -> Row:
    constant = method.startswith(CONSTANT)
    provenance = results.provenance(dataset, scored.runs)
    labelers = [f"reports and references read by {scored.records[0]['labeler']}"]
    if selection := scored.runs[0].selection:
        labelers.append(f"{method}'s {SELECTED} {selection}")
    return {
        "dataset": dataset,
        "method": CONSTANT if constant else method,
        "origin": "no image" if constant else results.origin(method) or "re-implementation",
        "section": scored.runs[0].section,
        **cells,
        "distinct_share": scored.distinct_share,
        "seeds": len(scored.runs),
        "studies": len(scored.by_study),
        "tokenisation": scored.records[0]["tokenisation"],
        **provenance,
        "labelers": "; ".join(labelers),
    }


def quoted_rows(target: str, dataset: str) -> list[Row]:
    figures = quoted(target).get(dataset, {}) if target.startswith("nadm") else {}
    return [
        {"dataset": dataset, "method": f"{m} (quoted)", "origin": QUOTED, **row}
        for m, row in figures.items()
    ]


def write(results: Results, path: Path, title: str) -> None:
    """Write one of NADM's six tables of BLEU, METEOR and ROUGE-L."""
    table = text_rows(results, path.stem, TEXT_METRICS, lead="bleu4")
    hidden = ["tokenisation", "section", *bounds("bleu1", "bleu2", "bleu3")]
    write_table(table, path, f"{title} {READING} {AS_QUOTED}", hidden)


def _cells(scored: TextScored, metrics: Sequence[str]) -> Row:
    cells: Row = {}
    for name in metrics:
        absent = {name: scored.no_meteor, f"{name}_low": None, f"{name}_high": None}
        cells |= columns(scored.scores, name) if name in scored.scores else absent
    return cells


def _behind_ours(scored: Mapping[str, TextScored], method: str, lead: str) -> Row:
    own = scored[method]
    alike = (m for m in OURS if m in scored and scored[m].runs[0].section == own.runs[0].section)
    if (ours := next(alike, method)) == method:
        return {}
    return {**columns({f"{ours}_{lead}_ahead": scored[ours].scores[lead] - own.scores[lead]})}
