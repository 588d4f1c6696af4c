"""How the head's probabilities respond when part of the image is hidden."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from tadect.datasets.cache.reading import ImageCache
from tadect.datasets.release import read_table
from tadect.evaluation.inference import Inference
from tadect.evaluation.selectivity import control_box, grid_components
from tadect.evaluation.stored import StoredRun
from tadect.models.device import Device
from tadect.models.tadect.model import load_classifier
from tadect.objective.occlusion import occlude
from tadect.schema.mapping import targeted_slots
from tadect.schema.regions import GLOBAL_INDEX, grid_cells


def occlude_grid(
    inference: Inference,
    images: torch.Tensor,
    clean: np.ndarray,
    concepts: Sequence[str],
    grid: int,
) -> np.ndarray:
    """[B, concept, 2]: the two components of selectivity, averaged over the grid's cells."""
    by_cell = [
        grid_components(
            clean,
            inference.probabilities(occlude(images, [cell] * len(images))),
            targeted_slots(concepts, cell),
        )
        for cell in grid_cells(grid)
    ]
    return np.mean(by_cell, axis=0)


def occlude_boxes(run: StoredRun, held_out: Path, cache: ImageCache, device: Device) -> None:
    """Store each boxed finding's global probability: clean, hidden, and with elsewhere hidden."""
    classifier, settings, concepts = load_classifier(run.checkpoint, device)
    inference = Inference(classifier, cache, device, settings.training.micro_batch)
    boxes = read_table(held_out, "boxes")
    boxes = boxes[boxes["concept"].isin(concepts) & boxes["image_id"].isin(cache.image_ids)]
    rows = boxes.merge(read_table(held_out, "splits")[["image_id", "study_id", "patient_id"]])
    rows["box"] = list(rows[["x0", "y0", "x1", "y1"]].itertuples(index=False, name=None))
    # The same controls for every run, so that methods are compared on equal terms.
    rng, on_image = np.random.default_rng(0), rows.groupby("image_id")["box"].agg(list)
    rows["control"] = [control_box(r.box, on_image[r.image_id], rng) for r in rows.itertuples()]

    found: dict[str, list[float]] = {"clean": [], "box_hidden": [], "control_hidden": []}
    for index, images in enumerate(inference.batches(rows)):
        part = rows.iloc[index * inference.batch :][: len(images)]
        slots = np.arange(len(part)), [concepts.index(c) for c in part["concept"]], GLOBAL_INDEX
        shown = images, occlude(images, list(part["box"])), occlude(images, list(part["control"]))
        for column, version in zip(found.values(), shown, strict=True):
            column.extend(inference.probabilities(version)[slots])
    keys = rows[["image_id", "study_id", "patient_id", "concept", "x0", "y0", "x1", "y1"]]
    run.write(pd.concat([keys, pd.DataFrame(found)], axis=1), "box_occlusion")
