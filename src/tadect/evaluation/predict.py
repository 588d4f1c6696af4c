"""One pass of a trained model over held-out studies, stored for every later rule."""

import logging
from collections import defaultdict

import numpy as np
import pandas as pd
import torch
from tqdm import tqdm

from tadect.config.workflow import DecodingSettings
from tadect.datasets.cache.reading import ImageCache
from tadect.datasets.cohort import Cohort
from tadect.decoding.selection import generate_reports
from tadect.evaluation.evidence.grids import occlude_grid
from tadect.evaluation.inference import Inference, crossed
from tadect.evaluation.selectivity import TRAINING_GRID
from tadect.evaluation.stored import StoredRun
from tadect.models.device import Device
from tadect.models.language import ReportTokenizer
from tadect.models.tadect.loading import load_model

log = logging.getLogger(__name__)


@torch.no_grad()
def predict(
    run: StoredRun,
    cohort: Cohort,
    cache: ImageCache,
    decoder: str,
    decoding: DecodingSettings,
    device: Device,
    batch: int | None = None,
) -> None:
    """Probabilities, reports and grid occlusion for test; at home, validation's probabilities."""
    model, tokenizer = load_model(run.checkpoint, decoder, device), ReportTokenizer(decoder)
    inference = Inference.of(model.classifier, model.settings, model.concepts, cache, device, batch)
    test, validate = cohort.split("test"), cohort.split("validate")
    if run.trial:
        # A shift's target is only tested on.
        test, validate = cohort.primary_studies(), validate.head(0)

    probabilities = [inference.probabilities(images) for _, images in inference.batches(validate)]
    responses = []
    reports: dict[str, list[str]] = defaultdict(list)
    with tqdm(total=len(test), desc=f"predict {run.folder}", unit="study", disable=None) as bar:
        for part, images in inference.batches(test):
            reading = inference.read(images)
            probabilities.append(reading.logits.sigmoid().cpu().numpy())
            responses.append(
                occlude_grid(inference, part, images, probabilities[-1], TRAINING_GRID)
            )
            with device.autocast():
                for column, values in generate_reports(model, tokenizer, reading, decoding).items():
                    reports[column] += values
            bar.update(len(images))
            log.info("%d of %d test studies", len(reports["report"]), len(test))

    slots = inference.slot_rows(pd.concat([validate, test]), np.concatenate(probabilities))
    run.write(slots, "probabilities")
    run.write(pd.concat(responses), "grid_occlusion")
    run.write(crossed(test).assign(**reports), "reports")
