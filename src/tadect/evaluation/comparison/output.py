"""A comparison as data, as a file and on the terminal."""

import logging
from collections.abc import Iterator, Mapping
from math import isnan, nan
from pathlib import Path
from typing import Any

import pandas as pd
from tabulate import tabulate

from tadect.config.entries import CONSTANT
from tadect.evaluation.comparison.systems import BUILT_IN, Comparison
from tadect.evaluation.latex import latex_text
from tadect.evaluation.typesetting import (
    SIGNIFICANCE,
    Column,
    csv_text,
    format_interval,
    format_number,
    grid_of,
    markdown_text,
    title_of,
)
from tadect.labelers.statements import mostly_unreadable
from tadect.metrics.bootstrap import Estimate, columns
from tadect.metrics.text.clinical import POLICIES, RATES
from tadect.metrics.text.protocol import describe_protocol
from tadect.schema.concepts import CHEXPERT_CONCEPTS
from tadect.schema.storage import write_json, write_text

log = logging.getLogger(__name__)


# What a reader should know before trusting a system's scores.

MIN_DISTINCT_SHARE = 0.05
MAX_COMMONEST_SHARE = 0.8


def log_cautions(comparison: Comparison) -> None:
    for caution in cautions(comparison):
        log.warning("Warning: %s", caution)


def cautions(comparison: Comparison) -> Iterator[str]:
    references, named = comparison.pairs.references, len(comparison.pairs.systems) > 1
    total = len(references)
    if count := comparison.systems[CONSTANT].rules["unreadable_references"]:
        yield f"{count} of the {total} references don't read as English chest reports. " + (
            "So there are no clinical scores."
            if mostly_unreadable(references)
            else "The clinical scores leave out any that are not in English."
        )
    for name, system in comparison.systems.items():
        if name == CONSTANT:
            continue
        outputs = f"the {total} outputs" + f" of {name}" * named
        sides = zip(system.reports, references, strict=True)
        if (count := sum(ours.split() == theirs.split() for ours, theirs in sides)) > total / 2:
            yield f"{count} of {outputs} equal their references. Check the columns."
        if count := system.rules["unreadable_reports"]:
            yield f"{count} of {outputs} don't read as English chest reports."
        yield from _not_better_than_constant(comparison, name)
        commonest = round(system.rules["commonest_share"] * total)
        if commonest > max(MAX_COMMONEST_SHARE * total, 1) or (
            system.rules["distinct_share"] < MIN_DISTINCT_SHARE
        ):
            distinct = round(system.rules["distinct_share"] * total)
            yield (
                f"{name} writes nearly the same for everyone: {distinct} of its {total} reports "
                f"are distinct, and the commonest is written {commonest} times."
            )


def _not_better_than_constant(comparison: Comparison, name: str) -> Iterator[str]:
    gap = comparison.difference(name, CONSTANT, "findings_f1")
    low, high = gap.interval
    if not isnan(gap.point) and not low > 0:
        yield (
            f"{name} does not beat the constant report, which never sees the image, on findings: "
            f"the difference in findings F1 is {gap.point:z.3f} [{low:z.3f}, {high:z.3f}]."
        )


# A comparison as plain data, which is what `tadect.score` returns and what is saved as JSON.


def full_record(comparison: Comparison) -> dict[str, Any]:
    """Return the first system's scores, then a second's, every system's and the paired tests."""
    pairs = comparison.pairs
    first, *others = (system for name, system in comparison.systems.items() if name != CONSTANT)
    result: dict[str, Any] = _scores(first.scores) | {"second": None, "difference": None}
    for concept, count in comparison.positives.items():
        result["findings"][concept]["references"] = count
    for second in others[:1]:
        gaps = {name: first.scores[name] - second.scores[name] for name in first.scores}
        result |= {"second": _scores(second.scores), "difference": _scores(gaps)}
    counts = {"studies": len(pairs.ids), "patients": len(set(pairs.patients))}
    systems = {
        name: _scores(system.scores, *comparison.metrics) | {"rules": system.rules}
        for name, system in comparison.systems.items()
    }
    tests: dict[str, dict[str, Any]] = {}
    for (name, metric), p_values in comparison.tests.to_dict("index").items():
        gap = _numbers(comparison.difference(name, comparison.baseline, metric))
        tests.setdefault(name, {})[metric] = gap | _without_nan(p_values)
    return result | {
        "rules": first.rules | counts | {"draws": comparison.request.draws},
        "systems": systems,
        "baseline": comparison.baseline,
        "tests": tests,
        "permutations": comparison.permutations,
        "smaller_is_better": [m for m in comparison.metrics if comparison.direction(m) < 0],
        "scorers": [measure.identity for measure in comparison.measures if measure.identity],
        "warnings": list(cautions(comparison)),
    }


def _scores(scores: Mapping[str, Estimate], *more: str) -> dict[str, Any]:
    rates = [f"{rate}{end}" for end in POLICIES for rate in RATES]
    findings = {
        concept: {rate: _numbers(scores[f"{concept}_{rate}"]) for rate in rates}
        for concept in CHEXPERT_CONCEPTS
    }
    return {name: _numbers(scores.get(name)) for name in (*BUILT_IN, *more)} | {
        "findings": findings
    }


def _numbers(score: Estimate | None) -> dict[str, float | None]:
    value, low, high = (nan, nan, nan) if score is None else (score.point, *score.interval)
    return _without_nan({"value": value, "low": low, "high": high})


def _without_nan(numbers: Mapping[str, float]) -> dict[str, float | None]:
    return {key: None if isnan(number) else number for key, number in numbers.items()}


