"""Each training's loss, loss terms and validation scores, as a figure in SVG."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterable, Iterator
from io import BytesIO
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.ticker import MaxNLocator

from tadect.paper.render.style import METHOD_COLOURS, new_figure
from tadect.schema.paths import METRICS_FILE, RECORD_FILE, RunName
from tadect.schema.stored_run import StoredRun
from tadect.training.metrics_log import loss_terms

POINTS, COLUMNS = 100, 4
SCORES = {"validation_f1": "validation F1 of the head", "validation_bleu4": "validation BLEU-4"}
LOWEST_TOP = 0.01
"""A score's axis reaches from 0 to at least this, so that noise near 0 looks like none."""
LINE, RING = METHOD_COLOURS["tadect"], METHOD_COLOURS["single"]
Panels = dict[str, pd.Series]
"""Maps a panel's title to its values by step."""


def curves(folders: Iterable[Path]) -> Iterator[dict[str, Any]]:
    """Yield a figure for each method on each dataset, with a line for each seed."""
    seeds = defaultdict(list)
    for run in map(StoredRun, folders):
        if (run.folder / METRICS_FILE).is_file() and (run.folder / RECORD_FILE).is_file():
            seeds[RunName.from_folder(run.folder)[:2]].append(run)
    for (dataset, method), runs in seeds.items():
        chosen = [run.record()["best_step"] for run in runs]
        yield {
            "dataset": dataset,
            "method": method,
            "chosen_steps": chosen,
            "svg": _draw([panels(run) for run in runs], chosen),
        }


def panels(run: StoredRun) -> Panels:
    """Return the losses, averaged over equal stretches of steps, and last the validations."""
    lines = pd.read_json(run.folder / METRICS_FILE, lines=True, dtype=False)
    losses = lines[["step", "loss", *loss_terms(lines)]].astype(float)
    means = losses.groupby(np.arange(len(lines)) * POINTS // len(lines)).mean().set_index("step")
    scores = lines.set_index("step")["validation"].dropna().str["score"].astype(float)
    title = next(title for key, title in SCORES.items() if key in run.record())
    # With `decode_every`, a short stretch can lack the minimax term.
    terms = {f"{name} term": means[name].dropna() for name in means.columns[1:]}
    # A negative score marks a stage of training on another dataset.
    return {"total loss": means["loss"], **terms, title: scores[scores >= 0]}


def _draw(seeds: list[Panels], chosen: list[int]) -> str:
    titles = list(seeds[0])
    rows = ceil(len(titles) / COLUMNS)
    figure = new_figure(1.6 * rows, 10)
    for number, title in enumerate(titles, 1):
        axes = figure.add_subplot(rows, COLUMNS, number, title=title, xlabel="step")
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
        axes.yaxis.set_major_locator(MaxNLocator(4))
        for seed, step in zip(seeds, chosen, strict=True):
            values, is_score = seed[title], title in SCORES.values()
            axes.plot(values, ".-" if is_score else "-", color=LINE, alpha=0.8, linewidth=1)
            if is_score:
                axes.plot(values[values.index == step], "o", color=RING, mfc="none", ms=8)
                axes.update_datalim([(0, 0), (0, LOWEST_TOP)])
        axes.autoscale_view()
    svg = BytesIO()
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(svg, format="svg")
    return b64encode(svg.getvalue()).decode()
