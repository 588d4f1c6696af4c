"""Evaluates a run on held-out boxes: ROI occlusion, the box contrast, and saliency."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tadect.datasets.boxes import CORNERS
from tadect.datasets.cohort import Cohort
from tadect.inference.classifier import Inference
from tadect.inference.saliency import localise
from tadect.metrics.selectivity import control_box, roi_components
from tadect.objective.occlusion import occlude
from tadect.schema.errors import InputError
from tadect.schema.mapping import targeted_slots
from tadect.schema.regions import GLOBAL, GLOBAL_INDEX
from tadect.schema.stored_run import StoredRun

KEYS = ["image_id", "study_id", "patient_id", "concept"]


def probe_boxes(run: StoredRun, inference: Inference, cohort: Cohort, boxes: pd.DataFrame) -> None:
    """Store the test studies' probabilities, and the occlusion and saliency of their boxes."""
    occlude_and_localise(run, inference, cohort, boxes)
    studies = cohort.primary_studies()
    run.write(inference.slot_rows(studies, inference.probabilities_of(studies)), "probabilities")


def occlude_and_localise(
    run: StoredRun, inference: Inference, cohort: Cohort, boxes: pd.DataFrame
) -> None:
    """Store the response to hiding each box, and how well saliency finds each finding's boxes."""
    rows = anchor_boxes(cohort, boxes, inference.concepts)
    run.write(_occlude(inference, rows), "box_occlusion")
    findings = rows.groupby(KEYS, as_index=False)["box"].agg(list)
    run.write(pd.concat([findings[KEYS], localise(inference, findings)], axis=1), "saliency")


def anchor_boxes(cohort: Cohort, boxes: pd.DataFrame, concepts: Sequence[str]) -> pd.DataFrame:
    """Return the test boxes whose finding the anchor labels positive, each with a `control` box."""
    rows = boxes.merge(cohort.split("test")[KEYS[:3]], on="image_id")
    rows["box"] = list(rows[CORNERS].itertuples(index=False, name=None))
    # A control avoids every annotated box on its image, and is the same for every run.
    rng, on_image = np.random.default_rng(0), rows.groupby("image_id")["box"].agg(list).to_dict()
    rows["control"] = [control_box(r.box, on_image[r.image_id], rng) for r in rows.itertuples()]
    labels = cohort.tuples[cohort.tuples["source"].isin(cohort.anchors()[0].sources)]
    present = labels[(labels["polarity"] == "pos") & (labels["anatomy_region_id"] == GLOBAL)]
    rows = rows[rows["concept"].isin(concepts)].merge(present[["study_id", "concept"]])
    if rows.empty:
        raise InputError(
            f"No box of {cohort.dataset} is of a concept that the run predicts. Take it out of "
            "`evidence.boxes`."
        )
    return rows


def _occlude(inference: Inference, rows: pd.DataFrame) -> pd.DataFrame:
    tables = []
    for batch, images in inference.batches(rows):
        clean, occluded, control = map(
            inference.probabilities,
            (images, occlude(images, list(batch["box"])), occlude(images, list(batch["control"]))),
        )
        targeted = [
            targeted_slots(inference.concepts, r.box, [r.concept]) for r in batch.itertuples()
        ]
        drop, change = roi_components(clean, occluded, np.stack(targeted)).T
        slot = (
            range(len(batch)),
            [inference.concepts.index(c) for c in batch["concept"]],
            GLOBAL_INDEX,
        )
        tables.append(
            batch[[*KEYS, *CORNERS]].assign(
                clean=clean[slot],
                box_hidden=occluded[slot],
                control_hidden=control[slot],
                targeted_drop=drop,
                untargeted_change=change,
            )
        )
    return pd.concat(tables)
