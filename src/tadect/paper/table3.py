"""Table 3: finding quality against each anchor."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from tadect.datasets.catalog import describe
from tadect.evaluation.answers import Reference, Scored
from tadect.evaluation.bootstrap import columns
from tadect.evaluation.measures import calibration, quality
from tadect.evaluation.results import Results
from tadect.paper import classes
from tadect.paper.rows import bounds, scored_row
from tadect.paper.writer import write_table
from tadect.schema.mapping import evaluable

TITLE = (
    "Table 3. Micro-averaged finding quality: the mean over seeds, with F1's 95% interval. For a "
    "method that only writes reports, 'tadect_ahead' is the paired difference on the parser path."
)
OURS = "tadect"
ONLY_IN_CSV = ["block", "scope", *bounds("precision", "recall", "miss", "unsupported", "ece")]


def table3(results: Results) -> pd.DataFrame:
    rows = [
        _row(results, scored)
        for dataset in results.methods
        for reference in _references(results, dataset)
        for scored in _answers(results, reference)
    ]
    frame = pd.DataFrame(rows).astype({"seeds": "Int64", "distinct_reports": "Int64"})
    return frame.sort_values("block", kind="stable", key=lambda block: block != "internal")


def write(results: Results, path: Path) -> None:
    write_table(table3(results), path, TITLE, ONLY_IN_CSV)
    classes.write(results, path.with_stem("classes"))


def _references(results: Results, dataset: str) -> Iterator[Reference]:
    yield from (results.reference(dataset, anchor) for anchor in results.cohort(dataset).anchors())
    if anchor := describe(dataset).reread:
        yield results.reread(dataset, anchor)


def _answers(results: Results, whole: Reference) -> Iterator[Scored]:
    """Both paths and the trivial rows. Each parser row has native ones on its concepts."""
    parsed = results.parseable(whole)
    for reference in (parsed,) if parsed.concepts == whole.concepts else (whole, parsed):
        for method in results.methods[reference.dataset]:
            yield results.native(reference, method)
            if reference is parsed:
                yield results.parser(reference, method)
        if reference is parsed:
            outside = results.analyses.get("compared", {}).get(reference.dataset, ())
            yield from (results.parser(reference, method) for method in outside)
        yield from results.trivial(reference)


def _row(results: Results, scored: Scored) -> dict[str, object]:
    reference, runs = scored.reference, scored.runs
    whole = reference.concepts == results.reference(reference.dataset).concepts
    cells = {
        "path": scored.path,
        "section": runs[0].section if runs else None,
        "scope": "all" if whole else "labelers",
        **columns(quality(results, scored) | calibration(results, scored)),
        "excluded": 1 - evaluable(reference.states).mean(),
        "distinct_reports": _distinct_reports(scored),
        **_behind_ours(results, scored),
    }
    anchor = reference.anchor
    named = {"block": anchor.block, "dataset": reference.dataset, "anchor": anchor.name}
    reread = bool(runs) and anchor == describe(reference.dataset).reread
    return named | scored_row(results, scored, cells, parsed=reread)


def _behind_ours(results: Results, scored: Scored) -> dict[str, float]:
    """For a method without a head: the F1 of TA-DECT's reports less its own, paired."""
    if (
        scored.method not in results.generators
        or OURS not in results.methods[scored.reference.dataset]
    ):
        return {}
    ours = quality(results, results.parser(scored.reference, OURS))["f1"]
    return columns({"tadect_ahead": ours - quality(results, scored)["f1"]})


def _distinct_reports(scored: Scored) -> int | None:
    """The fewest of any seed. One normal report for everybody can still beat the trivial rows."""
    if scored.path != "parser":
        return None
    return min(len(set(run.reports(scored.reference.study_ids))) for run in scored.runs)
