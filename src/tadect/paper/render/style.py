"""One colour-blind-safe style for every figure."""

import textwrap
from collections.abc import Iterable
from itertools import cycle
from pathlib import Path

import pandas as pd
import seaborn as sns
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from tadect.datasets.catalog import describe
from tadect.paper.render.writer import provenance_note
from tadect.schema.storage import atomic

PAGE_INCHES = 7.2
INK, FAINT = "#222222", "#8c8c8c"
# Okabe and Ito's colours for the methods that the paper's figures show, and Tol's for the rest.
METHOD_COLOURS = {
    "tadect": "#0072b2",
    "direct": "#e69f00",
    "no_dual": "#009e73",
    "single": "#d55e00",
    "grounding": "#cc79a7",
    "no_cf": "#56b4e9",
    "blank_negative": "#777777",
}
SPARE_COLOURS = ("#332288", "#999933", "#882255", "#44aa99", "#117733", "#aa4499", "#ddcc77")


def page(height: float, width: float = PAGE_INCHES) -> Figure:
    sizes = dict.fromkeys(["font.size", "axes.labelsize", "axes.titlesize"], 8)
    sizes |= dict.fromkeys(["xtick.labelsize", "ytick.labelsize", "legend.fontsize"], 7)
    plain = {"pdf.fonttype": 42, "text.parse_math": False, "legend.frameon": False}
    sns.set_theme("paper", "ticks", rc={**sizes, **plain})
    return Figure((width, height), layout="constrained")


def method_colours(defined: Iterable[str]) -> dict[str, str]:
    """Given all of the config's methods, so that each has one colour in every figure."""
    others = (method for method in defined if method not in METHOD_COLOURS)
    return METHOD_COLOURS | dict(zip(others, cycle(SPARE_COLOURS), strict=False))


def title_of(dataset: str) -> str:
    """Manifests all have one title, so they go by their names."""
    return dataset if dataset.startswith("manifest") else describe(dataset).title


def key(label: str, marker: str = "s", colour: str = INK, filled: bool = True) -> Artist:
    """An entry of a legend."""
    face = colour if filled else "white"
    return Line2D([], [], marker=marker, color=colour, mfc=face, linestyle="", label=label)


def add_legend(figure: Figure, keys: list[Artist], columns: int = 7) -> None:
    figure.legend(
        handles=keys, loc="outside upper center", ncols=columns, columnspacing=1, handletextpad=0.2
    )


def add_note(figure: Figure, reading: str, rows: pd.DataFrame) -> None:
    """How to read the figure, and what made it."""
    counts = ""
    if "seeds" in rows:
        studies = rows.groupby("dataset", sort=False)["studies"].min()
        listed = ", ".join(f"{dataset} {count:,}" for dataset, count in studies.items())
        counts = f"Seeds: {rows['seeds'].min()}. Studies: {listed}."
    note = " ".join(filter(None, [reading, counts, provenance_note(rows)]))
    figure.supxlabel(textwrap.fill(note, int(21.5 * figure.get_figwidth())), fontsize=6)


def save_figure(figure: Figure, path: Path) -> None:
    for suffix in (".pdf", ".png"):
        with atomic(path.with_suffix(suffix)) as draft:
            figure.savefig(draft, dpi=220, bbox_inches="tight")
