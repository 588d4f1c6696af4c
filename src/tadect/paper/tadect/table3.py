"""Table 3: finding quality against each anchor."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from tadect.datasets.catalog import describe
from tadect.evaluation.measures import (
    CEILING_CAPTION,
    ReportSource,
    baseline_reports,
    calibration,
    ceilings,
    head_agreement,
    head_method_reports,
    label_metrics,
)
from tadect.evaluation.results import Reference, Results, Scored
from tadect.labelers.statements import count_unreadable
from tadect.metrics.bootstrap import columns
from tadect.paper.rows import ci_columns, scored_row, with_ci
from tadect.paper.tables import write_table
from tadect.paper.tadect import classes
from tadect.schema.mapping import evaluable

TITLE = (
    "Table 3. Micro-averaged finding quality: the mean over seeds, with 95% intervals. The native "
    "path scores the head, and the parser path the reports. A head that has more concepts than the "
    "labelers is scored twice: on all its concepts, and on the labelers' alone. "
    "findings_f1 and head_agreement, the F1 "
    "between the reports and the head, leave out No Finding. best_constant sees no image, and "
    "retrieval copies a training report that matches a head. Where a labeler chose the reports, "
    "its scores for them are optimistic. Such rows are marked, and each stands beside a row that "
    "scores the same model without that choice. For a "
    "method that only writes reports, 'tadect_ahead' is the paired difference on the parser path. "
    "unreadable counts the texts that don't read as English chest reports. "
    f"{CEILING_CAPTION}"
)
OURS = "tadect"
ONLY_IN_CSV = [
    *("block", "scope", "head"),
    *ci_columns("precision", "recall", "miss", "unsupported", "ece", "head_agreement"),
]


def table3(results: Results) -> pd.DataFrame:
    rows = [
        _row(results, scored, head)
        for dataset in results.methods
        for reference in _references(results, dataset)
        for scored, head in _predictions(results, reference)
    ]
    frame = pd.DataFrame(rows).astype(
        {"seeds": "Int64", "distinct_reports": "Int64", "unreadable": "Int64"}
    )
    return frame.sort_values("block", kind="stable", key=lambda block: block != "internal")


def write(results: Results, path: Path) -> None:
    write_table(table3(results), path, TITLE, ONLY_IN_CSV)
    classes.write(results, path.with_stem("classes"))


def _references(results: Results, dataset: str) -> Iterator[Reference]:
    for anchor in results.cohort(dataset).anchors_with_control():
        yield results.reference(dataset, anchor)
    if reread := describe(dataset).reread:
        yield results.relabelled_reference(dataset, reread)


def _predictions(results: Results, full: Reference) -> Iterator[tuple[Scored, str | None]]:
    """Yield both paths and the trivial baselines, with the head that the reports should follow.

    The native rows are repeated on the labelers' concepts, for comparison with the parser rows.
    """
    parsed, dataset = results.parseable(full), full.dataset

    def read(sources: Iterable[ReportSource]) -> list[tuple[Scored, str | None]]:
        return [(results.parser(parsed, name, runs), head) for name, runs, head in sources]

    for reference in (parsed,) if parsed.concepts == full.concepts else (full, parsed):
        if not reference.concepts:
            continue
        for method in results.methods[reference.dataset]:
            yield results.native(reference, method), None
            if reference is parsed:
                yield from read(head_method_reports(results, dataset, method))
        if reference is parsed:
            yield from read(baseline_reports(results, dataset))
            methods = (*results.writers(dataset), *results.compared(dataset))
            yield from ((scored, None) for scored in ceilings(results, parsed, methods))
        for scored in (results.best_constant(reference), *results.trivial_baselines(reference)):
            yield scored, None


def _row(results: Results, scored: Scored, head: str | None) -> dict[str, object]:
    reference, runs = scored.reference, scored.runs
    has_all_concepts = reference.concepts == results.reference(reference.dataset).concepts
    measured = label_metrics(results, scored)
    agreement = head_agreement(results, scored, results.native(reference, head)) if head else {}
    cells = {
        "path": scored.path,
        "section": runs[0].section if runs else None,
        "scope": "all" if has_all_concepts else "labelers",
        **columns(measured, "findings_f1", "f1"),
        **(columns(agreement) or dict.fromkeys(with_ci("head_agreement"), np.nan)),
        "head": head,
        **columns(measured | calibration(results, scored)),
        "threshold": _threshold(results, scored),
        "selected": "yes" if scored.path == "parser" and runs[0].selection else None,
        "excluded": 1 - evaluable(reference.states).mean(),
        "distinct_reports": _distinct_reports(scored),
        "unreadable": _unreadable(results, scored),
        **_gap_to_ours(results, scored),
    }
    anchor = reference.anchor
    keys = {"block": anchor.block, "dataset": reference.dataset, "anchor": anchor.name}
    is_relabelled = bool(runs) and anchor == describe(reference.dataset).reread
    return keys | scored_row(results, scored, cells, parsed=is_relabelled)


def _gap_to_ours(results: Results, scored: Scored) -> dict[str, float]:
    """Return the paired parser F1 of TA-DECT minus that of a method without a head."""
    if (
        scored.method not in results.compared(scored.reference.dataset)
        or OURS not in results.methods[scored.reference.dataset]
    ):
        return {}
    ours = label_metrics(results, results.parser(scored.reference, OURS))["f1"]
    return columns({"tadect_ahead": ours - label_metrics(results, scored)["f1"]})


def _threshold(results: Results, scored: Scored) -> float:
    """Return the mean over seeds, since a run that chooses its own does so for each seed."""
    return np.nan if scored.probabilities is None else float(results.thresholds(scored.runs).mean())


def _unreadable(results: Results, scored: Scored) -> int | None:
    """Return the most texts of any seed that don't read as English chest reports."""
    if scored.path != "parser":
        return None
    seeds = (tuple(run.reports(scored.reference.study_ids)) for run in scored.runs)
    return max(results.cached(texts, partial(count_unreadable, texts)) for texts in seeds)


def _distinct_reports(scored: Scored) -> int | None:
    """Return the minimum over seeds. One constant report can still beat the trivial baselines."""
    if scored.path != "parser":
        return None
    return min(len(set(run.reports(scored.reference.study_ids))) for run in scored.runs)
