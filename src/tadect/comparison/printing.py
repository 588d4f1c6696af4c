"""A comparison as the terminal shows it."""

from math import isnan

from tabulate import tabulate

from tadect.comparison.systems import BUILT_IN, Comparison
from tadect.comparison.table import provenance
from tadect.config.entries import CONSTANT
from tadect.metrics.bootstrap import Estimate
from tadect.metrics.text.clinical import RATES
from tadect.typesetting.grid import format_interval, format_number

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