# Saves a comparison in the format that the file's ending names.

CAPTION = "Generated reports against their references, with 95% intervals."


def save(comparison: Comparison, path: Path) -> None:
    """Write CSV, Markdown or LaTeX for .csv, .md or .tex, and JSON for any other ending."""
    ending, frame = path.suffix.lower(), score_frame(comparison)
    if ending == ".csv":
        return write_text(csv_text(frame), path)
    if ending not in (".md", ".tex"):
        return write_json(full_record(comparison), path, "scores")
    shown = [
        Column(name, title_of(name) if name.islower() else name, comparison.direction(name))
        for name in comparison.metrics
    ]
    grid = grid_of(frame, [Column("system", "System"), *shown], [0] * len(frame))
    legend = (
        f"Bold marks the best score, and † a difference from {comparison.baseline} with a "
        f"corrected p of at most {SIGNIFICANCE}."
    )
    note = f"{legend} {provenance(comparison)}"
    if ending == ".md":
        return write_text(markdown_text(f"{CAPTION} {note}", [grid], for_a_paper=True), path)
    return write_text(latex_text([grid], path.stem, CAPTION, note, legend), path)


def score_frame(comparison: Comparison) -> pd.DataFrame:
    """Return a row for each system, with each metric's interval and corrected p-value."""
    rows = []
    for name, system in comparison.systems.items():
        row: dict[str, object] = {"system": name}
        for metric in comparison.metrics:
            row |= columns(system.scores, metric)
            row[f"{metric}_corrected_p"] = comparison.tests["corrected_p"].get((name, metric))
        rows.append(row | {"protocol": system.rules["protocol"]})
    return pd.DataFrame(rows)


def provenance(comparison: Comparison) -> str:
    """Return the sentences that say how the numbers were made."""
    pairs, request, rules = comparison.pairs, comparison.request, comparison.systems[CONSTANT].rules
    patients = len(set(pairs.patients))
    source = "the training reports" if request.train_reports else "the references, which favours it"
    sentences = [
        f"There are {len(pairs.ids):,} studies"
        + (
            f" of {patients:,} patients."
            if patients < len(pairs.ids)
            else ", each taken as a patient."
        ),
        f"The 95% intervals are from {request.draws:,} bootstrap draws of patients.",
        f"The tests are paired and two-sided, from {comparison.permutations:,} permutations by "
        f"patient, with Holm's correction for {comparison.tests['p'].count()} comparisons.",
        f"The row {CONSTANT} gives every study one report, chosen for its BLEU-4 among {source}.",
        f"Protocol: {describe_protocol(rules['protocol'])}.",
        f"Tokenisation: {rules['tokenisation']}.",
        f"Labeler: {rules['labeler']}; blank and uncertain labels count as negative, and findings "
        "F1 leaves out No Finding.",
        *(f"Scorer: {measure.identity}." for measure in comparison.measures if measure.identity),
    ]
    if request.study_scores:
        sentences.append(f"Computed elsewhere: {', '.join(request.study_scores)}.")
    return " ".join(sentences)


# A comparison as the terminal shows it.

Table = tuple[list[list[str]], list[str]]


def format_comparison(comparison: Comparison, show_constant: bool) -> str:
    tables = _overall(comparison), _by_finding(comparison), _tests(comparison)
    notes = [provenance(comparison)]
    if show_constant:
        constant = " ".join(comparison.systems[CONSTANT].reports[0].split())
        notes.append(f"The constant report: {constant}")
    return "\n\n".join([*(tabulate(*table, disable_numparse=True) for table in tables), *notes])


def _overall(comparison: Comparison) -> Table:
    systems = comparison.systems.values()
    rows = [
        [
            _label(comparison, name),
            *(_cell(s.scores[name]) if name in s.scores else s.rules["no_meteor"] for s in systems),
        ]
        for name in dict.fromkeys([*BUILT_IN, *comparison.metrics])
    ]
    rows.append(["distinct reports", *(f"{s.rules['distinct_share']:.1%}" for s in systems)])
    for kind in ("empty", "unreadable"):
        rows.append([f"{kind} reports", *(str(s.rules[f"{kind}_reports"]) for s in systems)])
    return rows, ["metric", *comparison.systems]


def _by_finding(comparison: Comparison) -> Table:
    """Return each finding's F1 for several systems, and all three rates for one."""
    names = [name for name in comparison.systems if name != CONSTANT]
    shown = {f"F1, {name}": (name, "f1") for name in names}
    if len(names) == 1:
        shown = {rate: (names[0], rate) for rate in RATES}
    rows = [
        [
            concept,
            str(count),
            *(
                _cell(comparison.systems[n].scores[f"{concept}_{rate}"])
                for n, rate in shown.values()
            ),
        ]
        for concept, count in comparison.positives.items()
    ]
    return rows, ["finding", "references", *shown]


def _tests(comparison: Comparison) -> Table:
    rows = [
        [
            name,
            _label(comparison, metric),
            _cell(comparison.difference(name, comparison.baseline, metric)),
            *(f"{p:.2g}" for p in p_values.values()),
        ]
        for (name, metric), p_values in comparison.tests.dropna().to_dict("index").items()
    ]
    return rows, ["system", "metric", f"minus {comparison.baseline}", "p", "corrected p"]


def _label(comparison: Comparison, metric: str) -> str:
    return metric + " (lower is better)" * (comparison.direction(metric) < 0)


def _cell(score: Estimate) -> str:
    if isnan(score.point):
        return ""
    return f"{format_number(score.point)} {format_interval(*score.interval)}".strip()
