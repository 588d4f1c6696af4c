"""The rows of the tables of findings, and their measures."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from tadect.evaluation.results import Reference, Results, Scored
from tadect.evaluation.typesetting import REFERENCE
from tadect.metrics.bootstrap import Estimate
from tadect.metrics.classification import (
    calibration_error,
    calibration_sums,
    is_finding,
    means_of,
    outcomes,
    rates,
    ratio,
)
from tadect.schema.mapping import parser_indicator
from tadect.schema.stored_run import StoredRun
from tadect.schema.tables import is_in

# A method's metrics on an anchor, each as an estimate with its bootstrap replicates.

Estimates = dict[str, Estimate]
COMPONENTS = ("targeted_drop", "untargeted_change")
MIN_DISAGREEING_CELLS = 100
"""With fewer in a run, a few recurring sentences decide the disagreement. The paper has 7,000."""


def label_metrics(results: Results, scored: Scored) -> Estimates:
    """Return F1, precision, recall, miss and unsupported, and the F1 without No Finding."""
    overall = results.estimate(scored.outcomes.sum(axis=2), scored.reference.studies, rates)
    return overall | {"findings_f1": findings_rates(results, scored)["findings_f1"]}


def findings_rates(results: Results, scored: Scored) -> Estimates:
    """Return the rates without No Finding, such as `findings_miss`."""
    counts = scored.outcomes[:, :, is_finding(scored.reference.concepts)].sum(axis=2)
    estimates = results.estimate(counts, scored.reference.studies, rates)
    return {f"findings_{name}": estimate for name, estimate in estimates.items()}


def calibration(results: Results, scored: Scored) -> Estimates:
    """Return the expected calibration error (ECE), if the method has probabilities."""
    if scored.probabilities is None:
        return {}
    reference, bins = scored.reference, results.scoring.ece_bins
    sums = np.stack([calibration_sums(p, reference.states, bins) for p in scored.probabilities])
    return results.estimate(sums, reference.studies, lambda s: {"ece": calibration_error(s)})


def grid_responses(reference: Reference, runs: Sequence[StoredRun]) -> np.ndarray:
    """Return the components of selectivity on the 3 x 3 grid, as [seed, study, concept, 2]."""
    return _stacked(reference, reference.studies, [(r, r.read("grid_occlusion")) for r in runs])


def selectivity(
    results: Results,
    responses: np.ndarray,
    studies: pd.DataFrame,
    mask: np.ndarray | bool = True,
    by_concept: bool = False,
) -> Estimates:
    """Return Eqs. 12 and 13 and their difference, over the slots in the [study, concept] mask.

    With `by_concept`, it is a macro average: each concept weighs the same, however frequent.
    """
    values = np.concatenate([responses, np.ones_like(responses[..., :1])], axis=-1)
    values = values * np.asarray(mask)[..., None]
    values = values if by_concept else values.sum(axis=2, keepdims=True)

    def statistics(sums: np.ndarray) -> dict[str, np.ndarray]:
        groups = sums.reshape(*sums.shape[:-1], -1, 3)
        present = (groups[..., -1] > 0).sum(axis=-1)
        means = means_of(*COMPONENTS)(groups).values()
        drop, change = (ratio(np.nansum(mean, axis=-1), present) for mean in means)
        return {"targeted_drop": drop, "untargeted_change": change, "selectivity": drop - change}

    return results.estimate(values.reshape(*values.shape[:2], -1), studies, statistics)


def grid_selectivity(results: Results, scored: Scored) -> Estimates:
    responses = grid_responses(scored.reference, scored.runs)
    return selectivity(results, responses, scored.reference.studies)


def fine_selectivity(results: Results, scored: Scored, grids: Sequence[int]) -> Estimates:
    """Return the selectivity on each finer grid, such as `selectivity_7x7`, on the subsample."""
    reference, estimates = scored.reference, {}
    for grid in grids:
        stored = [(run, run.read("fine_occlusion").query(f"grid == {grid}")) for run in scored.runs]
        sampled = pd.concat([rows["study_id"] for _, rows in stored])
        studies = reference.studies[is_in(reference.studies["study_id"], sampled)]
        measured = selectivity(results, _stacked(reference, studies, stored), studies)
        estimates[f"selectivity_{grid}x{grid}"] = measured["selectivity"]
    return estimates


def disagreement(results: Results, reference: Reference, runs: Sequence[StoredRun]) -> Estimates:
    """Return the share of slots on which any labelers differ, or nothing with one labeler."""
    if (differ := _labelers_differ(results, reference, runs)) is None:
        return {}
    sums = np.stack([differ, np.ones_like(differ)], axis=-1).sum(axis=2)
    return results.estimate(sums, reference.studies, means_of("disagreement"))


def disagreeing_cells(
    results: Results, reference: Reference, runs: Sequence[StoredRun]
) -> int | None:
    """Return the mean number of slots in a run on which labelers differ, or None with one."""
    differ = _labelers_differ(results, reference, runs)
    return None if differ is None else round(differ.sum() / len(differ))


def _labelers_differ(
    results: Results, reference: Reference, runs: Sequence[StoredRun]
) -> np.ndarray | None:
    if len(results.scoring.labelers) < 2:
        return None
    reference = results.parseable(reference)
    first, *others = (
        parser_indicator(results.report_states(reference, runs, labeler))
        for labeler in results.scoring.labelers
    )
    return np.any([first != other for other in others], axis=0)


def _stacked(
    reference: Reference, studies: pd.DataFrame, stored: Sequence[tuple[StoredRun, pd.DataFrame]]
) -> np.ndarray:
    ids = list(studies["study_id"])
    by_seed = [
        [run.matrix(rows, name, ids, reference.concepts) for name in COMPONENTS]
        for run, rows in stored
    ]
    return np.moveaxis(np.array(by_seed), 1, -1)


# The agreement between a run's reports and its classification head.


def head_agreement(results: Results, reports: Scored, head: Scored) -> Estimates:
    """Return the micro-F1 between the findings that each asserts, without No Finding.

    Both must be on the same reference. It is undefined where neither asserts anything.
    """
    findings = is_finding(reports.reference.concepts)
    flags = outcomes(reports.predicted, head.predicted.astype(np.int8))[:, :, findings]
    estimates = results.estimate(flags.sum(axis=2), reports.reference.studies, rates)
    return {"head_agreement": estimates["f1"]}


# The reference text's own score on the parser path, which a word-perfect model would get.

CEILING_CAPTION = (
    "reference_impression and reference_findings are no models: they score the reference's own "
    "text, on the studies that have one, and so show what a word-perfect model would get."
)


def ceiling(results: Results, reference: Reference, section: str) -> Scored | None:
    """Score the text that a model of this section is trained to write, if any study has one."""
    texts = results.stored(Path(results.paths.reference_section(reference.dataset, section)))
    has_text = np.array([bool(text) for text in texts.reports(reference.study_ids)], bool)
    if not has_text.any():
        return None
    written = replace(
        reference, studies=reference.studies[has_text], states=reference.states[has_text]
    )
    return results.parser(written, REFERENCE + section, [texts])


def ceilings(results: Results, reference: Reference, methods: Iterable[str]) -> Iterator[Scored]:
    """Yield a ceiling for each section that these methods generate."""
    sections = dict.fromkeys(results.runs(reference.dataset, name)[0].section for name in methods)
    yield from filter(None, (ceiling(results, reference, section) for section in sections))


# Every source of reports that Table 3 shows for a dataset.

RETRIEVAL = "retrieval"


class ReportSource(NamedTuple):
    name: str
    runs: Sequence[StoredRun]
    head: str | None
    """The method whose head the reports should agree with, if they have one."""


def head_method_reports(results: Results, dataset: str, method: str) -> Iterator[ReportSource]:
    """Yield a method's reports, and those of its second row if it has one."""
    names = [method] * (method not in results.classifiers)
    for name in filter(None, [*names, results.second_rows.get(method)]):
        yield ReportSource(name, results.runs(dataset, name), method)


def baseline_reports(results: Results, dataset: str) -> Iterator[ReportSource]:
    """Yield the retrieved reports, and those of the methods without a head."""
    if head := results.retrieval.get(dataset):
        folders = (Path(results.paths.retrieval(dataset, seed)) for seed in results.seeds_of(head))
        runs = [results.stored(folder) for folder in folders]
        if runs[0].record()["training_reports"]:
            yield ReportSource(RETRIEVAL, runs, head)
    for method in results.compared(dataset):
        yield ReportSource(method, results.runs(dataset, method), None)
