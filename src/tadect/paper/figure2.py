"""Figure 2: missed findings against unsupported assertions."""

import textwrap
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tadect.datasets.catalog import describe
from tadect.evaluation.metrics import rates
from tadect.evaluation.results import Results, Scored
from tadect.paper.style import method_colours, save_figure, use_style
from tadect.paper.writer import provenance_note

PANEL_INCHES = 3.8


def figure2(results: Results) -> Figure:
    use_style()
    count = len(results.methods)
    figure = Figure((PANEL_INCHES * count, 4.3), layout="constrained")
    panels = dict(zip(results.methods, figure.subplots(1, count, squeeze=False)[0], strict=True))
    colours = method_colours(method for names in results.methods.values() for method in names)
    origins = {}
    for scored in results.primary():
        dataset = scored.reference.dataset
        _draw(panels[dataset], results, scored, colours[scored.method])
        origins[dataset] = {"dataset": dataset, **results.provenance(dataset, scored.runs)}
    for dataset, panel in panels.items():
        _label(panel, f"{describe(dataset).title}: {origins[dataset]['data']}")
    note = (
        "Faint: one finding and seed. Solid: micro-average over findings, mean of seeds, with 95% "
        f"intervals. {provenance_note(pd.DataFrame(origins.values()))}"
    )
    figure.supxlabel(textwrap.fill(note, 72 * count), fontsize=6.5)
    return figure


def write(results: Results, path: Path) -> None:
    save_figure(figure2(results), path)


def _draw(panel: Axes, results: Results, scored: Scored, colour: str) -> None:
    faint = rates(scored.outcomes.sum(axis=1))
    panel.scatter(faint["unsupported"], faint["miss"], s=14, color=colour, alpha=0.3, linewidths=0)
    mean = results.intervals(scored.outcomes.sum(axis=2), scored.reference.studies, rates)
    x, y = mean["unsupported"], mean["miss"]
    panel.plot([mean["unsupported_low"], mean["unsupported_high"]], [y, y], color=colour)
    panel.plot([x, x], [mean["miss_low"], mean["miss_high"]], color=colour)
    label = f"{scored.method} (asserts nothing)" if np.isnan(x) else scored.method
    panel.plot(x, y, "o", color=colour, markeredgecolor="white", label=label)


def _label(panel: Axes, title: str) -> None:
    panel.set(xlabel="Unsupported-assertion rate", ylabel="Missed-finding rate", title=title)
    # From 0, where a perfect model lies, to the worst point. With no points, the whole range.
    right, upper = (limit if np.isfinite(limit) and limit > 0 else 1 for limit in panel.dataLim.max)
    panel.set(xlim=(-0.03 * right, 1.05 * right), ylim=(-0.03 * upper, 1.05 * upper))
    top = panel.secondary_xaxis("top", functions=(_complement, _complement))
    top.set_xlabel("Precision")
    panel.legend(frameon=True)


def _complement(rate: object) -> np.ndarray:
    return 1 - np.asarray(rate)
