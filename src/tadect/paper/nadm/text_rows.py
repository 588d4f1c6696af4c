"""The rows of a table of text scores: ours, the constant report's, and those that NADM quotes."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from tadect.config.entries import CONSTANT, first_row
from tadect.evaluation.report_scoring import TextScores, load_text_scores
from tadect.evaluation.results import SELECTED, Results
from tadect.evaluation.typesetting import QUOTED_SUFFIX
from tadect.metrics.bootstrap import columns
from tadect.metrics.text.scores import TEXT_METRICS
from tadect.paper.quoted import not_micro_averaged, quoted
from tadect.paper.rows import ci_columns
from tadect.paper.tables import write_table

CAPTION = (
    "The mean over seeds, with 95% intervals. 'constant' is one training report for every study, "
    "and 'distinct_share' the share of a method's reports that differ."
)
QUOTED = "quoted from NADM's paper"
QUOTED_CAPTION = "Quoted rows are on their own splits and tokenisations, and have no intervals."
OURS = ("nadm", "tadect")
Row = dict[str, object]


def text_rows(results: Results, target: str, metrics: Sequence[str], lead: str) -> pd.DataFrame:
    """Return the table. Each row also gets its paired difference from our method in `lead`."""
    rows = []
    for dataset, methods in results.methods.items():
        scored = {method: load_text_scores(results, dataset, method) for method in methods}
        for method, method_scores in scored.items():
            cells = method_scores.cells(metrics) | gap_to_ours(scored, method, lead)
            rows.append(text_row(results, dataset, method, method_scores, cells))
        rows += quoted_rows(target, dataset)
    return pd.DataFrame(rows).astype({"seeds": "Int64", "studies": "Int64"})


def text_row(results: Results, dataset: str, method: str, scored: TextScores, cells: Row) -> Row:
    is_constant = method.startswith(CONSTANT)
    provenance = results.provenance(dataset, scored.runs)
    labelers = [f"reports and references read by {scored.records[0]['labeler']}"]
    if selection := scored.runs[0].selection:
        labelers.append(f"{method}'s {SELECTED} {selection}")
    return {
        "dataset": dataset,
        "method": CONSTANT if is_constant else method,
        "origin": "no image" if is_constant else _origin(results, method),
        "section": scored.runs[0].section,
        **cells,
        **({"selected": "yes"} if selection else {}),
        "distinct_share": scored.distinct_share,
        "seeds": len(scored.runs),
        "studies": len(scored.by_study),
        "tokenisation": scored.records[0]["tokenisation"],
        "protocol": scored.protocol,
        **provenance,
        "labelers": "; ".join(labelers),
    }


def quoted_rows(target: str, dataset: str) -> list[Row]:
    quoted_scores = quoted(target).get(dataset, {}) if target.startswith("nadm") else {}
    origins = dict.fromkeys(not_micro_averaged(target), f"{QUOTED}; not a micro average")
    return [
        {"dataset": dataset, "method": m + QUOTED_SUFFIX, "origin": origins.get(m, QUOTED), **row}
        for m, row in quoted_scores.items()
    ]


def write(results: Results, path: Path, title: str) -> None:
    """Write one of NADM's tables of BLEU, METEOR and ROUGE-L."""
    table = text_rows(results, path.stem, TEXT_METRICS, lead="bleu4")
    hidden = ["tokenisation", "section", *ci_columns("bleu1", "bleu2", "bleu3")]
    write_table(table, path, f"{title} {CAPTION} {QUOTED_CAPTION}", hidden)


def _origin(results: Results, method: str) -> str:
    is_ours = first_row(method) == "guided"
    return results.origin(method) or ("our own" if is_ours else "re-implementation")


def gap_to_ours(scored: Mapping[str, TextScores], method: str, lead: str) -> Row:
    method_scores = scored[method]
    comparable = (
        m
        for m in OURS
        if m in scored and scored[m].runs[0].section == method_scores.runs[0].section
    )
    if (ours := next(comparable, method)) == method:
        return {}
    return {
        **columns({f"{ours}_{lead}_ahead": scored[ours].scores[lead] - method_scores.scores[lead]})
    }
