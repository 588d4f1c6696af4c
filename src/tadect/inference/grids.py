"""Grid occlusion: every cell in turn."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch

from tadect.datasets.cohort import Cohort
from tadect.datasets.hashing import in_hashed_order
from tadect.inference.classifier import Inference, crossed
from tadect.metrics.selectivity import grid_components
from tadect.objective.occlusion import with_each_hidden
from tadect.schema.mapping import targeted_slots
from tadect.schema.regions import grid_cells
from tadect.schema.stored_run import StoredRun


def occlude_grid(
    inference: Inference, examples: pd.DataFrame, images: torch.Tensor, clean: np.ndarray, grid: int
) -> pd.DataFrame:
    """For each example and concept, the two components of selectivity, averaged over the cells."""
    cells = grid_cells(grid)
    # The answers stay on the device until the last, so it never waits.
    found = [
        inference.read(part).logits for part in with_each_hidden(images, cells, inference.batch)
    ]
    occluded = torch.cat(found).sigmoid().unflatten(0, (len(cells), -1)).cpu().numpy()
    by_cell = [
        grid_components(clean, hidden, targeted_slots(inference.concepts, cell))
        for cell, hidden in zip(cells, occluded, strict=True)
    ]
    drop, change = np.mean(by_cell, axis=0).reshape(-1, 2).T
    rows = crossed(examples, grid=[grid], concept=inference.concepts)
    return rows.assign(targeted_drop=drop, untargeted_change=change)


def occlude_finely(
    run: StoredRun, inference: Inference, cohort: Cohort, grids: Sequence[int], studies: int
) -> None:
    """On a subsample that is the same for every run, since 16 x 16 takes 256 passes a study."""
    sample, found = in_hashed_order(cohort.primary_studies(), "fine grids").head(studies), []
    for part, images in inference.batches(sample):
        clean = inference.probabilities(images)
        found += [occlude_grid(inference, part, images, clean, grid) for grid in grids]
    run.write(pd.concat(found), "fine_occlusion")
