"""Grid selectivity on the test split, and the box contrast on held-out boxes."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from tadect.datasets.catalog import describe
from tadect.evaluation.metrics import ratio
from tadect.evaluation.results import Results, Scored
from tadect.paper.writer import write_table
from tadect.schema.tuples import State

TITLE = (
    "Response to occlusion, with 95% intervals. For the 3x3 grid, the difference is selectivity: "
    "targeted drop less untargeted change. For boxes it is the box contrast: the global "
    "probability's drop under the true box, less its drop under an equal box elsewhere."
)


def occlusion(results: Results) -> pd.DataFrame:
    rows = [
        {
            "dataset": scored.reference.dataset,
            "method": scored.method,
            "occlusion": name,
            "seeds": len(scored.runs),
            "studies": studies["study_id"].nunique(),
            **results.intervals(sums, studies, _means),
            **results.provenance(scored.reference.dataset, scored.runs),
        }
        for scored in results.primary()
        for name, sums, studies in (*_grid(scored), *_boxes(results, scored))
    ]
    return pd.DataFrame(rows)


def write(results: Results, path: Path) -> None:
    write_table(occlusion(results), path, TITLE)


def _means(sums: np.ndarray) -> dict[str, np.ndarray]:
    targeted, elsewhere, count = np.moveaxis(sums, -1, 0)
    return {
        "targeted": ratio(targeted, count),
        "elsewhere": ratio(elsewhere, count),
        "difference": ratio(targeted - elsewhere, count),
    }


def _grid(scored: Scored) -> Iterator[tuple[str, np.ndarray, pd.DataFrame]]:
    """A model can score by spotting the grey square, so absent findings are also shown apart."""
    reference = scored.reference
    stored = [(run, run.read("grid_occlusion")) for run in scored.runs]
    drop, change = (
        np.stack(
            [r.matrix(rows, column, reference.study_ids, reference.concepts) for r, rows in stored]
        )
        for column in ("targeted_drop", "untargeted_change")
    )
    values = np.stack([drop, change, np.ones_like(drop)], axis=-1)
    for name, chosen in (
        ("grid", np.ones_like(reference.states, bool)),
        ("grid, label positive", reference.states == State.POSITIVE),
        ("grid, label negative", reference.states == State.NEGATIVE),
    ):
        yield name, (values * chosen[..., None]).sum(axis=2), reference.studies


def _boxes(results: Results, scored: Scored) -> Iterator[tuple[str, np.ndarray, pd.DataFrame]]:
    if scored.reference.dataset in results.boxed:
        held_out = describe(scored.reference.dataset).held_out
        stored = [run.read("box_occlusion") for run in scored.runs]
        drops = [
            [f["clean"] - f["box_hidden"], f["clean"] - f["control_hidden"], np.ones(len(f))]
            for f in stored
        ]
        yield f"{held_out} boxes", np.array(drops).swapaxes(1, 2), stored[0]
